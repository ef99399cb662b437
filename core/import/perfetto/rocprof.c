#include "core/import/perfetto/rocprof.h"

#include "core/base/text.h"

const char *const rocprof_span_annotations[] = {"begin_ns", "end_ns",      "delta_ns",
                                                "corr_id",  "ancestor_id", nullptr};

static const struct {
    const char *recorded;
    enum node_kind kind;
    const char *category;
} categories[] = {
    {"kernel_dispatch", NODE_KERNEL, "kernel"},
    {"memory_copy", NODE_MEMCPY, "gpu_memcpy"},
    {"hip_api", NODE_RUNTIME, "hip_api"},
    {"hsa_api", NODE_DRIVER, "hsa_api"},
    {"marker_api", NODE_ANNOTATION, "marker_api"},
    {"rccl_api", NODE_RUNTIME, "rccl_api"},
    {"rocdecode_api", NODE_RUNTIME, "rocdecode_api"},
    {"rocjpeg_api", NODE_RUNTIME, "rocjpeg_api"},
};

/* A number, or in later releases a text such as "Agent-2" or "GPU-0". -1 if it is neither. */
static int64_t parse_index(const struct annotation *annotation)
{
    int64_t index = -1;
    const char *dash = strrchr(annotation->text, '-');
    if (annotation->type == ANNOTATION_SIGNED || annotation->type == ANNOTATION_UNSIGNED)
        index = (int64_t)annotation->integer;
    else if (dash == nullptr || !text_to_int64(dash + 1, &index))
        return -1;
    return index >= 0 && index <= INT32_MAX ? index : -1;
}

static const char *get_device_key(const struct perfetto_event *event, enum node_kind kind)
{
    if (kind == NODE_KERNEL)
        return "agent";
    return text_ends_with(event->name, "DEVICE_TO_HOST") ? "src_agent" : "dst_agent";
}

/* A kernel's symbol is that of its descriptor, and the demangler keeps the suffix. */
static uint32_t intern_name(struct trace *trace, const char *name, enum node_kind kind)
{
    static const char *const suffixes[] = {" [clone .kd]", ".kd"};
    size_t length = strlen(name);
    for (size_t i = 0; kind == NODE_KERNEL && i < COUNT_OF(suffixes); i++) {
        if (text_ends_with(name, suffixes[i]))
            length -= strlen(suffixes[i]);
    }
    return string_pool_intern(&trace->strings, name, length);
}

bool rocprof_slice_read(struct rocprof_slice *slice, const struct perfetto_event *event,
                        struct trace *trace)
{
    size_t row = 0;
    while (row < COUNT_OF(categories) && !text_equals(categories[row].recorded, event->category))
        row++;
    if (row == COUNT_OF(categories))
        return false;
    const annotation_list *annotations = &event->annotations;
    const struct annotation *correlation = annotations_find(annotations, "corr_id");
    uint64_t begin_ns = annotations_find(annotations, "begin_ns")->integer;
    uint64_t end_ns = annotations_find(annotations, "end_ns")->integer;
    if (correlation->type == ANNOTATION_NULL || begin_ns >= MAX_TIME_NS || end_ns >= MAX_TIME_NS)
        return false;

    enum node_kind kind = categories[row].kind;
    bool is_linked = kind != NODE_ANNOTATION && (int64_t)correlation->integer > 0;
    int64_t duration_ns = (int64_t)end_ns - (int64_t)begin_ns;
    slice->span = (struct span){
        .kind = kind,
        .name = intern_name(trace, event->name, kind),
        .category = trace_intern(trace, categories[row].category),
        .start_ns = (int64_t)begin_ns,
        /* The analysis drops or repairs out-of-range durations, with a warning. */
        .duration_ns = max_i64(-1, min_i64(duration_ns, MAX_DURATION_NS)),
        .link = is_linked ? (int64_t)correlation->integer : NO_LINK,
        .external_id = NO_LINK,
    };
    slice->device = parse_index(annotations_find(annotations, get_device_key(event, kind)));
    slice->queue = parse_index(annotations_find(annotations, "queue"));
    return true;
}
