#include "core/import/execution_trace/operands.h"

#include "core/base/array.h"
#include "core/base/text.h"
#include "core/codec/json_copy.h"

#define TENSOR_PREFIX "Tensor("
#define LIST_PREFIX "GenericList["

enum operand_kind {
    OPERAND_OTHER,
    OPERAND_TENSOR,
    OPERAND_TENSOR_LIST,
    OPERAND_SCALAR,
    OPERAND_SCALAR_LIST,
};

static bool starts_with_scalar(const char *type)
{
    static const char *const scalars[] = {"Int", "SymInt", "Double", "Bool"};
    size_t length = strcspn(type, ",]");
    for (size_t i = 0; i < COUNT_OF(scalars); i++) {
        if (length == strlen(scalars[i]) && text_starts_with(type, scalars[i]))
            return true;
    }
    return false;
}

static enum operand_kind classify_operand(const char *type)
{
    /* An undefined tensor is "Tensor(nullptr (uninitialized))". */
    if (text_starts_with(type, TENSOR_PREFIX) && text_ends_with(type, ")"))
        return strstr(type, "nullptr") == nullptr ? OPERAND_TENSOR : OPERAND_OTHER;
    if (!text_starts_with(type, LIST_PREFIX))
        return starts_with_scalar(type) ? OPERAND_SCALAR : OPERAND_OTHER;
    const char *items = type + strlen(LIST_PREFIX);
    if (text_starts_with(items, TENSOR_PREFIX) && strstr(items, "None") == nullptr)
        return OPERAND_TENSOR_LIST;
    return items[0] == ']' || starts_with_scalar(items) ? OPERAND_SCALAR_LIST : OPERAND_OTHER;
}

static void write_type(struct buffer *type, enum operand_kind kind, struct buffer *out)
{
    static const char *const type_names[] = {
        [OPERAND_OTHER] = "\"\"",
        [OPERAND_TENSOR_LIST] = "\"TensorList\"",
        [OPERAND_SCALAR] = "\"Scalar\"",
        [OPERAND_SCALAR_LIST] = "\"ScalarList\"",
    };
    size_t prefix_length = strlen(TENSOR_PREFIX);
    if (kind == OPERAND_TENSOR)
        buffer_append_json_string(out, type->bytes + prefix_length,
                                  type->length - prefix_length - 1);
    else
        buffer_append_text(out, type_names[kind]);
}

static void write_extents(struct json_items *extents, enum operand_kind kind, struct buffer *out)
{
    size_t start = out->length;
    extents->within_item.unquotes_numbers = true;
    if ((kind != OPERAND_TENSOR && kind != OPERAND_TENSOR_LIST) ||
        extents->item.type != JSON_TOKEN_ARRAY ||
        !json_copy_value(&extents->within_item, &extents->item, out)) {
        out->length = start;
        buffer_append_text(out, "[]");
    }
}

/* As Python prints it. The file has six decimals, so 0.500000 is 0.5. */
static void append_scalar(struct json_cursor *cursor, const struct json_token *token,
                          struct buffer *out)
{
    if (token->type == JSON_TOKEN_LITERAL && !json_token_is(token, "null"))
        buffer_append_text(out, json_token_is(token, "true") ? "True" : "False");
    if (token->type != JSON_TOKEN_NUMBER && token->type != JSON_TOKEN_STRING)
        return;
    size_t start = out->length;
    json_copy_text(cursor, token, out);
    const char *text = buffer_text(out) + start;
    if (strchr(text, '.') != nullptr && strpbrk(text, "eE") == nullptr) {
        while (out->bytes[out->length - 1] == '0')
            out->length--;
    }
}

static void write_value(struct json_items *values, enum operand_kind kind, struct buffer *text,
                        struct buffer *out)
{
    text->length = 0;
    if (kind == OPERAND_SCALAR)
        append_scalar(&values->cursor, &values->item, text);
    if (kind == OPERAND_SCALAR_LIST && values->item.type == JSON_TOKEN_ARRAY) {
        buffer_append_char(text, '[');
        struct json_items scalars = json_items_open(&values->cursor, &values->item);
        for (size_t i = 0; json_items_next(&scalars); i++) {
            buffer_append_text(text, i > 0 ? ", " : "");
            append_scalar(&scalars.cursor, &scalars.item, text);
        }
        buffer_append_char(text, ']');
    }
    buffer_append_json_string(out, buffer_text(text), text->length);
}

static void write_operand(struct operand_writer *writer, struct json_items *items)
{
    struct buffer *lists = writer->lists;
    for (int list = 0; list < OPERAND_LIST_COUNT; list++) {
        if (lists[list].length > 0)
            buffer_append_char(&lists[list], ',');
        if (list != OPERAND_TYPES)
            json_items_next(&items[list]);
    }
    writer->type.length = 0;
    if (items[OPERAND_TYPES].item.type == JSON_TOKEN_STRING)
        json_copy_text(&items[OPERAND_TYPES].cursor, &items[OPERAND_TYPES].item, &writer->type);
    enum operand_kind kind = classify_operand(buffer_text(&writer->type));
    write_type(&writer->type, kind, &lists[OPERAND_TYPES]);
    write_extents(&items[OPERAND_SHAPES], kind, &lists[OPERAND_SHAPES]);
    write_extents(&items[OPERAND_STRIDES], kind, &lists[OPERAND_STRIDES]);
    write_value(&items[OPERAND_VALUES], kind, &writer->value, &lists[OPERAND_VALUES]);
}

void operands_write(struct operand_writer *writer, const struct json_cursor *cursor,
                    const struct json_token lists[OPERAND_LIST_COUNT], bool are_outputs,
                    struct buffer *out)
{
    static const char *const keys[2][OPERAND_LIST_COUNT] = {
        {"Input Dims", "Input type", "Input Strides", "Concrete Inputs"},
        {"Output Dims", "Output type", "Output Strides", "Concrete Outputs"},
    };
    struct json_items items[OPERAND_LIST_COUNT];
    for (int list = 0; list < OPERAND_LIST_COUNT; list++) {
        items[list] = json_items_open(cursor, &lists[list]);
        writer->lists[list].length = 0;
    }
    while (json_items_next(&items[OPERAND_TYPES]))
        write_operand(writer, items);

    out->length = 0;
    buffer_append_char(out, '{');
    for (int list = 0; list < OPERAND_LIST_COUNT; list++) {
        if (lists[list].type == JSON_TOKEN_ARRAY && writer->lists[list].length > 0)
            buffer_printf(out, "%s\"%s\":[%s]", out->length > 1 ? "," : "", keys[are_outputs][list],
                          buffer_text(&writer->lists[list]));
    }
    buffer_append_char(out, '}');
}

void operand_writer_free(struct operand_writer *writer)
{
    for (int list = 0; list < OPERAND_LIST_COUNT; list++)
        buffer_free(&writer->lists[list]);
    buffer_free(&writer->type);
    buffer_free(&writer->value);
}
