#include "core/import/common/activities.h"

#include "core/base/json.h"
#include "core/base/text.h"
#include "core/import/common/occurrences.h"

#include <inttypes.h>

constexpr int MAX_DEVICES = 1024; /* no host has more, and the metadata must stay small */

static uint32_t find_track(struct activities *activities, const struct activity_track *key)
{
    uint32_t id = string_pool_intern(&activities->track_keys, key, sizeof(*key));
    if (id == activities->trace->tracks.count) {
        struct track track = {
            .is_gpu = key->is_gpu,
            .process = key->process,
            .thread = key->thread,
            .name = key->name,
        };
        trace_add_track(activities->trace, &track);
    }
    return id;
}

uint32_t activities_add(struct activities *activities, const struct activity *activity)
{
    if (!is_valid_time(activity->start_ns) || !is_valid_time(activity->end_ns) ||
        llabs(activity->end_ns - activity->start_ns) >= MAX_DURATION_NS) {
        activities->invalid_time_count++;
        return NO_ID;
    }
    struct span span = {
        .kind = activity->kind,
        .name = activity->name,
        .category = trace_intern(activities->trace, activity->category),
        .args = activity->args,
        .track = find_track(activities, &activity->track),
        .start_ns = activity->start_ns,
        .duration_ns = activity->end_ns - activity->start_ns,
        .link = max_i64(activity->link, NO_LINK),
        .external_id = NO_LINK,
    };
    return trace_add_span(activities->trace, &span);
}

void activities_report(const struct activities *activities)
{
    REPORT_COUNT(
        trace_warn, activities->trace, activities->invalid_time_count,
        "Dropped %zu record%s without a usable start and end; they are excluded from the totals.");
}

void activities_free(struct activities *activities)
{
    string_pool_free(&activities->track_keys);
}

int check_span_count(size_t count, const struct import_options *options, int64_t offset,
                     struct error *err)
{
    if (count <= options->max_spans)
        return 0;
    return error_set(err, ERROR_BAD_INPUT,
                     "the trace exceeds the limit of %" PRIu32 " spans before byte %" PRId64
                     "; record less",
                     options->max_spans, offset);
}

void describe_device(struct trace *trace, int64_t id, const char *name, int64_t processor_count)
{
    if (json_object_get(trace->info.metadata, "deviceProperties") == nullptr)
        json_object_set_new(trace->info.metadata, "deviceProperties", json_array());
    json_t *devices = json_object_get(trace->info.metadata, "deviceProperties");
    if (json_array_size(devices) == MAX_DEVICES)
        return;
    json_t *device = json_pack("{s:I}", "id", (json_int_t)id);
    if (name[0] != '\0')
        json_object_set_new(device, "name", json_text(name));
    if (processor_count > 0)
        json_object_set_new(device, "numSms", json_integer(processor_count));
    json_array_append_new(devices, device);
}

void describe_rank(struct trace *trace, int64_t rank, int64_t world_size)
{
    trace->info.rank = rank;
    trace->info.world_size = world_size;
    json_t *distributed = json_pack("{s:I}", "rank", (json_int_t)rank);
    if (world_size > 0)
        json_object_set_new(distributed, "world_size", json_integer(world_size));
    json_object_set_new(trace->info.metadata, "distributedInfo", distributed);
}
