#include "core/query/user_sql/result.h"

#include "core/base/csv_field.h"
#include "core/base/text.h"
#include "core/query/user_sql/sandbox.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>

constexpr int64_t LARGEST_EXACT_INTEGER = (INT64_C(1) << DBL_MANT_DIG) - 1;
static const char REPLACEMENT_CHARACTER[] = "\xef\xbf\xbd";

struct writer {
    sqlite3_stmt *statement;
    bool is_json;
    struct buffer *out;
    struct buffer *scratch;
    int column_count;
    unsigned *types; /* for each column, a bit for each of SQLite's types that occurred in it */
};

void sql_append_real(struct buffer *out, double value)
{
    char text[32];
    for (int digits = DBL_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
        snprintf(text, sizeof(text), "%.*g", digits, value);
        if (strtod(text, nullptr) == value)
            break;
    }
    buffer_append_text(out, text);
    if (strpbrk(text, ".e") == nullptr)
        buffer_append_text(out, ".0");
}

static void write_text(struct writer *writer, const char *bytes, size_t length)
{
    struct buffer *valid = writer->scratch;
    valid->length = 0;
    for (size_t offset = 0; offset < length;) {
        size_t size =
            bytes[offset] == '\0' ? 0 : utf8_get_character_length(bytes + offset, length - offset);
        if (size > 0)
            buffer_append(valid, bytes + offset, size);
        else
            buffer_append_text(valid, REPLACEMENT_CHARACTER);
        offset += size > 0 ? size : 1;
    }
    const char *text = buffer_text(valid);
    if (writer->is_json)
        buffer_append_json_string(writer->out, text, valid->length);
    else
        csv_append_text(writer->out, text);
}

static int write_bytes(struct writer *writer, int column, int type, struct error *err)
{
    const void *bytes = sqlite3_column_blob(writer->statement, column);
    sqlite3 *db = sqlite3_db_handle(writer->statement);
    if (bytes == nullptr && sqlite3_errcode(db) == SQLITE_NOMEM)
        return sandbox_fail(db, err);
    size_t length = bytes != nullptr ? (size_t)sqlite3_column_bytes(writer->statement, column) : 0;
    if (type == SQLITE_TEXT) {
        write_text(writer, bytes, length);
        return 0;
    }
    const char *quote = writer->is_json ? "\"" : "";
    static const char digits[] = "0123456789abcdef";
    buffer_printf(writer->out, "%sx'", quote);
    for (const uint8_t *byte = bytes; length > 0; byte++, length--) {
        buffer_append_char(writer->out, digits[*byte >> 4]);
        buffer_append_char(writer->out, digits[*byte & 15]);
    }
    buffer_printf(writer->out, "'%s", quote);
    return 0;
}

static int write_value(struct writer *writer, int column, struct error *err)
{
    const char *quote = writer->is_json ? "\"" : "";
    int type = sqlite3_column_type(writer->statement, column);
    if (type == SQLITE_NULL) {
        /* Readers of CSV skip an empty line. */
        const char *empty_field = writer->column_count == 1 ? "\"\"" : "";
        buffer_append_text(writer->out, writer->is_json ? "null" : empty_field);
        return 0;
    }
    writer->types[column] |= 1U << type;
    if (type == SQLITE_INTEGER) {
        int64_t value = sqlite3_column_int64(writer->statement, column);
        if (value >= -LARGEST_EXACT_INTEGER && value <= LARGEST_EXACT_INTEGER)
            quote = "";
        buffer_printf(writer->out, "%s%" PRId64 "%s", quote, value, quote);
    } else if (type == SQLITE_FLOAT) {
        double value = sqlite3_column_double(writer->statement, column);
        if (isfinite(value))
            sql_append_real(writer->out, value);
        else
            buffer_printf(writer->out, "%s%sInfinity%s", quote, value < 0 ? "-" : "", quote);
    } else {
        return write_bytes(writer, column, type, err);
    }
    return 0;
}

/* Stops once the result is too large; the caller then discards the row. */
static int write_row(struct writer *writer, bool is_first, struct error *err)
{
    struct buffer *out = writer->out;
    if (writer->is_json)
        buffer_append_text(out, is_first ? "[" : ",[");
    size_t start = out->length;
    for (int i = 0; i < writer->column_count && out->length <= SQL_MAX_RESULT_BYTES; i++) {
        if (i > 0)
            buffer_append_char(out, ',');
        if (write_value(writer, i, err) != 0)
            return -1;
    }
    if (out->length == start)
        buffer_append_text(out, "\"\"");
    buffer_append_char(out, writer->is_json ? ']' : '\n');
    return 0;
}

