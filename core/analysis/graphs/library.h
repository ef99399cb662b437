/* The CUDA or HIP graphs whose graph capture was recorded.
 *
 * A replay shows only the graph's kernels. The graph capture shows the same launches under their
 * operators and modules, but runs nothing. A library stores those, for graphs_attach_subtrees(). */
#pragma once

#include "core/trace/trace.h"

/* An operator or module call that began during a capture. Texts are ids in the library's pool. */
struct captured_node {
    uint32_t parent;
    uint32_t name;
    uint32_t category;
    uint32_t args;
    uint8_t kind; /* enum node_kind */
};

struct captured_launch {
    int64_t start_ns;
    uint32_t kernel_name; /* NO_ID if the call does not record it, as on CUDA */
    uint32_t node;        /* the innermost captured node around it, or NO_ID */
    bool is_kernel;       /* otherwise a copy or memset */
};

struct captured_graph {
    int64_t start_ns;
    int64_t end_ns;
    int64_t batch_size;                     /* -1 if unknown */
    ARRAY(struct captured_launch) launches; /* in time order */
    /* Equal for graphs with the same operators and shapes, or the same modules. */
    uint64_t operators_hash;
    uint64_t modules_hash;
};

/* A zeroed library is empty. */
struct graph_library {
    struct string_pool texts;
    ARRAY(struct captured_node) nodes;
    ARRAY(struct captured_graph) graphs;
};

/* Adds the graphs captured in a trace, from its derived file. */
[[nodiscard]] int graph_library_add_file(struct graph_library *library, const char *path,
                                         struct error *err);
/* Adds those of the trace under analysis, whose nodes are still in time order. */
void graph_library_add_trace(struct graph_library *library, const struct trace *trace,
                             const uint32_t *parents);
void graph_library_free(struct graph_library *library);
