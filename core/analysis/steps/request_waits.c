/* An idle vLLM engine blocks in input_queue.get(), called by EngineCoreProc._process_input_queue().
 * An idle SGLang scheduler repeats its loop, and so calls get_next_batch_to_run() again without a
 * forward pass. A trace with neither Python frames nor scheduler annotations shows only that the
 * thread recorded nothing. */
#include "core/analysis/steps/serving.h"
#include "core/base/text.h"

/* A longer unrecorded interval before a prefill step is a wait for requests. */
constexpr int64_t MAX_UNRECORDED_SCHEDULING_NS = 10'000'000;
/* A longer unrecorded interval before any step is a gap in the recording. Python frames would cover
 * a stall, so their limit is lower. */
constexpr int64_t MAX_UNRECORDED_STALL_NS = 1'000'000'000;
constexpr int64_t MAX_UNRECORDED_STALL_WITH_FRAMES_NS = 100'000'000;
/* With tensor parallelism, each pass of SGLang's loop broadcasts its new requests, in one or two
 * calls. This many calls between two steps are passes without a batch. */
constexpr size_t MIN_IDLE_BROADCAST_COUNT = 10;

/* What the thread did between the end of one step's annotation and the start of the next. */
struct gap {
    int64_t wait_start_ns;       /* of the first certain wait for requests; INT64_MAX if none */
    int64_t loop_end_ns;         /* of a span that contains several steps; INT64_MAX if none */
    int64_t first_poll_ns[2];    /* get_next_batch_to_run as annotation, as frame; else INT64_MAX */
    int64_t unrecorded_start_ns; /* the longest interval that no span covers */
    int64_t unrecorded_ns;
    int64_t first_broadcast_ns;
    size_t broadcast_count;
    bool has_scheduler_pass; /* the loop is recorded, so a wait would have set wait_start_ns */
    int64_t request_count;   /* in the step before this gap; 0 if unknown */
    bool has_running_requests;
};

struct thread_scan {
    const struct trace *trace;
    struct gap *gaps; /* gaps[i] follows step i */
    int64_t covered_until_ns;
    bool has_frames;
};

/* Frames are named "PATH(LINE): FUNCTION". */
static bool is_frame(const struct trace *trace, uint32_t node, const char *file, const char *suffix)
{
    return trace->nodes.kind[node] == NODE_PYTHON &&
           text_ends_with(node_name(trace, node), suffix) &&
           strstr(node_name(trace, node), file) != nullptr;
}

/* A worker blocks in these both while the scheduler works and while it waits for requests. */
static bool is_queue_read(const struct trace *trace, uint32_t node)
{
    return is_frame(trace, node, "queue.py(", ": get") ||
           is_frame(trace, node, "shm_broadcast.py(", ": dequeue");
}

/* A non-blocking read has get_nowait() between the two frames. */
static bool is_request_read(const struct trace *trace, uint32_t node)
{
    return is_queue_read(trace, node) &&
           is_frame(trace, trace->nodes.parent[node], ".py(", ": _process_input_queue");
}

static bool is_batch_poll(const struct trace *trace, uint32_t node)
{
    const char *name = node_name(trace, node);
    return text_ends_with(name, "_batch_to_run") && strstr(name, "get_next_") != nullptr;
}

static bool is_profiler_step(const struct trace *trace, uint32_t node)
{
    size_t started_count = trace_count_steps_started(trace, trace->nodes.start_ns[node]);
    return started_count > 0 && trace->steps.items[started_count - 1].node == node &&
           trace->steps.items[started_count - 1].number >= 0;
}

/* nullptr if `time_ns` is before the first step or within an annotation. */
static struct gap *find_gap(const struct thread_scan *scan, int64_t time_ns)
{
    size_t started_count = trace_count_steps_started(scan->trace, time_ns);
    if (started_count == 0 || time_ns < scan->trace->steps.items[started_count - 1].end_ns)
        return nullptr;
    return &scan->gaps[started_count - 1];
}

