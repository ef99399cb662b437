/* Reads small user-written text files: settings and queries. */
#pragma once

#include "core/base/buffer.h"

#include <stdio.h>

/* Appends all of `file`, unpacked as traces are, so that a byte order mark or UTF-16 does no harm.
 * A NUL, which would end the text early, is ERROR_BAD_INPUT. */
[[nodiscard]] int text_file_read(FILE *file, struct buffer *text, struct error *err);
