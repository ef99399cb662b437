/* Inserts typed rows into a new derived file, in batches.
 *
 *     DB_INSERT(writer, trace_backward_links, .backward = node, .forward = forward);
 *
 * Text and blobs are copied. An omitted nullable column is NULL. The first failure is retained and
 * reported by db_writer_finish(), so inserts need no checks. A writer belongs to one thread;
 * several writers may fill different tables of one file concurrently. */
#pragma once

#include "core/base/scoped.h"
#include "core/db/db.h"
#include "core/db/row.h"

struct db_writer {
    sqlite3 *db;
    struct error failure;
    ARRAY(struct table_batch *) batches;
};

/* Rows that db_writer_finish() has not written are discarded at the end of the scope. */
#define DB_WRITER(name, connection) \
    SCOPED(db_writer_close) struct db_writer name = {.db = (connection)}

/* `table` is <database>_<table>, from schema/<database>/tables.h. */
#define DB_INSERT(writer, table, ...) \
    DB_INSERT_ROW(writer, table, &(struct table##_row){__VA_ARGS__})
#define DB_INSERT_ROW(writer, table, ...) \
    db_writer_insert(writer, &table##_table, (const struct table##_row *){__VA_ARGS__})

void db_writer_insert(struct db_writer *writer, const struct db_table *table, const void *row);
/* Writes the buffered rows. More rows may be inserted afterwards. */
[[nodiscard]] int db_writer_finish(struct db_writer *writer, struct error *err);
void db_writer_close(struct db_writer *writer);
