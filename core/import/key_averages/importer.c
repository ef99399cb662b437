/* The importer for the table that prof.key_averages().table() prints. */
#include "core/import/key_averages/table.h"

#include "core/base/text.h"
#include "core/import/common/importer.h"
#include "core/import/common/occurrences.h"
#include "core/import/common/text_lines.h"
#include "core/import/key_averages/columns.h"

#include <inttypes.h>

constexpr int MAX_TOTALS = 8;
/* The limit on spans sets that on cells. */
constexpr int SPANS_PER_CELL = 50;

enum parser_state {
    BEFORE_TABLE,
    AFTER_TOP_RULER,
    AFTER_TITLES,
    IN_ROWS,
    AFTER_TABLE,
};

struct reader {
    struct text_lines lines; /* first, for text_lines_feed() */
    struct trace *trace;
    struct key_averages *table;
    uint32_t max_cells;

    enum parser_state section;
    struct ruler ruler;
    struct cell_text cells[RULER_MAX_COLUMNS]; /* of the line being read */
    size_t source_column;                      /* NO_ID if there is none */
    struct buffer source;                      /* the last row's source locations, a line each */
    bool is_row_open;                          /* lines of its source locations may follow */

    struct occurrences malformed; /* by line number */
    size_t later_table_count;
};

static bool is_title_line(const char *line)
{
    return strstr(line, "Name") != nullptr && strstr(line, "# of Calls") != nullptr &&
           strstr(line, "CPU") != nullptr;
}

static char *copy_text(const char *text, size_t length)
{
    SCOPED_FREE char *raw = xstrndup(text, length);
    return text_to_valid_utf8(raw);
}

static bool read_titles(struct reader *reader, const char *line)
{
    if (!is_title_line(line) || !ruler_split(&reader->ruler, line, reader->cells))
        return false;
    for (size_t i = 0; i < reader->ruler.count; i++) {
        char *title = copy_text(reader->cells[i].text, reader->cells[i].length);
        ARRAY_PUSH(reader->table->columns, (struct average_column){.title = title});
        if (text_equals(title, "Source Location"))
            reader->source_column = i;
    }
    return true;
}

static void close_row(struct reader *reader)
{
    struct key_averages *table = reader->table;
    if (reader->is_row_open && reader->source_column != NO_ID) {
        char **row = &table->cells.items[table->cells.count - table->columns.count];
        free(row[reader->source_column]);
        row[reader->source_column] = copy_text(buffer_text(&reader->source), reader->source.length);
    }
    reader->is_row_open = false;
}

static void add_row(struct reader *reader)
{
    close_row(reader);
    reader->source.length = 0;
    for (size_t i = 0; i < reader->ruler.count; i++) {
        const struct cell_text *cell = &reader->cells[i];
        ARRAY_PUSH(reader->table->cells, copy_text(cell->text, cell->length));
        if (i == reader->source_column)
            buffer_append(&reader->source, cell->text, cell->length);
    }
    reader->is_row_open = true;
}

/* A row has a value in each column between its name and its texts. */
static bool has_values(const struct reader *reader)
{
    size_t filled = 0;
    for (size_t i = 0; i < reader->ruler.count; i++)
        filled += reader->cells[i].length > 0;
    return 2 * filled > reader->ruler.count;
}

static void read_row(struct reader *reader, char *line)
{
    const char *text = skip_blanks(line);
    bool is_one_cell = strstr(text, "  ") == nullptr && strchr(text, '\t') == nullptr;
    /* Without its line end, a row may have lost digits. */
    if (reader->lines.is_unterminated)
        return;
    if (is_one_cell && reader->is_row_open && reader->source_column != NO_ID) {
        buffer_printf(&reader->source, "\n%s", text);
    } else if (ruler_split(&reader->ruler, line, reader->cells) && has_values(reader)) {
        add_row(reader);
    } else {
        close_row(reader);
        occurrences_add(&reader->malformed, reader->lines.number);
    }
}

/* Such as "Self CPU time total: 60.625ms". */
static void read_total(struct key_averages *table, char *line)
{
    char *colon = strstr(line, "total: ");
    double time_us;
    enum cell_type type;
    if (colon == nullptr || table->totals.count == MAX_TOTALS)
        return;
    colon += strlen("total");
    if (cell_read_number(skip_blanks(colon + 1), &time_us, &type) && type == CELL_TIME)
        ARRAY_PUSH(table->totals,
                   (struct average_total){copy_text(line, (size_t)(colon - line)), time_us});
}

