#include "core/export/markdown/cells.h"

#include "core/base/text.h"

constexpr int MAX_NAME_BYTES = 90;
constexpr int MAX_SENTENCE_BYTES = 400;

void markdown_append_text(struct buffer *page, const char *text)
{
    SCOPED_FREE char *printable = text_to_printable(text != nullptr ? text : "");
    buffer_append_text(page, printable);
}

/* A backtick would end the span and a bar the cell, so both are replaced by similar characters. */
static void append_span(struct buffer *page, const char *text, size_t max_bytes)
{
    SCOPED_FREE char *printable = text_to_printable(text != nullptr && *text != '\0' ? text : "?");
    buffer_append_char(page, '`');
    for (size_t i = 0; printable[i] != '\0'; i++) {
        bool starts_character = (printable[i] & 0xc0) != 0x80;
        if (i >= max_bytes && starts_character) {
            buffer_append_text(page, "…");
            break;
        }
        if (printable[i] == '|')
            buffer_append_text(page, "¦");
        else if (printable[i] == '`')
            buffer_append_char(page, '\'');
        else
            buffer_append_char(page, printable[i]);
    }
    buffer_append_char(page, '`');
}

void markdown_append_name(struct buffer *page, const char *text)
{
    append_span(page, text, MAX_NAME_BYTES);
}

void markdown_append_quote(struct buffer *page, const char *text)
{
    append_span(page, text, MAX_SENTENCE_BYTES);
}
