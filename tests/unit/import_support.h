/* For tests of the importers, and for the fuzzers: it does not use Check. */
#pragma once

#include "core/base/buffer.h"
#include "core/import/import.h"

/* The slow and obvious way through every stage. */
extern const struct import_options slow_options;

/* Feeds `first_bytes`, then the rest in chunks of `chunk_bytes`. */
int import_in_chunks(const struct buffer *file, const struct import_options *options,
                     size_t first_bytes, size_t chunk_bytes, struct trace *trace,
                     struct error *err);

/* One line for each span, with its track. The caller frees the text. */
char *describe_spans(const struct trace *trace);
/* All that an import gives, or its error. The caller frees the text. */
char *describe_import(const struct buffer *file, const struct import_options *options,
                      size_t first_bytes, size_t chunk_bytes);
/* nullptr if the trace satisfies the invariants of trace.h and builder.h; otherwise the violated
 * one. */
const char *find_invariant_violation(const struct trace *trace);

/* Aborts if the file cannot be read. */
struct buffer read_whole_file(const char *path);
/* A repeatable sequence. */
uint32_t random_below(uint64_t *seed, uint32_t limit);
