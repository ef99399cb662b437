-- The rows of the communication sheets. The `json` blocks are tabulated under their column names,
-- which are those of TraceLens.
-- database: capture
-- include: core/query/api/scope.sql

-- statement: collective_kernels
-- database: trace
-- types: trace_rank int, group_name text?, group_ranks text?, collective_name text?, dtype text?
-- types: in_split text?, out_split text?, stream real?, :step int?
SELECT node, (SELECT coalesce(rank, 0) FROM info) AS trace_rank, group_name, group_ranks,
    coalesce(name, op) AS collective_name, group_size, dtype, in_elements, out_elements,
    element_bytes, in_split, out_split, stream, duration_ns
FROM (SELECT *, (SELECT module FROM nodes WHERE id = node) AS module FROM named_collectives)
WHERE ${in_scope}
ORDER BY id;

-- fragment: bytes_per_mb
1048576.0

-- fragment: indexed_collectives
(SELECT collectives.*, groups.name AS group_name, ranks, size,
    row_number() OVER (PARTITION BY groups.name ORDER BY collectives.id) - 1 AS index_in_group
FROM collectives JOIN groups ON groups.id = process_group) named

-- statement: all_participants
-- types: index_in_group int
SELECT trace, node, collective, index_in_group, participants.start_ns, participants.wait_ns
FROM ${indexed_collectives} CROSS JOIN participants ON collective = named.id;

-- statement: participants_by_rank
SELECT rank, start_ns, duration_ns, wait_ns, bytes
FROM participants WHERE collective = :collective ORDER BY rank;

-- fragment: matched_columns
-- The first column, id, is not tabulated.
id, coalesce(group_name, 'Unknown_Group') || '_' || index_in_group AS collective_id,
    group_name AS 'Process Group Name', ranks AS 'Process Group Ranks',
    coalesce(name, op) AS 'Collective name', size AS 'Group size', dtype,
    complete AS 'complete:bool',
    CASE span WHEN 'within_host' THEN 'intra_node' WHEN 'between_hosts' THEN 'inter_node' END
        AS node_span

-- json: implicit_sync_sheet
SELECT ${matched_columns}, bytes / ${bytes_per_mb} AS 'Full msg size (MB)',
    latency_ns / 1e3 AS comm_latency, start_skew_ns / 1e3 AS 'skew in start time',
    first_rank AS 'earliest arrival rank', wait_ns / 1e3 / present AS avg_wait_time,
    end_skew_ns / 1e3 AS 'skew in end time', algbw_gbps AS 'algo bw (GB/s)',
    busbw_gbps AS 'bus bw (GB/s)'
FROM ${indexed_collectives} WHERE op != 'all_to_allv' ORDER BY id;

-- fragment: from_participants
FROM participants WHERE collective = named.id

-- json: all_to_allv_sheet
SELECT ${matched_columns}, total_bytes / ${bytes_per_mb} AS 'total data communicated (MB)',
    duration_ns / 1e3 AS 'wall_time (us)',
    (SELECT max(duration_ns) ${from_participants}) / 1e3 AS 'max_rank_dur (us)',
    latency_ns / 1e3 AS 'min_rank_dur (us)', comm_ns / 1e3 / present AS 'avg_rank_dur (us)',
    throughput_gbps AS 'throughput (GB/s)',
    (SELECT max(1.0 * bytes / duration_ns) ${from_participants}) AS 'max_rank_throughput (GB/s)',
    (SELECT min(1.0 * bytes / duration_ns) ${from_participants}) AS 'min_rank_throughput (GB/s)',
    imbalance AS size_imbalance, start_skew_ns / 1e3 AS 'skew in start time',
    end_skew_ns / 1e3 AS 'skew in end time'
FROM ${indexed_collectives} WHERE op = 'all_to_allv' ORDER BY id;

-- json: straggler_sheet
-- Only a collective that synchronises all its ranks (holds_all) shows which rank arrived last.
SELECT rank, sync_wait_ns / 1e3 AS total_wait_time_us, mean_ns / 1e3 AS mean_wait_time_us,
    times_last AS times_arrived_last, times_first AS times_arrived_first,
    100.0 * times_last / compared AS pct_arrived_last, compared AS num_collectives,
    comm_ns / 1e3 AS total_nccl_dur_us, straggler AS 'is_straggler:bool',
    wait_ns / 1e3 AS all_wait_time_us, caused_wait_ns / 1e3 AS caused_wait_time_us,
    explanation, host, clock_offset_ns / 1e3 AS clock_offset_us
FROM ranks
LEFT JOIN (
    SELECT trace, sum(participants.wait_ns) AS sync_wait_ns, avg(participants.wait_ns) AS mean_ns
    FROM participants JOIN collectives ON id = collective WHERE holds_all GROUP BY trace
) USING (trace)
WHERE collectives > 0 ORDER BY sync_wait_ns NULLS LAST, rank;

-- json: traffic_sheet
SELECT source AS src_rank, target AS dst_rank, total(bytes) / ${bytes_per_mb} AS total_sent_MB,
    total(bytes) / ${bytes_per_mb} / sum(count) AS avg_sent_MB, sum(count) AS count
FROM traffic GROUP BY source, target;
