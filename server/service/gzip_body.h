/* Decodes a request body with Content-Encoding: gzip. Only that one layer is removed, so a file has
 * the same hash and content whether or not it was compressed in transit. */
#pragma once

#include "core/base/sink.h"

struct gzip_body;

/* `encoding` is the header's value, or nullptr to pass the bytes unchanged. Another encoding or
 * corrupt gzip data is ERROR_BAD_REQUEST. More than `max_bytes` of output is ERROR_BAD_INPUT. */
[[nodiscard]] struct gzip_body *gzip_body_open(const char *encoding, struct sink out,
                                               int64_t max_bytes, struct error *err);
[[nodiscard]] int gzip_body_write(struct gzip_body *body, const void *bytes, size_t length,
                                  struct error *err);
/* Fails if the gzip stream is truncated. */
[[nodiscard]] int gzip_body_finish(const struct gzip_body *body, struct error *err);
/* `body` may be nullptr. */
void gzip_body_close(struct gzip_body *body);
