/* For profilers that record activities with a start and an end, on numbered threads and streams:
 * converts them to spans with Kineto's argument names. */
#pragma once

#include "core/import/common/options.h"
#include "core/trace/args.h"
#include "core/trace/builder.h"

/* A time that the file lacks. */
constexpr int64_t NO_TIME = INT64_MIN;

/* A host thread, or a row of a GPU. */
struct activity_track {
    int64_t process;
    int64_t thread;
    uint32_t name; /* in `strings`; empty for the usual one */
    uint32_t is_gpu;
};

struct activity {
    enum node_kind kind;
    const char *category;
    uint32_t name;
    uint32_t args;
    struct activity_track track;
    int64_t start_ns;
    int64_t end_ns;
    int64_t link; /* negative for none */
};

/* Zero all but `trace` to start. */
struct activities {
    struct trace *trace;
    struct string_pool track_keys; /* their ids are those of the tracks */
    uint64_t invalid_time_count;
};

/* The new node, or NO_ID for an activity without usable times, which is counted. */
uint32_t activities_add(struct activities *activities, const struct activity *activity);
/* Warns of those that were dropped. */
void activities_report(const struct activities *activities);
void activities_free(struct activities *activities);

/* Fails if `count` spans are more than the options allow. */
[[nodiscard]] int check_span_count(size_t count, const struct import_options *options,
                                   int64_t offset, struct error *err);

/* Adds an entry to the metadata's deviceProperties. */
void describe_device(struct trace *trace, int64_t id, const char *name, int64_t processor_count);
/* Sets the rank in the trace and in its metadata. `world_size` may be -1. */
void describe_rank(struct trace *trace, int64_t rank, int64_t world_size);
