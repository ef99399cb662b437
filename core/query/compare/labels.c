#include "core/query/compare/labels.h"

#include "core/base/json.h"
#include "core/base/text.h"

#include <ctype.h>

static const char digits[] = "0123456789";

size_t label_get_class_length(const char *name)
{
    const char *underscore = strrchr(name, '_');
    bool is_numbered = underscore != nullptr && underscore > name && underscore[1] != '\0' &&
                       underscore[1 + strspn(underscore + 1, digits)] == '\0';
    return is_numbered ? (size_t)(underscore - name) : strlen(name);
}

void label_append_without_numbers(struct buffer *text, const char *name)
{
    while (*name != '\0') {
        size_t length = strcspn(name, digits);
        buffer_append(text, name, length);
        name += length;
        length = strspn(name, digits);
        if (length > 0 && (text->length == 0 || text->bytes[text->length - 1] != '#'))
            buffer_append_char(text, '#');
        name += length;
    }
}

void label_append_host_call(struct buffer *text, const char *name)
{
    const char *address = strstr(name, " at 0x");
    const char *line = strstr(name, ".py(");
    if (text_starts_with(name, "hip") && isupper((unsigned char)name[strlen("hip")])) {
        buffer_printf(text, "cuda%s", name + strlen("hip"));
    } else if (address != nullptr) {
        buffer_printf(text, "%.*s>", (int)(address - name), name);
    } else if (line != nullptr) {
        line += strlen(".py");
        const char *end = line + 1 + strspn(line + 1, digits);
        buffer_printf(text, "%.*s%s", (int)(line - name), name, *end == ')' ? end + 1 : line);
    } else if (text_starts_with(name, "ProfilerStep#")) {
        buffer_append_text(text, "ProfilerStep");
    } else {
        buffer_append(text, name, label_get_class_length(name));
    }
}

static int append_bytes(const char *bytes, size_t length, void *text)
{
    buffer_append(text, bytes, length);
    return 0;
}

void label_append_inputs(struct buffer *text, const char *dims_json, const char *types_json)
{
    SCOPED_JSON json_t *dims = json_loads(dims_json, 0, nullptr);
    SCOPED_JSON json_t *types = json_loads(types_json, 0, nullptr);
    const char *separator = "";
    size_t index;
    json_t *sizes;
    json_array_foreach(dims, index, sizes) {
        if (json_array_size(sizes) == 0)
            continue;
        const char *type = json_string_value(json_array_get(types, index));
        buffer_append_text(text, separator);
        if (type != nullptr)
            buffer_append_text(text,
                               text_starts_with(type, "c10::") ? type + strlen("c10::") : type);
        json_dump_callback(sizes, append_bytes, text, JSON_DUMP_FLAGS);
        separator = ", ";
    }
}
