/* The stored timeline against the analysed trace, on random traces, by slow and obvious means. */
#include "core/analysis/timeline/lanes.h"
#include "core/analysis/timeline/timeline.h"
#include "core/base/json.h"
#include "core/base/text.h"
#include "tests/unit/fixture.h"
#include "tests/unit/suite.h"

#include <inttypes.h>
#include <math.h>

constexpr int RANDOM_TRACES = 4;
constexpr int TILE_BUCKETS = 256;
constexpr int THREAD = 7;

static uint64_t random_state;

static int64_t random_below(int64_t limit)
{
    random_state = random_state * 6364136223846793005U + 1442695040888963407U;
    return (int64_t)(random_state >> 33) % limit;
}

/* From nothing to 2^bits, spread evenly over the orders of magnitude. */
static int64_t random_length_ns(int bits)
{
    return random_below(INT64_C(1) << random_below(bits + 1));
}

static void add_random_gpu_events(struct trace_builder *builder, int stream)
{
    static const char *const names[] = {"gemm", "softmax", "ncclDevKernel_AllReduce_Sum_f32"};
    int64_t time_ns = 1000000;
    for (int i = 0; i < 700; i++) {
        int64_t duration_ns = random_length_ns(13);
        bool is_copy = random_below(8) == 0;
        builder_add_span(builder, is_copy ? "gpu_memcpy" : "kernel",
                         is_copy ? "Memcpy HtoD" : names[random_below(3)], DEVICE_PID, stream,
                         time_ns / 1e3, duration_ns / 1e3, "");
        time_ns += random_below(10) == 0 ? duration_ns / 2 : duration_ns + random_length_ns(12);
    }
}

/* Nested spans of every kind. Some outlast their parent a little, and annotations straddle. */
static void add_random_thread(struct trace_builder *builder)
{
    static const char *const categories[] = {"cpu_op", "python_function", "cuda_runtime"};
    int64_t ends_ns[8];
    int depth = 0;
    int64_t time_ns = 1000000;
    for (int i = 0; i < 1500; i++) {
        time_ns += random_length_ns(12);
        while (depth > 0 && (ends_ns[depth - 1] <= time_ns || depth == COUNT_OF(ends_ns)))
            time_ns = max_i64(time_ns, ends_ns[--depth]);
        int64_t end_ns = time_ns + random_length_ns(15);
        if (depth > 0)
            end_ns = min_i64(end_ns, ends_ns[depth - 1] + random_below(2) * random_below(900));
        ends_ns[depth++] = end_ns;
        char name[16];
        snprintf(name, sizeof(name), "call%d", (int)random_below(20));
        builder_add_host_span(builder, categories[random_below(3)], name, THREAD, time_ns / 1e3,
                              (end_ns - time_ns) / 1e3, "");
        if (random_below(20) == 0)
            builder_add_host_span(builder, "user_annotation", "range", THREAD, (time_ns + 1) / 1e3,
                                  random_length_ns(17) / 1e3, "");
    }
}

static void add_random_events(struct trace_builder *builder, int seed)
{
    random_state = seed;
    add_random_gpu_events(builder, 7);
    add_random_gpu_events(builder, 20);
    add_random_thread(builder);
}

static json_t *query_with_placeholders(const struct stored_trace *stored, const char *name,
                                       const char *format, ...) PRINTF_LIKE(3);

static json_t *query_with_placeholders(const struct stored_trace *stored, const char *name,
                                       const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    SCOPED_FREE char *params = xvasprintf(format, arguments);
    va_end(arguments);
    return query_trace(stored, name, params);
}

/* One random trace, in memory and stored. */
struct sample {
    struct trace *trace;
    struct stored_trace stored;
    json_t *listed; /* every span, by lane and time */
};

static struct sample sample_new(int seed)
{
    struct trace_builder builder = {};
    struct sample sample;
    add_random_events(&builder, seed);
    sample.trace = builder_analyse(&builder);
    add_random_events(&builder, seed);
    sample.stored = builder_store(&builder);
    SCOPED_JSON json_t *response = query_trace(&sample.stored, "timeline", "limit=10000");
    sample.listed = json_incref(json_object_get(response, "rows"));
    return sample;
}

static void sample_free(struct sample *sample)
{
    json_decref(sample->listed);
    stored_trace_close(&sample->stored);
    trace_free(sample->trace);
}