/* Spans arrive in order of their start. */
static void add_recorded_span(struct thread_scan *scan, int64_t start_ns, int64_t end_ns)
{
    int64_t unrecorded_ns = start_ns - scan->covered_until_ns;
    struct gap *gap = unrecorded_ns > 0 ? find_gap(scan, scan->covered_until_ns) : nullptr;
    if (gap != nullptr && unrecorded_ns > gap->unrecorded_ns) {
        gap->unrecorded_start_ns = scan->covered_until_ns;
        gap->unrecorded_ns = unrecorded_ns;
    }
    scan->covered_until_ns = max_i64(scan->covered_until_ns, end_ns);
}

/* A second poll shows that the first found no batch. */
static void add_poll(struct gap *gap, bool is_python_frame, int64_t start_ns)
{
    int64_t *first_ns = &gap->first_poll_ns[is_python_frame];
    gap->wait_start_ns = min_i64(gap->wait_start_ns, *first_ns);
    *first_ns = min_i64(*first_ns, start_ns);
}

static void add_scheduler_span(struct gap *gap, const struct trace *trace, uint32_t node)
{
    int64_t start_ns = trace->nodes.start_ns[node];
    if (is_batch_poll(trace, node)) {
        add_poll(gap, trace->nodes.kind[node] == NODE_PYTHON, start_ns);
        gap->has_scheduler_pass = true;
    } else if (is_frame(trace, node, ".py(", ": _process_input_queue")) {
        gap->has_scheduler_pass = true;
    } else if (text_equals(node_name(trace, node), "c10d::broadcast_")) {
        if (gap->broadcast_count++ == 0)
            gap->first_broadcast_ns = start_ns;
    }
}

static void record_request_count(struct thread_scan *scan, uint32_t node)
{
    const struct trace *trace = scan->trace;
    struct serving_step step;
    size_t started_count = trace_count_steps_started(trace, trace->nodes.start_ns[node]);
    if (started_count > 0 && serving_step_parse(node_name(trace, node), &step))
        scan->gaps[started_count - 1].request_count =
            max_i64(scan->gaps[started_count - 1].request_count, step.requests);
}

/* A request that decodes was running in each gap since its prefill. So if a decode step has more
 * requests than the prefill steps since a gap, the engine was not idle in that gap. */
static void flag_running_requests(struct thread_scan *scan)
{
    int64_t running_count = 0;
    for (size_t id = scan->trace->steps.count - 1; id > 0; id--) {
        enum step_phase phase = scan->trace->steps.items[id].phase;
        int64_t request_count = scan->gaps[id].request_count;
        if (phase == STEP_PHASE_PREFILL)
            running_count = request_count > 0 ? max_i64(0, running_count - request_count) : 0;
        else if (phase == STEP_PHASE_DECODE)
            running_count = request_count;
        else
            running_count = 0;
        scan->gaps[id - 1].has_running_requests = running_count > 0;
    }
}

/* Returns the last node that it consumed: `node`, or the last of its subtree. */
static uint32_t scan_span(struct thread_scan *scan, uint32_t node)
{
    const struct trace *trace = scan->trace;
    int64_t start_ns = trace->nodes.start_ns[node];
    int64_t end_ns = node_end_ns(&trace->nodes, node);
    bool is_python_frame = trace->nodes.kind[node] == NODE_PYTHON;
    scan->has_frames |= is_python_frame;
    if (trace_count_steps_started(trace, end_ns - 1) >
        trace_count_steps_started(trace, start_ns - 1) + 1) {
        struct gap *last_gap = find_gap(scan, end_ns);
        if (last_gap != nullptr)
            last_gap->loop_end_ns = min_i64(last_gap->loop_end_ns, end_ns);
        return node;
    }
    if (is_profiler_step(trace, node))
        return node;
    if (!is_python_frame)
        record_request_count(scan, node);
    struct gap *gap = find_gap(scan, start_ns);
    if (gap != nullptr && is_queue_read(trace, node)) {
        if (is_request_read(trace, node))
            gap->wait_start_ns = min_i64(gap->wait_start_ns, start_ns);
        return trace->nodes.last[node];
    }
    if (gap != nullptr)
        add_scheduler_span(gap, trace, node);
    add_recorded_span(scan, start_ns, end_ns);
    return node;
}

