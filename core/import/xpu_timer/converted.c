#include "core/import/xpu_timer/converted.h"

#include "core/base/text.h"
#include "core/import/common/occurrences.h"

#include <inttypes.h>
#include <math.h>

/* A track's uuid is group * GROUP_STEP + (rank + 1) * RANK_STEP + line. */
constexpr int GROUP_STEP = 100000000;
constexpr int RANK_STEP = 10000;

/* The converter takes SHORTENING_NS off every call that is longer than LONG_NS. */
constexpr int LONG_NS = 100000;
constexpr int SHORTENING_NS = 10000;

/* It rounds rates to this. */
constexpr double RATE_STEP = 0.01;

/* -1 for another writer's track. */
static int64_t parse_rank(const struct perfetto_track *track)
{
    static const char *const lines[] = {"host", "compute", "io"};
    uint64_t offset = track->uuid - track->parent_uuid;
    if (track->parent_uuid % GROUP_STEP != 0 || offset < RANK_STEP || offset > UINT32_MAX ||
        offset % RANK_STEP >= COUNT_OF(lines))
        return -1;
    int64_t rank = (int64_t)(offset / RANK_STEP) - 1;
    SCOPED_FREE char *name = xasprintf("rank %" PRId64 " %s", rank, lines[offset % RANK_STEP]);
    return text_equals(name, track->name) ? rank : -1;
}

bool xpu_converted_is_track(const struct perfetto_track *track)
{
    return parse_rank(track) >= 0;
}

/* By the uuid, since the host's track is described only after some of its events. */
static bool is_selected(const struct xpu_converted *converted, uint64_t uuid)
{
    return converted->first_uuid != 0 && uuid - converted->first_uuid < RANK_STEP;
}

bool xpu_converted_add_track(struct xpu_converted *converted, const struct perfetto_track *track)
{
    /* A rank that is in several parallel groups is written once for each. The first is used. */
    int64_t rank = parse_rank(track);
    if (rank >= 0 && id_map_get(&converted->ranks, (uint64_t)rank) == NO_ID) {
        if (converted->ranks.count == converted->part) {
            converted->rank = rank;
            converted->first_uuid = track->uuid - track->uuid % RANK_STEP;
        }
        id_map_put(&converted->ranks, (uint64_t)rank, true);
    }
    return is_selected(converted, track->uuid);
}

static uint64_t find_number(const annotation_list *annotations, const char *name)
{
    return annotations_find(annotations, name)->integer;
}

static void read_label(char label[XPU_LABEL_BYTES], const annotation_list *annotations,
                       const char *name)
{
    const char *text = annotations_find(annotations, name)->text;
    xpu_label_set(label, text, strnlen(text, XPU_LABEL_BYTES));
}

/* As in "[16,1,1]". */
static void read_list(struct xpu_numbers *numbers, const char *text)
{
    while (numbers->count < 3 && (*text == '[' || *text == ',') && text[1] != ']') {
        char *end;
        xpu_numbers_add(numbers, strtoll(text + 1, &end, 10));
        text = end;
    }
}

static void read_gemm(struct xpu_details *details, const annotation_list *annotations)
{
    for (size_t i = 0; i < annotations->count; i++) {
        const struct annotation *annotation = &annotations->items[i];
        /* The axes are named by one letter each, and attention has two named "s". */
        if (annotation->name[0] != '\0' && annotation->name[1] == '\0')
            xpu_numbers_add(&details->shape, (int64_t)annotation->integer);
        else if (text_starts_with(annotation->name, "ld"))
            xpu_numbers_add(&details->leading_dims, (int64_t)annotation->integer);
        else if (text_starts_with(annotation->name, "stride"))
            xpu_numbers_add(&details->strides, (int64_t)annotation->integer);
    }
    if (details->shape.count == 0)
        details->type = XPU_GROUPED_MATMUL;
    else if (annotations_find(annotations, "h")->type != ANNOTATION_NULL)
        details->type = XPU_ATTENTION;
    else
        details->type = XPU_MATMUL;
    details->algorithm = (int32_t)find_number(annotations, "cublas_algo");
    read_label(details->api, annotations, "cublas_api");
    read_label(details->transposes, annotations, "trans");
}

static void read_collective(struct xpu_details *details, const annotation_list *annotations)
{
    details->type = XPU_COLLECTIVE;
    details->communicator = find_number(annotations, "comm_hash");
    details->sequence = find_number(annotations, "seq");
    details->bytes = find_number(annotations, "input_size(bytes)");
    details->ranks = (uint32_t)find_number(annotations, "nranks");
    details->hosts = (uint32_t)find_number(annotations, "nodes");
    read_list(&details->grid, annotations_find(annotations, "grids")->text);
    read_list(&details->block, annotations_find(annotations, "blocks")->text);
    const char *transfer = annotations_find(annotations, "send_recv_type")->text;
    if (*transfer != '\0')
        details->transfer = text_equals(transfer, "NcclSend") ? XPU_SEND : XPU_RECEIVE;
}

static void begin_record(struct xpu_converted *converted, const struct perfetto_event *event)
{
    const annotation_list *annotations = &event->annotations;
    struct xpu_record *record = &converted->record;
    memset(record, 0, sizeof(*record));
    record->start_ns = event->time_ns;
    record->delay_ns = xpu_convert_to_ns((uint32_t)find_number(annotations, "delay(us)"));
    converted->name = event->name;
    converted->open = RECORD_OPEN;

    struct xpu_details *details = &record->details;
    details->code = -1;
    read_label(details->dtype, annotations, "dtype");
    bool is_gemm = text_equals(event->category, "matmul");
    converted->rate = annotations_find(annotations, is_gemm ? "TFLOPS" : "Bandwidth(GiB/s)")->real;
    if (is_gemm) {
        read_gemm(details, annotations);
    } else if (text_equals(event->category, "nccl")) {
        read_collective(details, annotations);
    } else {
        details->type = XPU_MEMORY;
        details->is_host = text_equals(event->category, "host_memory");
        details->bytes = find_number(annotations, "bytes");
        read_label(details->direction, annotations, "direction");
    }
}

