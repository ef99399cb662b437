/* Each rank's own time: its median step without exposed communication. Ranks wait for each other
 * there, so all of them get slower with one, and only the own time identifies that one. */
#pragma once

#include "core/query/compare/noise.h"
#include "core/query/query.h"

struct rank_time {
    int64_t rank; /* -1 if unknown */
    int64_t trace;
    struct estimate time_ns;
};

typedef ARRAY(struct rank_time) rank_time_list;

/* Fills an empty `times` in order of rank, omitting ranks that lack the steps or GPU events that
 * others have. Free `times` after a failure too. */
[[nodiscard]] int rank_times_load(rank_time_list *times, sqlite3 *capture_db, struct error *err);