static struct step_break classify_gap(const struct thread_scan *scan, size_t id)
{
    const struct gap *gap = &scan->gaps[id];
    const struct step *step = &scan->trace->steps.items[id];
    if (gap->wait_start_ns != INT64_MAX)
        return (struct step_break){BREAK_REQUEST_WAIT, gap->wait_start_ns};

    /* Requests that decode in the next step were running, so the engine was not idle. */
    enum step_phase next_phase = step[1].phase;
    bool may_be_idle = next_phase == STEP_PHASE_NONE || next_phase == STEP_PHASE_PREFILL;
    if (may_be_idle && gap->loop_end_ns != INT64_MAX)
        return (struct step_break){BREAK_REQUEST_WAIT, gap->loop_end_ns};
    if (may_be_idle && !gap->has_running_requests && !gap->has_scheduler_pass) {
        int64_t recorded_ns = gap->unrecorded_start_ns - step->start_ns;
        if (gap->broadcast_count >= MIN_IDLE_BROADCAST_COUNT)
            return (struct step_break){BREAK_REQUEST_WAIT, gap->first_broadcast_ns};
        if (gap->unrecorded_ns > 0 &&
            gap->unrecorded_ns > min_i64(recorded_ns, MAX_UNRECORDED_SCHEDULING_NS))
            return (struct step_break){BREAK_REQUEST_WAIT, gap->unrecorded_start_ns};
    }
    if (gap->unrecorded_ns >
        (scan->has_frames ? MAX_UNRECORDED_STALL_WITH_FRAMES_NS : MAX_UNRECORDED_STALL_NS))
        return (struct step_break){BREAK_RECORDING_END, gap->unrecorded_start_ns};
    return (struct step_break){BREAK_NONE, 0};
}

/* Unrecorded time after most steps is a stall in each iteration, and no gap in the recording. */
static void reclassify_recurring_gaps(struct step_break *breaks, size_t break_count)
{
    size_t gap_count = 0;
    for (size_t id = 0; id < break_count; id++)
        gap_count += breaks[id].kind == BREAK_RECORDING_END;
    if (gap_count < 2 || 2 * gap_count <= break_count)
        return;
    for (size_t id = 0; id < break_count; id++) {
        if (breaks[id].kind == BREAK_RECORDING_END)
            breaks[id].kind = BREAK_NONE;
    }
}

void request_waits_find(const struct trace *trace, struct step_break *breaks)
{
    const struct nodes *nodes = &trace->nodes;
    size_t step_count = trace->steps.count;
    struct thread_scan scan = {.trace = trace, .gaps = xcalloc(step_count, sizeof(*scan.gaps))};
    for (size_t id = 0; id < step_count; id++)
        scan.gaps[id] = (struct gap){.wait_start_ns = INT64_MAX,
                                     .loop_end_ns = INT64_MAX,
                                     .first_poll_ns = {INT64_MAX, INT64_MAX}};

    uint32_t track = nodes->track[trace->steps.items[0].node];
    for (uint32_t node = 0; node < nodes->count; node++) {
        if (nodes->track[node] == track && node_is_recorded(nodes, node))
            node = scan_span(&scan, node);
    }
    flag_running_requests(&scan);
    for (size_t id = 0; id + 1 < step_count; id++)
        breaks[id] = classify_gap(&scan, id);
    if (!scan.has_frames)
        reclassify_recurring_gaps(breaks, step_count - 1);
    free(scan.gaps);
}
