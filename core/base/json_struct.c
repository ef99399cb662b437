#include "core/base/json_struct.h"

#include "core/base/text.h"

#include <math.h>

/* Any ARRAY, with `items` as bytes. It is copied with memcpy(), since its real type differs. */
typedef ARRAY(char) untyped_array;

static untyped_array load_array(const void *array)
{
    untyped_array copy;
    memcpy(&copy, array, sizeof(copy));
    return copy;
}

static size_t get_item_bytes(const struct json_layout *layout)
{
    return layout != nullptr ? layout->struct_bytes : sizeof(char *);
}

static struct json_field get_item_field(const struct json_layout *layout)
{
    return (struct json_field){.type = layout != nullptr ? FIELD_OBJECT : FIELD_TEXT,
                               .layout = layout};
}

static bool is_zeroed(const char *bytes, size_t length)
{
    return bytes[0] == 0 && memcmp(bytes, bytes + 1, length - 1) == 0;
}

static json_t *write_value(const struct json_field *field, const void *member)
{
    switch (field->type) {
    case FIELD_NUMBER:
        return json_measure(*(const double *)member);
    case FIELD_INT:
    case FIELD_OPTIONAL_INT:
        int64_t integer = *(const int64_t *)member;
        return field->type == FIELD_INT || integer >= 0 ? json_integer(integer) : json_null();
    case FIELD_BOOL:
        return json_boolean(*(const bool *)member);
    case FIELD_OPTIONAL_BOOL:
        const struct optional_bool *flag = member;
        return flag->is_known ? json_boolean(flag->value) : json_null();
    case FIELD_TEXT:
        return json_text(*(char *const *)member);
    case FIELD_ENUM:
        return json_string(field->names[*(const uint8_t *)member]);
    case FIELD_OBJECT:
        return json_from_struct(field->layout, member);
    case FIELD_ARRAY:
        return json_from_structs(field->layout, member);
    }
    unreachable();
}

json_t *json_from_struct(const struct json_layout *layout, const void *source)
{
    json_t *object = json_object();
    for (size_t i = 0; i < layout->field_count; i++) {
        const struct json_field *field = &layout->fields[i];
        const char *member = (const char *)source + field->offset;
        if (field->key == nullptr)
            json_object_update_new(object, write_value(field, member));
        else if (!field->is_omitted_if_zero || !is_zeroed(member, get_item_bytes(field->layout)))
            json_object_set_new(object, field->key, write_value(field, member));
    }
    return object;
}

json_t *json_from_structs(const struct json_layout *layout, const void *array)
{
    untyped_array source = load_array(array);
    struct json_field item = get_item_field(layout);
    json_t *items = json_array();
    for (size_t i = 0; i < source.count; i++)
        json_array_append_new(items, write_value(&item, source.items + i * get_item_bytes(layout)));
    return items;
}

static bool read_enum(const char *const *names, const char *name, uint8_t *value)
{
    for (uint8_t i = 0; name != nullptr && names[i] != nullptr; i++) {
        if (text_equals(names[i], name)) {
            *value = i;
            return true;
        }
    }
    return name == nullptr;
}

static bool read_value(const struct json_field *field, const json_t *value, void *member)
{
    switch (field->type) {
    case FIELD_NUMBER:
        *(double *)member = json_is_number(value) ? json_number_value(value) : NAN;
        break;
    case FIELD_INT:
        *(int64_t *)member = json_integer_value(value);
        break;
    case FIELD_OPTIONAL_INT:
        *(int64_t *)member = json_is_integer(value) ? json_integer_value(value) : -1;
        break;
    case FIELD_BOOL:
        *(bool *)member = json_is_true(value);
        break;
    case FIELD_OPTIONAL_BOOL:
        *(struct optional_bool *)member =
            (struct optional_bool){json_is_true(value), json_is_boolean(value)};
        break;
    case FIELD_TEXT:
        *(char **)member = json_is_string(value) ? xstrdup(json_string_value(value)) : nullptr;
        break;
    case FIELD_ENUM:
        return read_enum(field->names, json_string_value(value), member);
    case FIELD_OBJECT:
        return json_to_struct(field->layout, value, member);
    case FIELD_ARRAY:
        return json_to_structs(field->layout, value, member);
    }
    return true;
}

bool json_to_struct(const struct json_layout *layout, const json_t *object, void *target)
{
    bool is_valid = true;
    for (size_t i = 0; i < layout->field_count; i++) {
        const struct json_field *field = &layout->fields[i];
        const json_t *value = field->key != nullptr ? json_object_get(object, field->key) : object;
        if (value != nullptr || !field->is_omitted_if_zero)
            is_valid &= read_value(field, value, (char *)target + field->offset);
    }
    return is_valid;
}

bool json_to_structs(const struct json_layout *layout, const json_t *items, void *array)
{
    size_t count = json_array_size(items);
    size_t item_bytes = get_item_bytes(layout);
    untyped_array target = {count > 0 ? xcalloc(count, item_bytes) : nullptr, count, count};
    memcpy(array, &target, sizeof(target));
    struct json_field item = get_item_field(layout);
    bool is_valid = true;
    for (size_t i = 0; i < count; i++)
        is_valid &= read_value(&item, json_array_get(items, i), target.items + i * item_bytes);
    return is_valid;
}

static void free_value(const struct json_field *field, void *member)
{
    if (field->type == FIELD_TEXT)
        free(TAKE_POINTER(*(char **)member));
    else if (field->type == FIELD_OBJECT)
        json_struct_free(field->layout, member);
    else if (field->type == FIELD_ARRAY)
        json_structs_free(field->layout, member);
}

void json_struct_free(const struct json_layout *layout, void *target)
{
    for (size_t i = 0; i < layout->field_count; i++)
        free_value(&layout->fields[i], (char *)target + layout->fields[i].offset);
}

void json_structs_free(const struct json_layout *layout, void *array)
{
    untyped_array target = load_array(array);
    struct json_field item = get_item_field(layout);
    for (size_t i = 0; i < target.count; i++)
        free_value(&item, target.items + i * get_item_bytes(layout));
    free(target.items);
    memset(array, 0, sizeof(target));
}
