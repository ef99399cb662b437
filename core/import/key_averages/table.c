#include "core/import/key_averages/table.h"

#include "core/base/text.h"
#include "core/codec/json_number.h"
#include "core/import/common/occurrences.h"

#include <math.h>
#include <strings.h>

/* The profiler's KB, or Kb in older releases, is 1024 bytes. */
static const struct {
    const char *name;
    enum cell_type type;
    double scale;
} units[] = {
    {"", CELL_NUMBER, 1},       {"%", CELL_PERCENT, 1},      {"ns", CELL_TIME, 1e-3},
    {"us", CELL_TIME, 1},       {"\xc2\xb5s", CELL_TIME, 1}, {"ms", CELL_TIME, 1e3},
    {"s", CELL_TIME, 1e6},      {"b", CELL_BYTES, 1},        {"kb", CELL_BYTES, 0x1p10},
    {"mb", CELL_BYTES, 0x1p20}, {"gb", CELL_BYTES, 0x1p30},  {"tb", CELL_BYTES, 0x1p40},
};

bool cell_read_number(const char *text, double *value, enum cell_type *type)
{
    size_t length = json_measure_number(text, strlen(text));
    SCOPED_FREE char *digits = xstrndup(text, length);
    bool is_number = length > 0 && text_to_double(digits, value);
    const char *unit = text + length + (text[length] == ' ');
    for (size_t i = 0; is_number && i < COUNT_OF(units); i++) {
        if (strcasecmp(unit, units[i].name) == 0) {
            *value *= units[i].scale;
            *type = units[i].type;
            return isfinite(*value);
        }
    }
    return false;
}

static bool is_absent(const char *cell)
{
    return cell[0] == '\0' || text_equals(cell, "--") || strcasecmp(cell, "nan") == 0 ||
           strcasecmp(cell, "nan%") == 0;
}

/* "Total MFLOPs" keeps its unit in its title. */
static void read_flops_title(struct average_column *column)
{
    static const char prefixes[] = "KMGTP";
    const char *unit = strstr(column->title, "FLOP");
    if (unit == nullptr)
        return;
    column->type = CELL_FLOPS;
    const char *prefix = unit > column->title ? strchr(prefixes, unit[-1]) : nullptr;
    if (prefix != nullptr)
        column->scale = pow(1000, (double)(prefix - prefixes + 1));
}

/* The type that most of the column's cells have. */
static void find_type(struct key_averages *table, size_t index)
{
    struct average_column *column = &table->columns.items[index];
    size_t votes[CELL_TYPE_COUNT] = {};
    for (size_t i = index; i < table->cells.count; i += table->columns.count) {
        double value;
        enum cell_type type;
        if (!is_absent(table->cells.items[i]))
            votes[cell_read_number(table->cells.items[i], &value, &type) ? type : CELL_TEXT]++;
    }
    column->scale = 1;
    column->type = CELL_NUMBER;
    for (enum cell_type type = 0; type < CELL_TYPE_COUNT; type++) {
        if (votes[type] > votes[column->type])
            column->type = type;
    }
    if (text_ends_with(column->title, "Name") || text_equals(column->title, "Input Shapes") ||
        text_equals(column->title, "Source Location"))
        column->type = CELL_TEXT;
    else if (column->type == CELL_NUMBER && column->title[0] == '#')
        column->type = CELL_COUNT;
    else if (column->type == CELL_NUMBER)
        read_flops_title(column);
}

double cell_parse_value(const struct average_column *column, const char *cell)
{
    double value;
    enum cell_type type;
    bool has_unit = column->type < CELL_FLOPS;
    if (!cell_read_number(cell, &value, &type) || type != (has_unit ? column->type : CELL_NUMBER))
        return NAN;
    return column->type == CELL_BYTES ? round(value) : value * column->scale;
}

static size_t count_invalid_cells(const struct key_averages *table, size_t index)
{
    const struct average_column *column = &table->columns.items[index];
    size_t count = 0;
    for (size_t i = index; i < table->cells.count; i += table->columns.count) {
        const char *cell = table->cells.items[i];
        count +=
            column->type != CELL_TEXT && !is_absent(cell) && isnan(cell_parse_value(column, cell));
    }
    return count;
}

void key_averages_find_types(struct key_averages *table, struct trace *trace)
{
    size_t invalid_count = 0;
    for (size_t i = 0; i < table->columns.count; i++) {
        find_type(table, i);
        invalid_count += count_invalid_cells(table, i);
    }
    REPORT_COUNT(trace_warn, trace, invalid_count,
                 "Could not read the number in %zu cell%s; such cells are left empty.");
}

static void free_table(void *companion)
{
    SCOPED_FREE struct key_averages *table = companion;
    for (size_t i = 0; i < table->columns.count; i++)
        free(table->columns.items[i].title);
    for (size_t i = 0; i < table->cells.count; i++)
        free(table->cells.items[i]);
    for (size_t i = 0; i < table->totals.count; i++)
        free(table->totals.items[i].label);
    ARRAY_FREE(table->columns);
    ARRAY_FREE(table->cells);
    ARRAY_FREE(table->totals);
}

const struct companion_type key_averages_companion = {"key_averages", free_table};