static int64_t int_of(const json_t *object, const char *key)
{
    return json_get_int(object, key, -1);
}

static int64_t cell(const json_t *columns, const char *key, size_t index)
{
    return json_integer_value(json_array_get(json_object_get(columns, key), index));
}

/* Check's own assertions write to a pipe even when they hold, which is slow in inner loops. */
#define EXPECT(condition)             \
    do {                              \
        if (!(condition))             \
            ck_abort_msg(#condition); \
    } while (0)

START_TEST(every_span_is_drawn_once_and_hides_no_other)
{
    SCOPED(sample_free) struct sample sample = sample_new(_i);
    const struct nodes *nodes = &sample.trace->nodes;
    SCOPED_FREE uint8_t *times_seen = xcalloc(nodes->count, 1);
    size_t index;
    json_t *span;
    json_array_foreach(sample.listed, index, span) {
        uint32_t node = int_of(span, "node");
        times_seen[node]++;
        EXPECT(llround(get_member_number(span, "start_us") * 1000) == nodes->start_ns[node]);
        EXPECT(llround(get_member_number(span, "duration_us") * 1000) == nodes->duration_ns[node]);
        EXPECT(text_equals(json_get_text(span, "name"), node_name(sample.trace, node)));

        const json_t *before = json_array_get(sample.listed, index - 1);
        if (int_of(before, "lane") != int_of(span, "lane"))
            continue;
        uint32_t previous = int_of(before, "node");
        int64_t overlap_ns = node_end_ns(nodes, previous) - nodes->start_ns[node];
        EXPECT(nodes->track[node] == nodes->track[previous]);
        EXPECT(nodes->start_ns[node] > nodes->start_ns[previous]);
        EXPECT(node_end_ns(nodes, node) >= node_end_ns(nodes, previous));
        EXPECT(overlap_ns <= (node_kind_runs_on_gpu(nodes->kind[node]) ? 0 : 999));
    }
    for (uint32_t node = 0; node < nodes->count; node++)
        EXPECT(times_seen[node] == (nodes->kind[node] != NODE_ROOT));
}
END_TEST

static int64_t last_ns(const struct nodes *nodes, uint32_t node)
{
    return max_i64(nodes->start_ns[node], node_end_ns(nodes, node) - 1);
}

/* The bucket that contains the entire span, or -1. */
static int64_t sole_bucket(const struct nodes *nodes, uint32_t node, int level)
{
    int64_t bucket = nodes->start_ns[node] >> level;
    return bucket == last_ns(nodes, node) >> level ? bucket : -1;
}

/* `spans` are those of the lane that touch the tile. */
static void check_lane(const struct nodes *nodes, const id_array *spans, const json_t *columns,
                       int level)
{
    size_t slice = 0;
    for (size_t first = 0, end; first < spans->count; first = end, slice++) {
        uint32_t head = spans->items[first];
        uint32_t longest = head;
        int64_t bucket = sole_bucket(nodes, head, level);
        int64_t busy_ns = nodes->duration_ns[head];
        for (end = first + 1; end < spans->count && bucket >= 0; end++) {
            uint32_t node = spans->items[end];
            if (sole_bucket(nodes, node, level) != bucket)
                break;
            busy_ns += nodes->duration_ns[node];
            longest = nodes->duration_ns[node] > nodes->duration_ns[longest] ? node : longest;
        }
        EXPECT(cell(columns, "start_ns", slice) == nodes->start_ns[head]);
        EXPECT(cell(columns, "duration_ns", slice) ==
               node_end_ns(nodes, spans->items[end - 1]) - nodes->start_ns[head]);
        EXPECT(cell(columns, "count", slice) == (int64_t)(end - first));
        EXPECT(cell(columns, "busy_ns", slice) == busy_ns);
        EXPECT(cell(columns, "node", slice) == longest);
    }
    EXPECT(json_array_size(json_object_get(columns, "start_ns")) == slice);
}

static void check_span_tile(const struct sample *sample, int level, int64_t tile)
{
    const struct nodes *nodes = &sample->trace->nodes;
    int64_t tile_ns = (int64_t)TILE_BUCKETS << level;
    SCOPED_JSON json_t *response =
        query_with_placeholders(&sample->stored, "timeline/spans/{level}/{index}",
                                "level=%d&index=%" PRId64 "&lanes=64", level, tile);
    const json_t *lanes = json_object_get(response, "lanes");
    size_t lanes_seen = 0;
    SCOPED_FREE id_array spans = {};
    size_t index;
    json_t *span;
    json_array_foreach(sample->listed, index, span) {
        uint32_t node = int_of(span, "node");
        if (nodes->start_ns[node] / tile_ns <= tile && last_ns(nodes, node) / tile_ns >= tile)
            ARRAY_PUSH(spans, node);
        int64_t lane = int_of(span, "lane");
        if (spans.count == 0 || int_of(json_array_get(sample->listed, index + 1), "lane") == lane)
            continue;
        const json_t *columns = json_array_get(lanes, lanes_seen++);
        EXPECT(int_of(columns, "lane") == lane);
        check_lane(nodes, &spans, columns, level);
        spans.count = 0;
    }
    ck_assert_uint_eq(json_array_size(lanes), lanes_seen);
}

static int64_t random_tile(const struct sample *sample, int level)
{
    return random_below(sample->trace->info.duration_ns) / ((int64_t)TILE_BUCKETS << level);
}

START_TEST(span_tiles_merge_what_shares_a_bucket)
{
    SCOPED(sample_free) struct sample sample = sample_new(_i);
    int64_t coarse_chunks = 0;
    struct error err;
    (void)db_select_int(sample.stored.db, "SELECT count(*) FROM timeline_chunks WHERE level > 0",
                        &coarse_chunks, &err);
    ck_assert_int_gt(coarse_chunks, 0);
    for (int level = 0; level <= 26; level++) {
        check_span_tile(&sample, level, random_tile(&sample, level));
        check_span_tile(&sample, level, random_tile(&sample, level));
    }
}
END_TEST

/* For each nanosecond, a bit for each class of work that runs in it. */
static uint8_t *classes_running(const struct trace *trace)
{
    uint8_t *running = xcalloc(trace->info.duration_ns + 1, 1);
    for (size_t i = 0; i < trace->gpu_events.count; i++) {
        struct gpu_event event = trace->gpu_events.items[i];
        for (int64_t time_ns = trace->nodes.start_ns[event.node];
             time_ns < node_end_ns(&trace->nodes, event.node); time_ns++)
            running[time_ns] |= 1 << event.class;
    }
    return running;
}

static void check_activity_tile(const struct sample *sample, const uint8_t *running, int level,
                                int64_t tile)
{
    constexpr int COMPUTE = 1 << GPU_COMPUTE;
    constexpr int COMM = 1 << GPU_COMMUNICATION;
    constexpr int COPY = 1 << GPU_COPY;
    SCOPED_JSON json_t *response =
        query_with_placeholders(&sample->stored, "timeline/activity/{level}/{index}",
                                "level=%d&index=%" PRId64, level, tile);
    const json_t *row = json_array_get(json_object_get(response, "activity"), 0);
    for (size_t bucket = 0; bucket < TILE_BUCKETS; bucket++) {
        int64_t start_ns = (tile * TILE_BUCKETS + (int64_t)bucket) << level;
        int64_t end_ns = min_i64(start_ns + (INT64_C(1) << level), sample->trace->info.duration_ns);
        int64_t time_of[8] = {};
        for (int64_t time_ns = start_ns; time_ns < end_ns; time_ns++)
            time_of[running[time_ns]]++;
        int64_t hidden_ns = time_of[COMPUTE | COMM] + time_of[COMPUTE | COMM | COPY];
        EXPECT(cell(row, "computation_ns", bucket) ==
               time_of[COMPUTE] + time_of[COMPUTE | COPY] + hidden_ns);
        EXPECT(cell(row, "exposed_comm_ns", bucket) == time_of[COMM] + time_of[COMM | COPY]);
        EXPECT(cell(row, "exposed_memcpy_ns", bucket) == time_of[COPY]);
        EXPECT(cell(row, "hidden_comm_ns", bucket) == hidden_ns);
    }
}

START_TEST(activity_is_exact_at_every_level)
{
    SCOPED(sample_free) struct sample sample = sample_new(_i);
    SCOPED_FREE uint8_t *running = classes_running(sample.trace);
    const struct gpu_event *events = sample.trace->gpu_events.items;
    for (int level = 0; level <= 24; level++) {
        uint32_t node = events[random_below((int64_t)sample.trace->gpu_events.count)].node;
        int64_t tile = sample.trace->nodes.start_ns[node] / ((int64_t)TILE_BUCKETS << level);
        check_activity_tile(&sample, running, level, tile);
    }
}
END_TEST

START_TEST(places_agree_with_the_list)
{
    SCOPED(sample_free) struct sample sample = sample_new(_i);
    for (int i = 0; i < 100; i++) {
        const json_t *span =
            json_array_get(sample.listed, random_below((int64_t)json_array_size(sample.listed)));
        SCOPED_JSON json_t *response = query_with_placeholders(
            &sample.stored, "timeline/places", "nodes=0,%" PRId64, int_of(span, "node"));
        ck_assert_int_eq(int_of(response, "total"), 1); /* node 0 is a root */
        const json_t *position = json_array_get(json_object_get(response, "rows"), 0);
        ck_assert_int_eq(int_of(position, "row"), int_of(span, "row"));
        ck_assert_int_eq(int_of(position, "lane"), int_of(span, "lane"));
    }
}
END_TEST

static int64_t lane_named(const json_t *list, const char *name)
{
    return int_of(find_row_by_name(list, name), "lane");
}

START_TEST(stacks_nest_and_each_kind_has_its_row)
{
    struct trace_builder builder = {};
    builder_add_host_span(&builder, "python_function", "frame", THREAD, 0, 50, "");
    builder_add_host_span(&builder, "user_annotation", "straddler", THREAD, 40, 60, "");
    builder_add_host_span(&builder, "cpu_op", "outer", THREAD, 10, 20, "");
    builder_add_host_span(&builder, "cpu_op", "inner", THREAD, 11, 5, "");
    builder_add_host_span(&builder, "cpu_op", "overlaps_a_little", THREAD, 15.7, 5, "");
    builder_add_host_span(&builder, "cpu_op", "later", THREAD, 60, 5, "");
    SCOPED(stored_trace_close) struct stored_trace stored = builder_store(&builder);
    SCOPED_JSON json_t *list = query_trace(&stored, "timeline", "");

    int64_t outer = lane_named(list, "outer");
    ck_assert_int_eq(lane_named(list, "straddler"), outer - 1);
    ck_assert_int_eq(lane_named(list, "later"), outer);
    ck_assert_int_eq(lane_named(list, "inner"), outer + 1);
    ck_assert_int_eq(lane_named(list, "overlaps_a_little"), outer + 1);
    ck_assert_int_eq(lane_named(list, "frame"), outer + 2);
    ck_assert_int_eq(int_of(find_row_by_name(list, "frame"), "row"), 3);
}
END_TEST

/* `count` spans, a nanosecond apart. */
static uint32_t lanes_of_pile(size_t count, int64_t duration_ns, enum lane_rule rule)
{
    struct nodes nodes = {
        .start_ns = xcalloc(count, sizeof(int64_t)),
        .duration_ns = xcalloc(count, sizeof(int64_t)),
    };
    uint32_t *ids = id_column_new(count);
    uint32_t *lane_of = id_column_new(count);
    for (uint32_t i = 0; i < count; i++) {
        ids[i] = i;
        nodes.start_ns[i] = i;
        nodes.duration_ns[i] = duration_ns;
    }
    uint32_t lanes = lanes_assign(&nodes, ids, count, rule, lane_of);
    free(lane_of);
    free(ids);
    free(nodes.duration_ns);
    free(nodes.start_ns);
    return lanes;
}

START_TEST(piles_of_spans_get_about_the_lanes_that_they_need)
{
    ck_assert_uint_eq(lanes_of_pile(100000, 1000000, LANES_PACKED), 100000);
    ck_assert_uint_eq(lanes_of_pile(100000, 1000000, LANES_NESTED), 100000);
    ck_assert_uint_eq(lanes_of_pile(100000, 10, LANES_PACKED), 10);
    ck_assert_uint_le(lanes_of_pile(100000, 500, LANES_PACKED), 1000);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, every_span_is_drawn_once_and_hides_no_other, 0, RANDOM_TRACES);
    tcase_add_loop_test(tests, span_tiles_merge_what_shares_a_bucket, 0, RANDOM_TRACES);
    tcase_add_loop_test(tests, activity_is_exact_at_every_level, 0, RANDOM_TRACES);
    tcase_add_loop_test(tests, places_agree_with_the_list, 0, RANDOM_TRACES);
    tcase_add_test(tests, stacks_nest_and_each_kind_has_its_row);
    tcase_add_test(tests, piles_of_spans_get_about_the_lanes_that_they_need);
}
