/* Fills a library with the graphs that one trace captured, from memory or from a derived file. Add
 * all boundaries in time order, then the labels, then the calls in pre-order; then finish. */
#pragma once

#include "core/analysis/graphs/library.h"

struct open_node {
    int64_t last;
    uint32_t node;
    const struct captured_graph *graph;
};

struct graph_recorder {
    struct graph_library *library;
    size_t first_graph; /* of this trace */
    ARRAY(struct open_node) stack;
    int64_t launch_last; /* the end of the latest launch's subtree */
};

/* A module, operator or API call without GPU events. The texts are borrowed. */
struct recorded_call {
    int64_t id; /* in pre-order, as is `last` */
    int64_t last;
    enum node_kind kind;
    const char *name;
    const char *category;
    const char *args;
    const char *kernel_name; /* "" unless a launch names its kernel */
    int64_t start_ns;
};

struct graph_recorder graph_recorder_start(struct graph_library *library);
/* An API call that may begin or end a capture. `batch_size` is 0 or less if unknown. */
void graph_recorder_add_boundary(struct graph_recorder *recorder, const char *name, int64_t time_ns,
                                 int64_t batch_size);
/* A span that may name the batch size of the captures in it, as "capture_32_FULL" does. */
void graph_recorder_add_label(struct graph_recorder *recorder, const char *name, int64_t start_ns,
                              int64_t end_ns);
void graph_recorder_add_call(struct graph_recorder *recorder, const struct recorded_call *call);
void graph_recorder_finish(struct graph_recorder *recorder);
