#include "tests/unit/import_support.h"
#include "core/base/json.h"

#include "core/base/text.h"
#include "core/trace/builder.h"

#include <inttypes.h>
#include <stdio.h>

const struct import_options slow_options = {
    .scanner = JSON_SCAN_PORTABLE,
    .skip_event_cache = true,
};

int import_in_chunks(const struct buffer *file, const struct import_options *options,
                     size_t first_bytes, size_t chunk_bytes, struct trace *trace, struct error *err)
{
    struct import *import = import_open(trace, options);
    int status = 0;
    for (size_t at = 0, length; at < file->length && status == 0; at += length) {
        length = at == 0 ? first_bytes : chunk_bytes;
        if (length > file->length - at)
            length = file->length - at;
        status = import_feed(import, file->bytes + at, length, err);
    }
    if (status == 0)
        status = import_finish(import, err);
    import_close(import);
    return status;
}

static void append_spans(struct buffer *text, const struct trace *trace)
{
    const struct nodes *nodes = &trace->nodes;
    for (uint32_t n = 0; n < nodes->count; n++) {
        const struct track *track = &trace->tracks.items[nodes->track[n]];
        buffer_printf(
            text, "%d %s|%s at %" PRId64 " for %" PRId64 " ids %" PRId64 " %" PRId64 " %d %s",
            nodes->kind[n], trace_string(trace, nodes->category[n]), node_name(trace, n),
            nodes->start_ns[n], nodes->duration_ns[n], nodes->link[n], nodes->external_id[n],
            nodes->forward_thread[n], string_pool_text(&trace->args, nodes->args[n]));
        buffer_printf(text, " on %d %" PRId64 " %" PRId64 " %s|%s|%s\n", track->is_gpu,
                      track->process, track->thread, trace_string(trace, track->name),
                      trace_string(trace, track->process_name),
                      trace_string(trace, track->process_label));
    }
}

char *describe_spans(const struct trace *trace)
{
    struct buffer text = {};
    append_spans(&text, trace);
    buffer_text(&text);
    return text.bytes;
}

static void append_all_but_spans(struct buffer *text, const struct trace *trace)
{
    const struct trace_info *info = &trace->info;
    char *metadata = json_dumps(info->metadata, JSON_COMPACT);
    buffer_printf(text, "%s rank %" PRId64 " of %" PRId64 " base %" PRId64 " size %" PRId64 " %s\n",
                  info->format, info->rank, info->world_size, info->base_time_ns, info->text_bytes,
                  metadata);
    free(metadata);
    for (size_t i = 0; i < trace->autograd_flows.count; i++) {
        const struct autograd_flow *flow = &trace->autograd_flows.items[i];
        buffer_printf(text, "flow %" PRId64 " %" PRId64 " %u %d\n", flow->id, flow->time_ns,
                      flow->track, flow->is_backward);
    }
    for (size_t i = 0; i < trace->diagnostics.count; i++)
        buffer_printf(text, "%s\n", trace->diagnostics.items[i].message);
}

char *describe_import(const struct buffer *file, const struct import_options *options,
                      size_t first_bytes, size_t chunk_bytes)
{
    struct buffer text = {};
    struct trace *trace = trace_new();
    struct error err;
    if (import_in_chunks(file, options, first_bytes, chunk_bytes, trace, &err) == 0) {
        append_all_but_spans(&text, trace);
        append_spans(&text, trace);
    } else {
        buffer_printf(&text, "rejected: %s", err.message);
    }
    trace_free(trace);
    buffer_text(&text);
    return text.bytes;
}

static bool is_valid_text(const char *text, size_t length)
{
    for (size_t at = 0, step; at < length; at += step) {
        step = utf8_get_character_length(text + at, length - at);
        if (step == 0 || text[at] == '\0')
            return false;
    }
    return true;
}

static bool is_json_object(const char *text, size_t length)
{
    SCOPED_JSON json_t *value = json_loadb(text, length, 0, nullptr);
    return json_is_object(value);
}

const char *find_invariant_violation(const struct trace *trace)
{
    for (uint32_t id = 0; id < string_pool_count(&trace->strings); id++) {
        if (!is_valid_text(trace_string(trace, id), string_pool_length(&trace->strings, id)))
            return "strings are valid UTF-8 without NUL";
    }
    for (uint32_t id = 0; id < string_pool_count(&trace->args); id++) {
        if (!is_json_object(string_pool_text(&trace->args, id),
                            string_pool_length(&trace->args, id)))
            return "jansson accepts all arguments";
    }
    const struct nodes *nodes = &trace->nodes;
    for (uint32_t n = 0; n < nodes->count; n++) {
        if (imaxabs(nodes->start_ns[n]) > MAX_TIME_NS ||
            imaxabs(nodes->duration_ns[n]) > MAX_DURATION_NS)
            return "times are within the limits";
        bool is_gpu =
            node_kind_runs_on_gpu(nodes->kind[n]) || nodes->kind[n] == NODE_GPU_ANNOTATION;
        if (nodes->track[n] >= trace->tracks.count ||
            trace->tracks.items[nodes->track[n]].is_gpu != is_gpu)
            return "GPU spans, and only they, have GPU tracks";
    }
    return nullptr;
}

struct buffer read_whole_file(const char *path)
{
    FILE *file = fopen(path, "rb");
    if (file == nullptr) {
        perror(path);
        abort();
    }
    struct buffer contents = {};
    for (size_t length; (length = fread(buffer_reserve(&contents, BUFSIZ), 1, BUFSIZ, file)) > 0;)
        contents.length += length;
    fclose(file);
    return contents;
}

uint32_t random_below(uint64_t *seed, uint32_t limit)
{
    *seed = *seed * 6364136223846793005u + 1442695040888963407u;
    return (uint32_t)(*seed >> 32) % limit;
}
