#include "core/query/user_sql/reference.h"

#include "core/base/embedded.h"
#include "core/base/memory.h"
#include "core/base/text.h"
#include "core/query/json_rows.h"

constexpr int COLUMN_INDENT = 4;

static const char TABLES_SQL[] =
    "SELECT name, type AS kind, sql AS definition,"
    " (SELECT json_group_array(json_object('name', c.name, 'type', nullif(c.type, ''),"
    "   'references', (SELECT \"table\" FROM pragma_foreign_key_list(t.name) WHERE \"from\" = "
    "c.name)))"
    "  FROM pragma_table_info(t.name) c) AS \"columns:json\" "
    "FROM sqlite_schema t WHERE type IN ('table', 'view') ORDER BY name";

/* Comments by "table" and by "table.column". SQLite discards those before a CREATE. */
struct comment_reader {
    json_t *comments;
    struct buffer preceding; /* the comment lines since the last line of another kind */
    char *table;
    char *column; /* its key, while lines may continue its comment */
};

static char *copy_first_token(const char *text)
{
    return xstrndup(text, strcspn(text, " (,"));
}

static void add_comment(struct comment_reader *reader, const char *key, const char *text)
{
    const char *before = json_get_text(reader->comments, key);
    json_object_set_new(reader->comments, key,
                        before != nullptr ? json_sprintf("%s %s", before, text) : json_text(text));
}

static void read_line(struct comment_reader *reader, const char *line)
{
    size_t indent = strspn(line, " ");
    const char *dashes = strstr(line, "-- ");
    const char *comment = dashes != nullptr ? dashes + strlen("-- ") : nullptr;
    bool is_only_comment = dashes == line + indent;

    if (is_only_comment && indent > COLUMN_INDENT && reader->column != nullptr) {
        add_comment(reader, reader->column, comment);
        return;
    }
    free(reader->column);
    reader->column = nullptr;
    if (is_only_comment) {
        buffer_printf(&reader->preceding, "%s%s", reader->preceding.length > 0 ? " " : "", comment);
        return;
    }
    char *key = nullptr;
    if (text_starts_with(line, "CREATE TABLE ") || text_starts_with(line, "CREATE VIEW ")) {
        free(reader->table);
        reader->table = copy_first_token(strchr(line + strlen("CREATE "), ' ') + 1);
        key = reader->table;
    } else if (indent == COLUMN_INDENT && reader->table != nullptr) {
        SCOPED_FREE char *name = copy_first_token(line + indent);
        key = reader->column = xasprintf("%s.%s", reader->table, name);
    }
    if (key != nullptr && reader->preceding.length > 0)
        add_comment(reader, key, buffer_text(&reader->preceding));
    if (key != nullptr && comment != nullptr)
        add_comment(reader, key, comment);
    reader->preceding.length = 0;
}

static void read_comments(json_t *comments, const char *text)
{
    struct comment_reader reader = {.comments = comments};
    while (*text != '\0') {
        size_t length = strcspn(text, "\n");
        SCOPED_FREE char *line = xstrndup(text, length);
        read_line(&reader, line);
        text += length + (text[length] == '\n');
    }
    buffer_free(&reader.preceding);
    free(reader.table);
    free(reader.column);
}

static void attach_comments(json_t *table, const json_t *comments)
{
    const char *name = json_get_text(table, "name");
    json_object_set_new(table, "comment", json_text(json_get_text(comments, name)));
    size_t index;
    json_t *column;
    json_array_foreach(json_object_get(table, "columns"), index, column) {
        SCOPED_FREE char *key = xasprintf("%s.%s", name, json_get_text(column, "name"));
        json_object_set_new(column, "comment", json_text(json_get_text(comments, key)));
    }
}

json_t *sql_get_tables_json(const char *directory, struct error *err)
{
    SCOPED_DB sqlite3 *db = nullptr;
    if (sqlite3_open(":memory:", &db) != SQLITE_OK) {
        db_fail(db, err);
        return nullptr;
    }
    SCOPED_JSON json_t *comments = json_object();
    SCOPED_FREE char *prefix = xasprintf("%s/", directory);
    for (const struct embedded_file *file = embedded_schema; file->name != nullptr; file++) {
        if (!text_starts_with(file->name, prefix))
            continue;
        if (db_exec(db, file->bytes, err) != 0)
            return nullptr;
        read_comments(comments, file->bytes);
    }
    json_t *tables = query_select_rows(&(struct query){.db = db}, TABLES_SQL, err);
    for (size_t i = 0; i < json_array_size(tables); i++)
        attach_comments(json_array_get(tables, i), comments);
    return tables;
}

static json_t *trim_statement(const char *start, const char *end)
{
    start += strspn(start, "\n");
    while (end > start && strchr(";\n", end[-1]) != nullptr)
        end--;
    return end > start ? json_stringn(start, (size_t)(end - start)) : json_null();
}

/* The file's directory is its scope, and its first line its title. In each_rank/, the first
 * statement is for each rank, and an optional second one queries their rows. */
static json_t *parse_example(const struct embedded_file *file, const char *directory)
{
    const char *title = file->bytes + strlen("-- ");
    const char *body = strchr(title, '\n');
    const char *rest = text_starts_with(directory, "each_rank/") ? strstr(body, ";\n") + 1 : body;
    return json_pack("{s:o, s:s#, s:o, s:o}", "title", trim_statement(title, body), "scope",
                     directory, (int)strcspn(directory, "/"), "each_rank",
                     trim_statement(body, rest), "sql", trim_statement(rest, file->end));
}

json_t *sql_get_examples_json()
{
    static const char prefix[] = "examples/";
    json_t *examples = json_array();
    for (const struct embedded_file *file = embedded_schema; file->name != nullptr; file++) {
        if (text_starts_with(file->name, prefix))
            json_array_append_new(examples, parse_example(file, file->name + strlen(prefix)));
    }
    return examples;
}
