#include "core/base/format.h"

#include "core/base/array.h"

#include <math.h>
#include <stdio.h>

static struct formatted_number format_signed(const char *sign, double value, int decimals,
                                             const char *unit)
{
    struct formatted_number result = {"–"};
    if (isfinite(value))
        snprintf(result.text, sizeof(result.text), "%s%.*f%s", sign, decimals, value, unit);
    return result;
}

/* The decimals that show three significant digits of a `value` of at least 1. */
static int get_decimals(double value)
{
    return fabs(value) >= 99.95 ? 0 : fabs(value) >= 9.995 ? 1 : 2;
}

static int get_table_decimals(double value)
{
    return value == 0 ? 0 : fabs(value) < 0.9995 ? 3 : get_decimals(value);
}

/* Divides `*value` by 1000 while it is at least `threshold`, and returns the unit reached. */
static size_t scale_to_unit(double *value, double threshold, size_t unit_count)
{
    size_t unit = 0;
    for (; fabs(*value) >= threshold && unit + 1 < unit_count; unit++)
        *value /= 1000;
    return unit;
}

struct formatted_number format_fixed(double value, int decimals, const char *unit)
{
    return format_signed("", value, decimals, unit);
}

struct formatted_number format_significant(double value)
{
    return format_fixed(value, get_table_decimals(value), "");
}

struct formatted_number format_count(double count)
{
    return count == floor(count) ? format_fixed(count, 0, "") : format_significant(count);
}

struct formatted_number format_percent(double percent)
{
    return format_fixed(percent, 1, "%");
}

struct formatted_number format_bytes(double size_bytes)
{
    static const char *const units[] = {" B", " kB", " MB", " GB", " TB"};
    if (size_bytes < 1000)
        return format_fixed(size_bytes, 0, units[0]);
    size_t unit = scale_to_unit(&size_bytes, 999.5, COUNT_OF(units));
    return format_fixed(size_bytes, get_decimals(size_bytes), units[unit]);
}

struct formatted_number format_duration(double time_us, enum duration_style style)
{
    static const char *const units[] = {" µs", " ms", " s"};
    bool has_fixed_decimals = style == DURATION_COARSE || style == DURATION_TERMINAL;
    double value = time_us;
    size_t unit = scale_to_unit(&value, has_fixed_decimals ? 1000 : 999.5, COUNT_OF(units));
    if (style == DURATION_COARSE)
        return format_fixed(value, (int)unit, units[unit]);
    if (style == DURATION_TERMINAL)
        return unit > 0 ? format_fixed(value, 2, units[unit]) : format_fixed(value, 1, " us");
    if (style == DURATION_SIGNIFICANT)
        return format_fixed(value, get_decimals(value), units[unit]);
    return format_signed(style == DURATION_CHANGE && value > 0 ? "+" : "", value,
                         get_table_decimals(value), value != 0 ? units[unit] : "");
}