static void write_name(struct writer *writer, int column)
{
    const char *name = sqlite3_column_name(writer->statement, column);
    write_text(writer, name, name != nullptr ? strlen(name) : 0);
}

static void write_header(struct writer *writer)
{
    if (writer->is_json) {
        buffer_append_text(writer->out, "{\"rows\":[");
        return;
    }
    for (int i = 0; i < writer->column_count; i++) {
        write_name(writer, i);
        buffer_append_char(writer->out, i + 1 < writer->column_count ? ',' : '\n');
    }
}

static const char *get_type_json(unsigned types)
{
    switch (types) {
    case 0:
        return "null";
    case 1U << SQLITE_INTEGER:
        return "\"integer\"";
    case 1U << SQLITE_FLOAT:
    case 1U << SQLITE_FLOAT | 1U << SQLITE_INTEGER:
        return "\"real\"";
    case 1U << SQLITE_TEXT:
        return "\"text\"";
    case 1U << SQLITE_BLOB:
        return "\"blob\"";
    default:
        return "\"mixed\"";
    }
}

static void write_json_tail(struct writer *writer, enum sql_truncation truncation, int64_t total)
{
    struct buffer *out = writer->out;
    buffer_append_text(out, "],\"columns\":[");
    for (int i = 0; i < writer->column_count; i++) {
        buffer_append_text(out, i > 0 ? ",{\"name\":" : "{\"name\":");
        write_name(writer, i);
        buffer_printf(out, ",\"type\":%s}", get_type_json(writer->types[i]));
    }
    if (truncation == SQL_COMPLETE)
        buffer_printf(out, "],\"total\":%" PRId64 ",\"truncated\":null}", total);
    else
        buffer_printf(out, "],\"total\":null,\"truncated\":\"%s\"}",
                      sql_truncation_get_name(truncation));
}

static int write_rows(struct writer *writer, struct page page, enum sql_truncation *truncation,
                      int64_t *total, struct error *err)
{
    int found;
    for (*total = 0; (found = sandbox_step(writer->statement, err)) > 0; ++*total) {
        if (*total < page.offset)
            continue;
        if (*total - page.offset == page.limit) {
            *truncation = SQL_TRUNCATED_AT_ROWS;
            return 0;
        }
        size_t length_before = writer->out->length;
        if (write_row(writer, *total == page.offset, err) != 0)
            return -1;
        if (writer->out->length > SQL_MAX_RESULT_BYTES) {
            writer->out->length = length_before;
            *truncation = SQL_TRUNCATED_AT_BYTES;
            return 0;
        }
    }
    return found;
}

static int check_truncation(const struct sql_options *options, enum sql_truncation truncation,
                            struct error *err)
{
    if (truncation == SQL_TRUNCATED_AT_BYTES && options->format == SQL_CSV)
        return error_set(
            err, ERROR_BAD_REQUEST,
            "the result is larger than %d MB: fetch it in pages, with limit and offset",
            SQL_MAX_RESULT_BYTES / 1000000);
    if (truncation == SQL_TRUNCATED_AT_ROWS && !options->may_truncate_rows)
        return error_set(err, ERROR_BAD_REQUEST,
                         "the result has more than %" PRId64
                         " rows: fetch it in pages, with limit and offset",
                         options->page.limit);
    return 0;
}

int sql_write_result(sqlite3_stmt *statement, const struct sql_options *options,
                     struct sql_result *result, struct error *err)
{
    int column_count = sqlite3_column_count(statement);
    SCOPED(buffer_free) struct buffer scratch = {};
    SCOPED_FREE unsigned *types = xcalloc((size_t)column_count, sizeof(*types));
    struct writer writer = {
        .statement = statement,
        .is_json = options->format == SQL_JSON,
        .out = &result->text,
        .column_count = column_count,
        .scratch = &scratch,
        .types = types,
    };
    int64_t total;
    write_header(&writer);
    if (write_rows(&writer, options->page, &result->truncation, &total, err) != 0 ||
        check_truncation(options, result->truncation, err) != 0)
        return -1;
    if (writer.is_json)
        write_json_tail(&writer, result->truncation, total);
    return 0;
}
