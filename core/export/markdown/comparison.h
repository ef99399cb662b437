/* A comparison as Markdown, for a terminal or a pull request. Text from a trace stays text. */
#pragma once

#include "core/base/buffer.h"
#include "core/query/compare/result.h"

/* A `tolerance_percent` of NAN means that there is no gate. */
void comparison_write_markdown(struct buffer *page, const struct comparison_result *result,
                               double tolerance_percent);
