/* The parsed key_averages() table. Cells are the printed text, and are converted to numbers by
 * their units when stored. */
#pragma once

#include "core/trace/companion_type.h"
#include "core/trace/trace.h"

enum cell_type {
    CELL_TEXT,
    CELL_TIME,
    CELL_BYTES,
    CELL_PERCENT,
    CELL_FLOPS,
    CELL_COUNT,
    CELL_NUMBER,
};

constexpr size_t CELL_TYPE_COUNT = CELL_NUMBER + 1;

struct average_column {
    char *title;
    enum cell_type type;
    double scale; /* of cells without a unit */
};

struct average_total {
    char *label;
    double time_us;
};

struct key_averages {
    ARRAY(struct average_column) columns;
    ARRAY(char *) cells; /* row after row; valid UTF-8 */
    ARRAY(struct average_total) totals;
};

/* Reads "8.326ms", "128.00 KB", "13.73%" or "6". False if the text is none of those. */
bool cell_read_number(const char *text, double *value, enum cell_type *type);
/* Infers each column's type after all rows are read. Warns of cells of another type. */
void key_averages_find_types(struct key_averages *table, struct trace *trace);
/* NAN if `cell` does not have the type of `column`. */
double cell_parse_value(const struct average_column *column, const char *cell);

extern const struct companion_type key_averages_companion;
