#include "server/cli/query/table.h"

#include "core/base/text.h"
#include "core/query/user_sql/result.h"

constexpr int MAX_CELL_WIDTH = 60;

struct table_column {
    size_t width;
    bool is_numeric;
};

struct table {
    FILE *out;
    bool truncates_cells;
    struct table_column *columns;
    size_t column_count;
    struct buffer cell;
};

/* Puts the value's text in `table->cell`, and returns its number of characters. */
static size_t format_cell(struct table *table, const json_t *value)
{
    struct buffer *cell = &table->cell;
    cell->length = 0;
    if (json_is_integer(value)) {
        buffer_printf(cell, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
    } else if (json_is_real(value)) {
        sql_append_real(cell, json_real_value(value));
    } else {
        SCOPED_FREE char *text =
            text_to_printable(json_is_string(value) ? json_string_value(value) : "NULL");
        buffer_append_text(cell, text);
    }
    size_t width = 0;
    for (size_t i = 0; i < cell->length; i++) {
        if (((unsigned char)cell->bytes[i] & 0xc0) == 0x80)
            continue;
        if (table->truncates_cells && width == MAX_CELL_WIDTH) {
            cell->length = i;
            buffer_append_text(cell, "…");
            return width + 1;
        }
        width++;
    }
    return width;
}

static void measure_row(struct table *table, const json_t *row)
{
    for (size_t i = 0; i < table->column_count; i++) {
        size_t width = format_cell(table, json_array_get(row, i));
        if (width > table->columns[i].width)
            table->columns[i].width = width;
    }
}

static void print_row(struct table *table, const json_t *row)
{
    for (size_t i = 0; i < table->column_count; i++) {
        const struct table_column *column = &table->columns[i];
        int padding = (int)(column->width - format_cell(table, json_array_get(row, i)));
        bool is_last = i + 1 == table->column_count;
        fprintf(table->out, "%*s%s%*s%s", column->is_numeric ? padding : 0, "",
                buffer_text(&table->cell), column->is_numeric || is_last ? 0 : padding, "",
                is_last ? "\n" : "  ");
    }
}

static void print_separator(const struct table *table)
{
    for (size_t i = 0; i < table->column_count; i++) {
        for (size_t dash = 0; dash < table->columns[i].width; dash++)
            fputc('-', table->out);
        fputs(i + 1 < table->column_count ? "  " : "\n", table->out);
    }
}

void query_print_table(FILE *out, const json_t *result, bool truncates_cells)
{
    const json_t *columns = json_object_get(result, "columns");
    const json_t *rows = json_object_get(result, "rows");
    struct table table = {
        .out = out, .truncates_cells = truncates_cells, .column_count = json_array_size(columns)};
    table.columns = xcalloc(table.column_count, sizeof(*table.columns));
    SCOPED_JSON json_t *names = json_array();
    for (size_t i = 0; i < table.column_count; i++) {
        const json_t *column = json_array_get(columns, i);
        const char *type = json_get_text(column, "type");
        table.columns[i].is_numeric =
            type != nullptr && (text_equals(type, "integer") || text_equals(type, "real"));
        json_array_append(names, json_object_get(column, "name"));
    }

    measure_row(&table, names);
    for (size_t i = 0; i < json_array_size(rows); i++)
        measure_row(&table, json_array_get(rows, i));
    print_row(&table, names);
    print_separator(&table);
    for (size_t i = 0; i < json_array_size(rows); i++)
        print_row(&table, json_array_get(rows, i));

    free(table.columns);
    buffer_free(&table.cell);
}
