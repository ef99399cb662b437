#include "core/query/compare/rank_times.h"

#include "core/db/session.h"
#include "core/query/compare/ranks.sql.h"

typedef ARRAY(double) value_list;

/* Empties `values`. */
static void finish_rank(rank_time_list *times, value_list *values)
{
    if (values->count > 0)
        ARRAY_LAST(*times).time_ns = noise_estimate_median(values->items, values->count);
    values->count = 0;
}

static int compare_ranks(const void *left, const void *right)
{
    const struct rank_time *a = left;
    const struct rank_time *b = right;
    return a->rank != b->rank ? compare_i64(a->rank, b->rank) : compare_i64(a->trace, b->trace);
}

int rank_times_load(rank_time_list *times, sqlite3 *capture_db, struct error *err)
{
    DB_SESSION(session, capture_db, err);
    SCOPED_FREE value_list values = {};
    DB_FOR_EACH(step, &session, own_step_times) {
        if (times->count == 0 || ARRAY_LAST(*times).trace != step.trace) {
            finish_rank(times, &values);
            ARRAY_PUSH(*times,
                       (struct rank_time){.rank = db_int_or(step.rank, -1), .trace = step.trace});
        }
        ARRAY_PUSH(values, (double)step.own_ns);
    }
    finish_rank(times, &values);
    if (times->count > 0)
        qsort(times->items, times->count, sizeof(*times->items), compare_ranks);
    return db_session_get_status(&session);
}
