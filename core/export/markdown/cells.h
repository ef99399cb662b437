/* Appends text to a Markdown page, so that no content can change the page's structure. `text` may
 * be nullptr. */
#pragma once

#include "core/base/buffer.h"

/* For tracedeck's own messages: only replaces control characters. */
void markdown_append_text(struct buffer *page, const char *text);
/* For text from a trace or a user: a code span, truncated to the length of a name or a sentence. */
void markdown_append_name(struct buffer *page, const char *text);
void markdown_append_quote(struct buffer *page, const char *text);
