/* Writes a span's arguments, a JSON object, without building it in memory first. */
#pragma once

#include "core/base/buffer.h"
#include "core/trace/trace.h"

/* Arguments are written into an empty buffer. A negative number is unknown, and is omitted. */
void args_add_count(struct buffer *args, const char *key, int64_t value);
void args_add_extents(struct buffer *args, const char *key, const int64_t extents[3]);
void args_add_text(struct buffer *args, const char *key, const char *text);
/* Their id in `trace.args`. It empties the buffer. */
uint32_t args_finish(struct buffer *args, struct trace *trace);
/* The members of both entries of `trace.args`. */
uint32_t args_merge(struct trace *trace, uint32_t first, uint32_t second);