static enum parser_state parse_line(struct reader *reader, char *line)
{
    struct ruler ruler;
    bool is_ruler = ruler_read(line, &ruler);
    switch (reader->section) {
    case BEFORE_TABLE:
    case AFTER_TOP_RULER:
        if (is_ruler) {
            reader->ruler = ruler;
            return AFTER_TOP_RULER;
        }
        return reader->section == AFTER_TOP_RULER && read_titles(reader, line) ? AFTER_TITLES
                                                                               : BEFORE_TABLE;
    case AFTER_TITLES:
    case IN_ROWS:
        if (is_ruler)
            return reader->section == AFTER_TITLES ? IN_ROWS : AFTER_TABLE;
        read_row(reader, line);
        return IN_ROWS;
    default:
        reader->later_table_count += is_title_line(line);
        if (reader->later_table_count == 0)
            read_total(reader->table, skip_blanks(line));
        return AFTER_TABLE;
    }
}

static int read_line(void *state, char *line, struct error *err)
{
    struct reader *reader = state;
    printed_line_clean(line);
    if (line[0] != '\0')
        reader->section = parse_line(reader, line);
    if (reader->table->cells.count <= reader->max_cells)
        return 0;
    return error_set(err, ERROR_BAD_INPUT,
                     "the table exceeds the limit of %" PRIu32 " cells at byte %" PRId64,
                     reader->max_cells, reader->lines.offset);
}

/* `state` is the parser state. */
static int find_titles(void *state, char *line, struct error *err)
{
    enum parser_state *section = state;
    struct ruler ruler;
    printed_line_clean(line);
    if (*section == AFTER_TOP_RULER && is_title_line(line)) {
        *section = AFTER_TITLES;
        return error_set(err, ERROR_CANCELLED, "seen enough");
    }
    if (line[0] != '\0')
        *section = ruler_read(line, &ruler) ? AFTER_TOP_RULER : BEFORE_TABLE;
    return 0;
}

static bool averages_sniff(const char *head, size_t length)
{
    static const char title[] = "Calls";
    enum parser_state section = BEFORE_TABLE;
    if (memmem(head, length, title, strlen(title)) != nullptr)
        text_lines_visit_head(head, length, find_titles, &section);
    return section == AFTER_TITLES;
}

static void *averages_open(struct trace *trace, const struct import_options *options)
{
    struct reader *reader = xcalloc(1, sizeof(*reader));
    reader->trace = trace;
    reader->table = xcalloc(1, sizeof(*reader->table));
    reader->max_cells = options->max_spans / SPANS_PER_CELL;
    reader->source_column = NO_ID;
    reader->lines = (struct text_lines){
        .visit = read_line, .state = reader, .max_line_bytes = options->max_event_bytes};
    trace->companion_type = &key_averages_companion;
    trace->companion = reader->table;
    return reader;
}

static bool is_shortened(const char *cell)
{
    int depth = 0;
    for (const char *c = cell; cell[0] == '[' && *c != '\0'; c++)
        depth += (*c == '[') - (*c == ']');
    return depth > 0 || text_starts_with(cell, "...") || text_ends_with(cell, "...") ||
           strstr(cell, "\n...") != nullptr;
}

static void report_diagnostics(const struct reader *reader)
{
    struct trace *trace = reader->trace;
    size_t shortened_count = 0;
    for (size_t i = 0; i < reader->table->cells.count; i++)
        shortened_count += is_shortened(reader->table->cells.items[i]);
    REPORT_COUNT(trace_note, trace, shortened_count,
                 "The profiler shortened the text of %zu cell%s. table() prints more with "
                 "max_name_column_width, max_shapes_column_width and max_src_column_width.");
    REPORT_COUNT(trace_warn, trace, reader->malformed.count,
                 "Skipped %zu line%s that did not fit the table's columns, the first at line "
                 "%" PRId64 ".",
                 reader->malformed.first_offset);
    trace->info.is_truncated |= reader->section != AFTER_TABLE;
    if (reader->section != AFTER_TABLE)
        trace_warn(trace, "The table is truncated at line %" PRId64 "; rows may be missing.",
                   reader->lines.number);
    REPORT_COUNT(trace_warn, trace, reader->later_table_count,
                 "Omitted %zu more table%s after the first. Save each to a file of its own.");
}

static int averages_finish(void *state, struct error *err)
{
    struct reader *reader = state;
    if (text_lines_finish(&reader->lines, err) != 0)
        return -1;
    close_row(reader);
    if (reader->table->cells.count == 0)
        return error_set(
            err, ERROR_BAD_INPUT,
            "the table of averages has no row that fits its columns up to byte %" PRId64,
            reader->trace->info.text_bytes);
    key_averages_find_types(reader->table, reader->trace);
    report_diagnostics(reader);
    return 0;
}

static void averages_close(void *state)
{
    SCOPED_FREE struct reader *reader = state;
    text_lines_free(&reader->lines);
    buffer_free(&reader->source);
}

const struct importer key_averages_importer = {
    .name = "key_averages",
    .sniff = averages_sniff,
    .open = averages_open,
    .feed = text_lines_feed,
    .finish = averages_finish,
    .close = averages_close,
};
