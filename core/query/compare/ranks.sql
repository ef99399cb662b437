-- database: capture
-- include: core/capture/slowest_rank.sql

-- statement: own_step_times
-- types: own_ns int
-- The table is written trace by trace.
SELECT trace, rank, max(0, length_ns - coalesce(exposed_comm_ns, wait_ns, 0)) AS own_ns
FROM steps WHERE is_counted AND trace IN (SELECT trace FROM step_times WHERE ${is_comparable_rank})
ORDER BY rowid;

-- statement: slowest_traces
-- types: by_median int, by_mean int
SELECT (SELECT trace ${from_slowest_rank}) AS by_median,
    (SELECT trace ${from_slowest_rank_by_mean}) AS by_mean;

-- statement: main_collective_bandwidth
-- types: gbps real
-- As in the list of collectives, incomplete instances count only if there are no others.
WITH ops AS (
    SELECT op, sum(latency_ns) AS time_ns, max(complete) AS has_complete,
        total(busbw_gbps * latency_ns * complete)
            / total(iif(busbw_gbps >= 0, latency_ns * complete, 0)) AS exact,
        total(busbw_gbps * latency_ns) / total(iif(busbw_gbps >= 0, latency_ns, 0)) AS bound
    FROM collectives GROUP BY op)
SELECT op, iif(has_complete, exact, bound) AS gbps, has_complete
FROM ops WHERE gbps IS NOT NULL ORDER BY time_ns DESC LIMIT 1;

-- statement: truncated_traces
SELECT trace FROM ranks WHERE is_truncated;

-- statement: capture_world
-- types: missing_ranks text?
SELECT world_size, missing_ranks FROM capture;