static void begin_host_call(struct xpu_converted *converted, const struct perfetto_event *event)
{
    const annotation_list *annotations = &event->annotations;
    converted->host_call = (struct xpu_host_call){
        .name = event->name,
        .start_ns = event->time_ns,
        .is_collection = annotations_find(annotations, "collected")->type != ANNOTATION_NULL,
        .collected = (uint32_t)find_number(annotations, "collected"),
        .uncollectable = (uint32_t)find_number(annotations, "uncollectable"),
    };
    /* Their 10 µs are synthetic, and their starts follow from the kernels' delays. */
    converted->open = text_equals(event->name, "launch_kernel") ? LAUNCH_OPEN : HOST_CALL_OPEN;
}

/* The rate that the converter would give the record if it had lasted one nanosecond; 0 for none. */
static double compute_rate_per_ns(const struct xpu_converted *converted)
{
    const struct xpu_details *details = &converted->record.details;
    if (details->type == XPU_MATMUL) {
        double flops = 2;
        for (int64_t axis = 0; axis < details->shape.count; axis++)
            flops *= (double)details->shape.items[axis];
        return flops / 1e3;
    }
    double factor =
        details->type == XPU_COLLECTIVE ? xpu_get_bus_factor(converted->name, details->ranks) : 1;
    return (double)details->bytes * factor / 0x1p30 * 1e9;
}

/* A slice of 91 to 100 µs may or may not have been shortened. Its rate often determines which. */
static int64_t restore_duration_ns(struct xpu_converted *converted, int64_t shown_ns)
{
    int64_t longer_ns = shown_ns + SHORTENING_NS;
    if (longer_ns <= LONG_NS)
        return shown_ns;
    double rate_if_shown = compute_rate_per_ns(converted) / (double)shown_ns;
    double rate_if_longer = compute_rate_per_ns(converted) / (double)longer_ns;
    bool is_shortened = shown_ns > LONG_NS;
    if (converted->rate > 0 && rate_if_shown - rate_if_longer > 2 * RATE_STEP)
        is_shortened =
            fabs(rate_if_longer - converted->rate) < fabs(rate_if_shown - converted->rate);
    else
        converted->ambiguous_count += !is_shortened;
    converted->restored_count += is_shortened;
    return is_shortened ? longer_ns : shown_ns;
}

static void end_slice(struct xpu_converted *converted, int64_t end_ns)
{
    struct xpu_record *record = &converted->record;
    int64_t start_ns =
        converted->open == RECORD_OPEN ? record->start_ns : converted->host_call.start_ns;
    int64_t duration_ns = end_ns - start_ns;
    if (converted->open == NOTHING_OPEN || duration_ns < 0 ||
        duration_ns > xpu_convert_to_ns(UINT32_MAX)) {
        converted->unpaired_count++;
        return;
    }
    if (converted->open == LAUNCH_OPEN)
        return;
    if (converted->open == HOST_CALL_OPEN) {
        converted->host_call.duration_ns = duration_ns;
        xpu_spans_add_host_call(&converted->spans, &converted->host_call);
        return;
    }
    record->duration_ns = restore_duration_ns(converted, duration_ns);
    if (record->details.type == XPU_GROUPED_MATMUL)
        record->details.flops = converted->rate * (double)record->duration_ns * 1e3;
    xpu_spans_add_record(&converted->spans, record, converted->name);
}

void xpu_converted_add_event(struct xpu_converted *converted, const struct perfetto_event *event)
{
    if (!is_selected(converted, event->track_uuid))
        return;
    if (event->type == PERFETTO_END) {
        end_slice(converted, event->time_ns);
        converted->open = NOTHING_OPEN;
        return;
    }
    converted->unpaired_count += converted->open != NOTHING_OPEN;
    if (text_equals(event->category, "host"))
        begin_host_call(converted, event);
    else
        begin_record(converted, event);
}

void xpu_converted_finish(struct xpu_converted *converted)
{
    struct trace *trace = converted->spans.trace;
    trace->info.rank = converted->rank;
    trace->info.part_count = (uint32_t)converted->ranks.count;
    if (trace->info.part_count > 1)
        trace->info.part_name = xasprintf("rank %" PRId64, converted->rank);
    xpu_spans_finish(&converted->spans, -1);

    size_t unpaired_count = converted->unpaired_count + (converted->open != NOTHING_OPEN);
    REPORT_COUNT(trace_warn, trace, unpaired_count,
                 "Dropped %zu slice%s without a beginning or an end, so totals are too low.");
    trace_note(trace,
               "This is the output of xpu_timer's converter, which keeps only the first group of "
               "each parallel axis: the .timeline files have every rank. It takes 10 µs off calls "
               "above 100 µs, which was undone for %zu call%s, and synthesises 10 µs for each "
               "launch, which is not counted.",
               converted->restored_count, get_plural_suffix(converted->restored_count));
    REPORT_COUNT(trace_note, trace, converted->ambiguous_count,
                 "The converter may also have taken 10 µs off %zu call%s of 91 to 100 µs.");
}

void xpu_converted_free(struct xpu_converted *converted)
{
    xpu_spans_free(&converted->spans);
    id_map_free(&converted->ranks);
}
