/* URLs. */
#pragma once

#include "core/base/percent_encoding.h"

/* Appends "?name=value" or "&name=value". A nullptr value appends nothing. */
void url_append_option(struct buffer *url, const char *name, const char *value);
/* The URL without user, password, query, fragment and final slashes: fit for a message or a
 * link. Fails with ERROR_BAD_REQUEST unless it is http or https. The caller frees it. */
[[nodiscard]] char *url_strip_secrets(const char *url, struct error *err);
