/* Small traces for tests: write the events, then analyse them in memory or store and query them.
 * Any failure fails the test. Times are microseconds, as in the file. */
#pragma once

#include "core/base/progress.h"
#include "core/query/query.h"
#include "core/trace/trace.h"

/* The events of a trace being written. A zeroed one is empty. */
struct trace_builder {
    struct buffer events;
    const char *head; /* optional top-level members, each followed by a comma */
};

constexpr int HOST_PID = 100;
constexpr int DEVICE_PID = 0;

/* `args` is the inside of a JSON object, and may use ' for ". So may `head`. */
void builder_add_span(struct trace_builder *builder, const char *category, const char *name,
                      int pid, int tid, double start_us, double duration_us, const char *args);
/* A span on a host thread. */
void builder_add_host_span(struct trace_builder *builder, const char *category, const char *name,
                           int thread, double start_us, double duration_us, const char *args);
void builder_add_launch(struct trace_builder *builder, int thread, double start_us,
                        double duration_us, int correlation);
void builder_add_kernel(struct trace_builder *builder, const char *name, int stream,
                        double start_us, double duration_us, int correlation);
/* Any other event, as a JSON object that may use ' for ". */
void builder_add_event(struct trace_builder *builder, const char *format, ...) PRINTF_LIKE(2);
/* The complete file. It empties the builder; the caller frees the text. */
char *builder_finish(struct trace_builder *builder);

/* It empties the builder; the caller frees the trace. */
struct trace *builder_analyse(struct trace_builder *builder);
/* The first node of that name. */
uint32_t find_node_by_name(const struct trace *trace, const char *name);
/* True if a warning, or a note, contains `text`. */
bool has_diagnostic(const struct trace *trace, bool is_warning, const char *text);

struct stored_trace {
    char *directory;
    char *path; /* the derived file */
    sqlite3 *db;
};

struct test_file {
    const char *name;
    const void *bytes;
    size_t length;
    uint32_t part;
};

/* Runs the entire pipeline on a trace or a companion of any format. `dependencies` are the stored
 * companions to join to it, and the traces that captured its graphs. */
struct stored_trace store_file(const struct test_file *file,
                               const struct stored_trace *dependencies, size_t dependency_count);
/* The same for a file's first part. */
struct stored_trace store_bytes(const char *name, const void *bytes, size_t length,
                                const struct stored_trace *dependencies, size_t dependency_count);
/* The same for a Chrome trace's text. `graphs` may be nullptr. */
struct stored_trace store_trace(const char *text, const struct stored_trace *graphs);
/* The same for a builder, which it empties. */
struct stored_trace builder_store(struct trace_builder *builder);
void stored_trace_close(struct stored_trace *stored);

/* The result of a trace's or companion's query, or nullptr with `err` set. `params` is as
 * "node=3&step=0", and `name` as registered: "nodes/{node}". A download comes back as a JSON
 * string. */
json_t *try_query(const struct stored_trace *stored, const char *name, const char *params,
                  struct error *err);
json_t *query_trace(const struct stored_trace *stored, const char *name, const char *params);
/* The first of a list's rows with that name. */
json_t *find_row_by_name(const json_t *list, const char *name);
/* A member that must be a number. */
double get_member_number(const json_t *object, const char *key);

/* Import with the default options, without the analysis. */
[[nodiscard]] int import_bytes(const void *bytes, size_t length, struct trace *trace,
                               struct error *err);
[[nodiscard]] int import_file(const char *path, struct trace *trace,
                              const struct progress *progress, struct error *err);
