#include "core/codec/json_number.h"

#include <stdckdint.h>

/* An exponent counts up to this, which is beyond the length of any text. */
constexpr int64_t MAX_EXPONENT = INT64_C(1) << 40;

static size_t skip_digits(const char *text, size_t at, size_t available)
{
    while (at < available && is_digit(text[at]))
        at++;
    return at;
}

size_t json_measure_number(const char *text, size_t available)
{
    size_t at = available > 0 && text[0] == '-';
    if (at == available || !is_digit(text[at]))
        return 0;
    at = text[at] == '0' ? at + 1 : skip_digits(text, at, available);
    if (at + 1 < available && text[at] == '.' && is_digit(text[at + 1]))
        at = skip_digits(text, at + 1, available);
    if (at + 1 < available && (text[at] == 'e' || text[at] == 'E')) {
        size_t first_digit = at + 1 + (text[at + 1] == '+' || text[at + 1] == '-');
        size_t end = skip_digits(text, first_digit, available);
        if (end > first_digit)
            at = end;
    }
    return at;
}

/* `text` is what follows the "e". */
static int64_t read_exponent(const char *text, size_t length)
{
    int64_t exponent = 0;
    for (size_t at = 0; at < length && exponent < MAX_EXPONENT; at++) {
        if (is_digit(text[at]))
            exponent = exponent * 10 + (text[at] - '0');
    }
    return text[0] == '-' ? -exponent : exponent;
}

static bool append_digit(int64_t *magnitude, int digit)
{
    return !ckd_mul(magnitude, *magnitude, 10) && !ckd_add(magnitude, *magnitude, digit);
}

bool json_number_to_int64(const char *text, size_t length, int decimals, int64_t *value)
{
    if (length == 0 || json_measure_number(text, length) != length)
        return false;
    bool is_negative = text[0] == '-';
    size_t point = skip_digits(text, is_negative, length);
    size_t end =
        point < length && text[point] == '.' ? skip_digits(text, point + 1, length) : point;

    /* How many more digits belong before the result's decimal point. */
    int64_t remaining_digits = (int64_t)(point - is_negative) + decimals;
    if (end < length)
        remaining_digits += read_exponent(text + end + 1, length - end - 1);

    int64_t magnitude = 0;
    for (size_t at = is_negative; at < end && remaining_digits >= 0; at++) {
        if (at == point)
            continue;
        int digit = text[at] - '0';
        bool fits = remaining_digits > 0 ? append_digit(&magnitude, digit)
                                         : !ckd_add(&magnitude, magnitude, digit >= 5);
        if (!fits)
            return false;
        remaining_digits--;
    }
    for (; remaining_digits > 0 && magnitude != 0; remaining_digits--) {
        if (!append_digit(&magnitude, 0))
            return false;
    }
    *value = is_negative ? -magnitude : magnitude;
    return true;
}
