#include "core/import/perfetto/annotations.h"

#include "core/base/text.h"

#include <inttypes.h>
#include <math.h>

/* The fields of DebugAnnotation. */
constexpr int FIELD_NAME_IID = 1;
constexpr int FIELD_BOOL = 2;
constexpr int FIELD_UNSIGNED = 3;
constexpr int FIELD_SIGNED = 4;
constexpr int FIELD_REAL = 5;
constexpr int FIELD_TEXT = 6;
constexpr int FIELD_POINTER = 7;
constexpr int FIELD_JSON_TEXT = 9;
constexpr int FIELD_NAME = 10;
constexpr int FIELD_MEMBER = 11;
constexpr int FIELD_ELEMENT = 12;
constexpr int FIELD_TEXT_IID = 17;

/* JavaScript rounds larger integers. */
constexpr int64_t MAX_EXACT_INTEGER = INT64_C(1) << 53;

static const enum annotation_type integer_types[] = {[FIELD_BOOL] = ANNOTATION_BOOL,
                                                     [FIELD_UNSIGNED] = ANNOTATION_UNSIGNED,
                                                     [FIELD_SIGNED] = ANNOTATION_SIGNED,
                                                     [FIELD_POINTER] = ANNOTATION_POINTER};
static const struct annotation absent = {.name = "", .text = ""};

static void read_field(struct annotation *annotation, struct perfetto_sequences *sequences,
                       const struct perfetto_sequence *sequence, const struct protobuf_field *field)
{
    uint32_t name = NO_ID;
    uint32_t text = NO_ID;
    switch (field->number) {
    case FIELD_NAME_IID:
        name = perfetto_find_text(sequences, sequence, INTERNED_KEYS, field->value);
        break;
    case FIELD_NAME:
        name = perfetto_intern_text(sequences, field);
        break;
    case FIELD_TEXT_IID:
        text = perfetto_find_text(sequences, sequence, INTERNED_VALUES, field->value);
        break;
    case FIELD_TEXT:
    case FIELD_JSON_TEXT:
        text = perfetto_intern_text(sequences, field);
        break;
    case FIELD_BOOL:
    case FIELD_UNSIGNED:
    case FIELD_SIGNED:
    case FIELD_POINTER:
        annotation->type = integer_types[field->number];
        annotation->integer = field->value;
        break;
    case FIELD_REAL:
        annotation->type = ANNOTATION_REAL;
        annotation->real = protobuf_double(field);
        break;
    default:
        break;
    }
    if (name != NO_ID) {
        annotation->name = string_pool_text(&sequences->texts, name);
        annotation->text_bytes += string_pool_length(&sequences->texts, name);
    }
    if (text != NO_ID) {
        annotation->type = ANNOTATION_TEXT;
        annotation->text = string_pool_text(&sequences->texts, text);
        annotation->text_bytes += string_pool_length(&sequences->texts, text);
    }
}

bool annotations_read(annotation_list *list, struct perfetto_sequences *sequences,
                      const struct perfetto_sequence *sequence, struct protobuf_reader message)
{
    if (list->count == MAX_ANNOTATIONS)
        return false;
    struct {
        struct protobuf_reader message;
        size_t index;
    } open[MAX_ANNOTATION_DEPTH];
    open[0].message = message;
    open[0].index = list->count;
    ARRAY_PUSH(*list, absent);

    bool is_complete = true;
    for (uint32_t depth = 1; depth > 0;) {
        struct protobuf_reader *current = &open[depth - 1].message;
        struct annotation *annotation = &list->items[open[depth - 1].index];
        struct protobuf_field field;
        if (!protobuf_next(current, &field)) {
            depth--;
        } else if (field.number != FIELD_MEMBER && field.number != FIELD_ELEMENT) {
            read_field(annotation, sequences, sequence, &field);
        } else if (depth == MAX_ANNOTATION_DEPTH || list->count == MAX_ANNOTATIONS) {
            is_complete = false;
        } else {
            annotation->type = field.number == FIELD_MEMBER ? ANNOTATION_OBJECT : ANNOTATION_ARRAY;
            open[depth].message = protobuf_enter(current, &field);
            open[depth].index = list->count;
            ARRAY_PUSH(*list, absent);
            ARRAY_LAST(*list).depth = depth++;
        }
    }
    return is_complete;
}

