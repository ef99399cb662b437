#include "core/base/json.h"

#include "core/base/array.h"
#include "core/base/text.h"

#include <math.h>

json_t *json_text(const char *text)
{
    if (text == nullptr)
        return json_null();
    json_t *value = json_string(text);
    if (value == nullptr) {
        SCOPED_FREE char *valid = text_to_valid_utf8(text);
        value = json_string(valid);
    }
    return value;
}

json_t *json_measure(double value)
{
    return isfinite(value) ? json_real(value) : json_null();
}

json_t *json_microseconds(int64_t time_ns)
{
    return json_real((double)time_ns / 1000.0);
}

json_t *json_id(uint32_t id)
{
    return id == NO_ID ? json_null() : json_integer(id);
}

int64_t json_get_int(const json_t *object, const char *key, int64_t fallback)
{
    const json_t *member = json_object_get(object, key);
    if (json_is_integer(member))
        return json_integer_value(member);
    int64_t value;
    if (json_is_string(member) && text_to_int64(json_string_value(member), &value))
        return value;
    return fallback;
}

double json_get_number(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    return json_is_number(value) ? json_number_value(value) : NAN;
}

const char *json_get_text(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}
