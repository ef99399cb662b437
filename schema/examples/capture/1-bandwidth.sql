-- Bandwidth by collective and message size
SELECT op, size AS group_size, bytes, count(*) AS calls, median(latency_ns) / 1e3 AS median_us,
       median(busbw_gbps) AS busbw_gbps, sum(wait_ns) / 1e3 AS wait_us
FROM collectives JOIN groups ON groups.id = process_group
GROUP BY op, size, bytes
ORDER BY sum(comm_ns) DESC;
