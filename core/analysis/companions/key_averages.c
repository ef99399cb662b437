#include "core/import/key_averages/table.h"

#include "core/analysis/companions/companion.h"
#include "core/base/buffer.h"
#include "core/base/text.h"
#include "core/db/writer.h"
#include "schema/companion/tables.h"

#include <ctype.h>
#include <math.h>

constexpr int MAX_KEY_BYTES = 40;

static const struct {
    const char *name;
    const char *key_suffix;
} types[] = {
    [CELL_TEXT] = {"text", ""},         [CELL_TIME] = {"time", "_us"},
    [CELL_BYTES] = {"bytes", "_bytes"}, [CELL_PERCENT] = {"percent", "_percent"},
    [CELL_FLOPS] = {"flops", ""},       [CELL_COUNT] = {"count", ""},
    [CELL_NUMBER] = {"number", ""},
};

/* "Self CPU" of times as self_cpu_us, "# of Calls" as calls. */
static void make_key(const struct average_column *column, struct buffer *key)
{
    const char *title = column->type == CELL_FLOPS ? "total flops" : column->title;
    if (text_starts_with(title, "# of "))
        title += strlen("# of ");
    key->length = 0;
    for (size_t i = 0; title[i] != '\0' && key->length < MAX_KEY_BYTES; i++) {
        if (!isascii(title[i]) || !isalnum((unsigned char)title[i]))
            continue;
        if (key->length > 0 && !isalnum((unsigned char)title[i - 1]))
            buffer_append_char(key, '_');
        buffer_append_char(key, (char)tolower((unsigned char)title[i]));
    }
    buffer_append_text(key, types[column->type].key_suffix);
}

static void write_columns(const struct key_averages *table, struct db_writer *writer)
{
    SCOPED(string_pool_free) struct string_pool used_keys = {};
    string_pool_intern_text(&used_keys, "id");
    string_pool_intern_text(&used_keys, "");
    SCOPED(buffer_free) struct buffer key = {};
    for (uint32_t i = 0; i < table->columns.count; i++) {
        const struct average_column *column = &table->columns.items[i];
        make_key(column, &key);
        /* A query would take a key that ends in _ns for nanoseconds. */
        if (text_ends_with(buffer_text(&key), "_ns") ||
            string_pool_find(&used_keys, key.bytes, key.length) != NO_ID)
            buffer_printf(&key, "__%u", i);
        string_pool_intern(&used_keys, key.bytes, key.length);
        DB_INSERT(writer, companion_average_columns, .id = i, .key = buffer_text(&key),
                  .title = column->title, .type = types[column->type].name);
    }
}

static void append_cell(struct buffer *row, const struct average_column *column, const char *cell)
{
    double value = column->type != CELL_TEXT ? cell_parse_value(column, cell) : NAN;
    if (column->type == CELL_TEXT && cell[0] != '\0')
        buffer_append_json_string(row, cell, strlen(cell));
    else if (isfinite(value))
        buffer_printf(row, "%.15g", value);
    else
        buffer_append_text(row, "null");
}

static void write_rows(const struct key_averages *table, struct db_writer *writer)
{
    SCOPED(buffer_free) struct buffer row = {};
    size_t width = table->columns.count;
    for (size_t id = 0, first = 0; first < table->cells.count; id++, first += width) {
        row.length = 0;
        for (size_t i = 0; i < width; i++) {
            buffer_append_char(&row, i == 0 ? '[' : ',');
            append_cell(&row, &table->columns.items[i], table->cells.items[first + i]);
        }
        buffer_append_char(&row, ']');
        DB_INSERT(writer, companion_average_rows, .id = (int64_t)id, .cells = buffer_text(&row));
    }
}

static void write_table(const void *companion, struct db_writer *writer)
{
    const struct key_averages *table = companion;
    write_columns(table, writer);
    write_rows(table, writer);
    for (size_t i = 0; i < table->totals.count; i++)
        DB_INSERT(writer, companion_average_totals, .label = table->totals.items[i].label,
                  .time_us = table->totals.items[i].time_us);
}

const struct companion_handler key_averages_handler = {
    .type = &key_averages_companion,
    .write = write_table,
};
