/* Participants have no index by node, but collectives are numbered in order of their start. */
#include "core/query/critical_path/late_peers.h"

#include "core/query/critical_path/critical_path.sql.h"

/* A shorter wait is within the error of the clocks. */
constexpr int MIN_WAIT_NS = 10000;
/* The maximum number of collectives that start between the first and last rank of one collective.
 */
constexpr int MAX_COLLECTIVES_BACK = 100000;

/* The number of collectives that start at or before `time_ns`, by binary search. */
static int64_t count_started(struct db_session *capture, int64_t time_ns)
{
    int64_t started = 0;
    int64_t limit = 0;
    DB_FOR_EACH(row, capture, collective_id_limit)
        limit = row.collective_count;
    while (started < limit) {
        int64_t middle = started + (limit - started) / 2;
        bool has_started = true;
        DB_FOR_EACH(row, capture, collective_start_time, .id = middle)
            has_started = row.start_ns <= time_ns;
        if (has_started)
            started = middle + 1;
        else
            limit = middle;
    }
    return started;
}

int late_peer_find(struct db_session *capture, int64_t trace, uint32_t node, int64_t start_ns,
                   struct late_peer *peer)
{
    int64_t started = count_started(capture, start_ns);
    DB_FOR_EACH(own, capture, own_participant, .trace = trace, .node = node, .end_id = started,
                .first_id = started - MAX_COLLECTIVES_BACK, .start_ns = start_ns) {
        if (own.wait_ns.value < MIN_WAIT_NS)
            return 0;
        DB_FOR_EACH(late, capture, late_participant, .collective = own.id, .trace = trace,
                    .arrival_ns = own.start_ns + own.wait_ns.value) {
            *peer = (struct late_peer){own.wait_ns.value, late.trace, (uint32_t)late.node};
            return 1;
        }
    }
    return db_session_get_status(capture);
}
