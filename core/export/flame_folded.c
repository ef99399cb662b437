#include "core/export/flame_formats.h"

#include <inttypes.h>

/* The format has no escapes: semicolons and line ends are its only syntax. */
static void append_label(struct buffer *stack, const char *label)
{
    for (const char *c = label; *c != '\0'; c++) {
        if (*c == ';')
            buffer_append_char(stack, ',');
        else
            buffer_append_char(stack, (unsigned char)*c < 0x20 ? ' ' : *c);
    }
}

int flame_write_folded(const struct flame *flame, const struct sink *sink, struct error *err)
{
    /* Uses `value` instead of `self`, so that pruned frames count in their parent's line. */
    size_t count = flame->frames.count;
    SCOPED_FREE int64_t *in_children = xcalloc(count, sizeof(*in_children));
    for (size_t i = 0; i < count; i++) {
        if (flame->frames.items[i].parent != NO_ID)
            in_children[flame->frames.items[i].parent] += flame->frames.items[i].value;
    }

    SCOPED_FREE size_t *stack_length = xcalloc(count, sizeof(*stack_length));
    SCOPED(buffer_free) struct buffer line = {};
    int status = 0;
    for (size_t i = 0; i < count && status == 0; i++) {
        const struct flame_frame *frame = &flame->frames.items[i];
        line.length = frame->parent != NO_ID ? stack_length[frame->parent] : 0;
        if (frame->parent != NO_ID)
            buffer_append_char(&line, ';');
        append_label(&line, string_pool_text(&flame->labels, frame->label));
        stack_length[i] = line.length;

        /* Integer microseconds, because speedscope rejects fractions. */
        int64_t own_us = (frame->value - in_children[i] + 500) / 1000;
        if (own_us > 0) {
            buffer_printf(&line, " %" PRId64 "\n", own_us);
            status = sink_write(sink, line.bytes, line.length, err);
        }
    }
    return status;
}
