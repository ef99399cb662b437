/* Fills the largest tables of a derived file by writing their pages, which is several times as fast
 * as INSERT and uses several cores. The table must be empty, have no index, and contain only
 * integers. Its constraints are not checked. */
#pragma once

#include "core/db/btree_page.h"
#include "core/db/writer.h"

struct bulk_table {
    const char *name;
    /* It is WITHOUT ROWID: its key is its first columns, and the rows come in the key's order.
     * Otherwise its first column is an INTEGER PRIMARY KEY, which is the row's number from 0. */
    bool is_keyed;
    size_t row_count; /* each has at least two columns, and at most MAX_RECORD_VALUES */
    /* Sets `values`, indexed by the column constants of schema/<database>/tables.h, and returns the
     * column count. It is called from several threads concurrently. */
    size_t (*fill_row)(const void *source, uint32_t row, int64_t *values);
    const void *source;
};

/* `db` is from derived_file_create(). Other threads' writers block until it returns. */
[[nodiscard]] int bulk_table_write(sqlite3 *db, const struct bulk_table *table, struct error *err);

/* The same, with a failure reported by db_writer_finish(). */
static inline void db_writer_write_bulk(struct db_writer *writer, const struct bulk_table *table)
{
    struct error err;
    if (writer->failure.code == ERROR_NONE && bulk_table_write(writer->db, table, &err) != 0)
        writer->failure = err;
}
