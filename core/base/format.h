/* Formats numbers for messages and reports. A value that is not finite becomes a dash. */
#pragma once

#include <stdint.h>

/* Returned by value, so `format_count(n).text` is valid until the end of the full expression. */
struct formatted_number {
    char text[48];
};

/* `unit` is appended as it is, such as "%" or " GB/s". */
struct formatted_number format_fixed(double value, int decimals, const char *unit);
/* Three significant digits and at most three decimals; all integer digits are retained. */
struct formatted_number format_significant(double value);
/* An integer without decimals; a fractional mean as by format_significant(). */
struct formatted_number format_count(double count);
/* With one decimal, such as "12.5%". */
struct formatted_number format_percent(double percent);
/* Three significant digits in decimal units, such as "512 B" or "1.05 MB". */
struct formatted_number format_bytes(double size_bytes);

enum duration_style {
    DURATION_SIGNIFICANT, /* "0.42 µs", "4.20 ms", "420 ms" */
    DURATION_TABLE,       /* the same, but "0.420 µs" and "0" */
    DURATION_CHANGE,      /* as DURATION_TABLE, with "+" before a positive value */
    DURATION_COARSE,      /* "42 µs", "4.2 ms", "4.20 s" */
    DURATION_TERMINAL,    /* ASCII: "42.0 us", "4.20 ms", "4.20 s" */
};

struct formatted_number format_duration(double time_us, enum duration_style style);

static inline struct formatted_number format_duration_ns(int64_t time_ns)
{
    return format_duration((double)time_ns / 1000, DURATION_COARSE);
}
