/* xpu_timer's .timeline: one rank's KernelTraces message. */
#include "core/import/common/activities.h"
#include "core/import/common/importer.h"
#include "core/import/common/record_file.h"
#include "core/import/xpu_timer/spans.h"

#include <inttypes.h>

/* Field numbers, by message. */
constexpr int FILE_RECORD = 1;
constexpr int FILE_HOST_CALL = 2;
constexpr int FILE_PROCESS = 3;
constexpr int FILE_RANK = 4;

constexpr int HOST_START_US = 1;
constexpr int HOST_DURATION_US = 2;
constexpr int HOST_NAME = 3;
constexpr int HOST_COLLECTION = 5;

constexpr int COLLECTION_COLLECTED = 1;
constexpr int COLLECTION_UNCOLLECTABLE = 2;

struct timeline {
    struct record_file file; /* first, for record_file_write() */
    const struct import_options *options;
    struct xpu_spans spans;
    int64_t process; /* both are -1 until read */
    int64_t rank;
};

static bool timeline_sniff(const char *head, size_t length)
{
    bool is_malformed = false;
    struct protobuf_reader file = protobuf_open(head, length, &is_malformed);
    struct protobuf_field first;
    return protobuf_next(&file, &first) && first.number == FILE_RECORD &&
           xpu_record_sniff(protobuf_enter(&file, &first));
}

static void read_collection(struct xpu_host_call *call, struct protobuf_reader message)
{
    call->is_collection = true;
    for (struct protobuf_field field; protobuf_next(&message, &field);) {
        if (field.number == COLLECTION_COLLECTED)
            call->collected = (uint32_t)field.value;
        else if (field.number == COLLECTION_UNCOLLECTABLE)
            call->uncollectable = (uint32_t)field.value;
    }
}

static struct xpu_host_call read_host_call(struct record_file *file, struct protobuf_reader message)
{
    struct xpu_host_call call = {.name = ""};
    for (struct protobuf_field field; protobuf_next(&message, &field);) {
        if (field.number == HOST_START_US)
            call.start_ns = xpu_convert_to_ns(field.value);
        else if (field.number == HOST_DURATION_US)
            call.duration_ns = xpu_convert_to_ns((uint32_t)field.value);
        else if (field.number == HOST_NAME)
            call.name = record_file_get_text(file, &field);
        else if (field.number == HOST_COLLECTION)
            read_collection(&call, protobuf_enter(&message, &field));
    }
    return call;
}

static int receive_field(void *state, const struct protobuf_field *field, struct error *err)
{
    struct timeline *timeline = state;
    bool is_malformed = field->type != PROTOBUF_BYTES;
    struct protobuf_reader message = protobuf_open(field->bytes, field->length, &is_malformed);
    if (field->number == FILE_RECORD) {
        struct xpu_record record;
        xpu_record_read(&record, message);
        if (is_malformed)
            record_file_skip(&timeline->file);
        else
            xpu_spans_add_record(&timeline->spans, &record, nullptr);
    } else if (field->number == FILE_HOST_CALL) {
        struct xpu_host_call call = read_host_call(&timeline->file, message);
        if (is_malformed)
            record_file_skip(&timeline->file);
        else
            xpu_spans_add_host_call(&timeline->spans, &call);
    } else if (field->number == FILE_PROCESS) {
        timeline->process = (uint32_t)field->value;
    } else if (field->number == FILE_RANK) {
        timeline->rank = (uint32_t)field->value;
    }
    return check_span_count(timeline->spans.trace->nodes.count, timeline->options,
                            timeline->file.stream.offset, err);
}

static void *timeline_open(struct trace *trace, const struct import_options *options)
{
    struct timeline *timeline = xmalloc(sizeof(*timeline));
    *timeline = (struct timeline){
        .file = record_file_create(receive_field, timeline, options),
        .options = options,
        .spans.trace = trace,
        .process = -1,
        .rank = -1,
    };
    return timeline;
}

/* The file ends with its process and its rank, but a rank of 0 is not written. */
static void find_rank(const struct timeline *timeline, struct trace_info *info)
{
    int64_t named_rank;
    int64_t world_size;
    bool is_named = xpu_parse_file_name(timeline->options->file_name, &named_rank, &world_size);
    info->rank = timeline->rank;
    if (info->rank < 0 && is_named)
        info->rank = named_rank;
    else if (info->rank < 0 && timeline->process >= 0)
        info->rank = 0;
    if (is_named && info->rank < world_size)
        info->world_size = world_size;
}

static int timeline_finish(void *state, struct error *err)
{
    struct timeline *timeline = state;
    struct trace *trace = timeline->spans.trace;
    if (record_file_finish(&timeline->file, trace, trace->nodes.count, "call", err) != 0)
        return -1;
    const struct protobuf_stream *stream = &timeline->file.stream;
    if (timeline->process < 0 && !stream->has_failed && stream->pending.length == 0)
        trace_warn(trace,
                   "The file ends at byte %" PRId64
                   " without the process id that xpu_timer writes after the calls, so it may be "
                   "truncated and totals may be too low.",
                   stream->offset);
    find_rank(timeline, &trace->info);
    xpu_spans_finish(&timeline->spans, timeline->process);
    trace_note(trace, XPU_MISSING_NAMES_NOTE);
    return 0;
}

static void timeline_close(void *state)
{
    SCOPED_FREE struct timeline *timeline = state;
    record_file_free(&timeline->file);
    xpu_spans_free(&timeline->spans);
}

const struct importer xpu_timer_importer = {
    .name = "xpu_timer",
    .lacks_end_marker = true,
    .sniff = timeline_sniff,
    .open = timeline_open,
    .feed = record_file_write,
    .finish = timeline_finish,
    .close = timeline_close,
};
