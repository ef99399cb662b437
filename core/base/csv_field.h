/* One field of a CSV file, quoted as in RFC 4180. Text that a spreadsheet would execute as a
 * formula is prefixed with an apostrophe. */
#pragma once

#include "core/base/buffer.h"

void csv_append_text(struct buffer *line, const char *text);