const struct annotation *annotations_find(const annotation_list *list, const char *name)
{
    for (size_t i = 0; i < list->count; i++) {
        if (list->items[i].depth == 0 && text_equals(list->items[i].name, name))
            return &list->items[i];
    }
    return &absent;
}

/* Of an object or an array, only the opening bracket. */
static void append_value(struct buffer *json, const struct annotation *annotation)
{
    uint64_t integer = annotation->integer;
    int64_t signed_integer = (int64_t)integer;
    bool is_exact = signed_integer >= -MAX_EXACT_INTEGER && signed_integer <= MAX_EXACT_INTEGER;
    switch (annotation->type) {
    case ANNOTATION_BOOL:
        buffer_append_text(json, integer != 0 ? "true" : "false");
        break;
    case ANNOTATION_UNSIGNED:
        buffer_printf(json, integer <= MAX_EXACT_INTEGER ? "%" PRIu64 : "\"%" PRIu64 "\"", integer);
        break;
    case ANNOTATION_SIGNED:
        buffer_printf(json, is_exact ? "%" PRId64 : "\"%" PRId64 "\"", signed_integer);
        break;
    case ANNOTATION_POINTER:
        buffer_printf(json, "\"0x%" PRIx64 "\"", integer);
        break;
    case ANNOTATION_REAL:
        /* Rounding to 15 digits could carry the largest doubles past the range. */
        if (fabs(annotation->real) < 1e308)
            buffer_printf(json, "%.15g", annotation->real);
        else
            buffer_append_text(json, "null");
        break;
    case ANNOTATION_TEXT:
        buffer_append_json_string(json, annotation->text, strlen(annotation->text));
        break;
    case ANNOTATION_OBJECT:
        buffer_append_char(json, '{');
        break;
    case ANNOTATION_ARRAY:
        buffer_append_char(json, '[');
        break;
    case ANNOTATION_NULL:
        buffer_append_text(json, "null");
        break;
    }
}

static bool is_listed(const char *const *names, const char *name)
{
    for (; *names != nullptr; names++) {
        if (text_equals(*names, name))
            return true;
    }
    return false;
}

void annotations_to_json(const annotation_list *list, const char *const *omitted,
                         struct buffer *json)
{
    char closers[MAX_ANNOTATION_DEPTH + 1] = {'}'};
    uint32_t depth = 0;
    buffer_append_char(json, '{');
    bool is_first = true;
    for (size_t i = 0; i < list->count; i++) {
        const struct annotation *annotation = &list->items[i];
        /* What lies within a value that was omitted, or that turned out to be no container. */
        if (annotation->depth > depth)
            continue;
        for (; depth > annotation->depth; depth--, is_first = false)
            buffer_append_char(json, closers[depth]);
        if (depth == 0 && is_listed(omitted, annotation->name))
            continue;

        if (!is_first)
            buffer_append_char(json, ',');
        if (closers[depth] == '}') {
            buffer_append_json_string(json, annotation->name, strlen(annotation->name));
            buffer_append_char(json, ':');
        }
        append_value(json, annotation);
        is_first = annotation->type == ANNOTATION_OBJECT || annotation->type == ANNOTATION_ARRAY;
        if (is_first)
            closers[++depth] = annotation->type == ANNOTATION_OBJECT ? '}' : ']';
    }
    for (; depth > 0; depth--)
        buffer_append_char(json, closers[depth]);
    buffer_append_char(json, '}');
}
