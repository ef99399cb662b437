-- database: capture

-- statement: insert_slow_groups
-- Below 1 MB, latency does not reflect link bandwidth, and one slow call may be noise.
-- In SQLite, `id` beside max() is that of the row with the maximum.
WITH totals AS (
    SELECT process_group, op, bytes, id, max(latency_ns), count(*) AS count,
           avg(latency_ns) AS mean_ns, total(exposed_ns) / max(total(comm_ns), 1) AS exposed_fraction
    FROM collectives WHERE complete AND holds_all AND present > 1 AND bytes >= 1000000
    GROUP BY process_group, op, bytes),
ranked AS (
    SELECT totals.*, size, description, span, count(*) OVER comparable AS peer_count,
           row_number() OVER (comparable ORDER BY mean_ns) AS position
    FROM totals JOIN groups ON groups.id = process_group
    WINDOW comparable AS (PARTITION BY op, bytes, size, description))
INSERT INTO slow_groups
SELECT slow.process_group, slow.op, slow.bytes, slow.count, slow.mean_ns, median.mean_ns,
       median.span, slow.exposed_fraction, slow.id
FROM ranked slow JOIN ranked median
  ON median.op = slow.op AND median.bytes = slow.bytes AND median.size IS slow.size
 AND median.description IS slow.description AND median.position = (median.peer_count + 1) / 2
WHERE slow.count >= 2 AND median.mean_ns > 0 AND slow.mean_ns >= 1.5 * median.mean_ns;
