#include "core/base/number_list.h"

#include "core/base/buffer.h"
#include "core/base/text.h"

#include <ctype.h>
#include <inttypes.h>

static void clear_list(struct number_list *list)
{
    list->leading.count = 0;
    list->is_shortened = false;
    list->last = -1;
}

void number_list_parse(struct number_list *list, const char *text)
{
    static const char separators[] = "[], ";
    static const char ellipsis[] = "...";
    clear_list(list);
    if (text == nullptr)
        return;
    for (text += strspn(text, separators); *text != '\0'; text += strspn(text, separators)) {
        if (text_starts_with(text, ellipsis)) {
            list->is_shortened = true;
            text += strlen(ellipsis);
            continue;
        }
        char *end;
        int64_t value = strtoll(text, &end, 10);
        if (!isdigit((unsigned char)*text) || value > MAX_ELEMENTS) {
            clear_list(list);
            return;
        }
        if (list->is_shortened)
            list->last = value;
        else
            ARRAY_PUSH(list->leading, value);
        text = end;
    }
}

void number_list_fill(struct number_list *list, int64_t first, int64_t stride, int64_t count)
{
    clear_list(list);
    for (int64_t i = 0; i < count; i++)
        ARRAY_PUSH(list->leading, first + i * stride);
}

void number_list_restore(struct number_list *list, int64_t count)
{
    if (!list->is_shortened || list->leading.count < 2 || count < 2 || count > MAX_GROUP_SIZE)
        return;
    const int64_t *values = list->leading.items;
    int64_t stride = values[1] - values[0];
    for (size_t i = 2; i < list->leading.count; i++) {
        if (values[i] - values[i - 1] != stride)
            return;
    }
    if (stride > 0 && list->last == values[0] + (count - 1) * stride)
        number_list_fill(list, values[0], stride, count);
}

uint32_t number_list_intern(const struct number_list *list, struct string_pool *labels)
{
    SCOPED(buffer_free) struct buffer text = {};
    buffer_append_char(&text, '[');
    for (size_t i = 0; i < list->leading.count; i++)
        buffer_printf(&text, "%s%" PRId64, i > 0 ? ", " : "", list->leading.items[i]);
    buffer_append_char(&text, ']');
    return string_pool_intern(labels, text.bytes, text.length);
}

void number_list_free(struct number_list *list)
{
    ARRAY_FREE(list->leading);
}
