/* How each kind of companion is stored in the tables of schema/companion, and joined to traces. */
#pragma once

#include "core/db/writer.h"
#include "core/trace/companion_type.h"
#include "core/trace/trace.h"

struct companion_handler {
    const struct companion_type *type;
    void (*write)(const void *companion, struct db_writer *writer);
    /* Optional. Adds data from `companion_db` to a trace that is imported but not yet analysed. It
     * is called for each companion of the run with the trace's join_key, unless their ranks are
     * known and differ. If the data does not match the trace, it adds a note and returns 0. */
    int (*join)(sqlite3 *companion_db, struct trace *trace, struct error *err);
};

/* nullptr for an unknown `kind`. */
const struct companion_handler *companion_find_handler(const char *kind);
