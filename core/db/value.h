/* One field of a row struct as an SQL value. Internal to core/db. */
#pragma once

#include "core/db/row.h"

#include <sqlite3.h>
#include <string.h>

struct db_value {
    int type; /* SQLITE_INTEGER and so on */
    int length;
    union {
        int64_t integer;
        double real;
        const void *bytes;
        size_t offset; /* replaces `bytes` while a db_writer buffers the value */
    };
};

static inline struct db_value db_value_from_field(const void *row, struct db_field field)
{
    const void *member = (const char *)row + field.offset;
    switch (field.type) {
    case DB_BOOL:
        return (struct db_value){SQLITE_INTEGER, .integer = *(const bool *)member};
    case DB_INT:
        return (struct db_value){SQLITE_INTEGER, .integer = *(const int64_t *)member};
    case DB_REAL:
        return (struct db_value){SQLITE_FLOAT, .real = *(const double *)member};
    case DB_OPTIONAL_INT:
        const struct optional_int *integer = member;
        return (struct db_value){integer->is_known ? SQLITE_INTEGER : SQLITE_NULL,
                                 .integer = integer->value};
    case DB_OPTIONAL_REAL:
        const struct optional_real *real = member;
        return (struct db_value){real->is_known ? SQLITE_FLOAT : SQLITE_NULL, .real = real->value};
    case DB_TEXT:
    case DB_OPTIONAL_TEXT:
        const char *text = *(const char *const *)member;
        if (text == nullptr)
            return (struct db_value){.type = SQLITE_NULL};
        return (struct db_value){SQLITE_TEXT, (int)strlen(text), .bytes = text};
    case DB_BLOB:
        const struct db_blob *blob = member;
        return (struct db_value){blob->bytes != nullptr ? SQLITE_BLOB : SQLITE_NULL,
                                 (int)blob->length, .bytes = blob->bytes};
    }
    unreachable();
}

/* `lifetime` is SQLITE_STATIC or SQLITE_TRANSIENT. */
static inline void db_value_bind(struct db_value value, sqlite3_stmt *statement, int index,
                                 sqlite3_destructor_type lifetime)
{
    if (value.type == SQLITE_INTEGER)
        sqlite3_bind_int64(statement, index, value.integer);
    else if (value.type == SQLITE_FLOAT)
        sqlite3_bind_double(statement, index, value.real);
    else if (value.type == SQLITE_TEXT)
        sqlite3_bind_text(statement, index, value.bytes, value.length, lifetime);
    else if (value.type == SQLITE_BLOB)
        sqlite3_bind_blob(statement, index, value.bytes, value.length, lifetime);
    else
        sqlite3_bind_null(statement, index);
}
