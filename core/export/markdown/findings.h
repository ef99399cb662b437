/* A capture's findings as Markdown, with text from the trace escaped. */
#pragma once

#include "core/query/query.h"

/* Links need `dashboard_url`, which may be nullptr, and the query's parameter `run`. */
[[nodiscard]] int findings_write_markdown(const struct query *capture, const char *dashboard_url,
                                          const struct sink *sink, struct error *err);
