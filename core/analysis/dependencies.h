/* The dependencies of a trace are other files of its run: companions that are joined to it, and
 * traces that recorded the capture of the graphs which it replays. */
#pragma once

#include "core/analysis/graphs/library.h"

/* `paths` are derived files. Joins the companions among them that match `trace`, and adds the
 * graphs of the traces among them to `graphs`. If several companions have the same `kind`, uses
 * only those in the directory of `file_name`, if there are any. */
[[nodiscard]] int dependencies_load(const char *const *paths, size_t count, const char *file_name,
                                    struct trace *trace, struct graph_library *graphs,
                                    struct error *err);

/* The length of `name` up to its last component: 0 for "a", 2 for "a/b". */
size_t path_get_directory_length(const char *name);
