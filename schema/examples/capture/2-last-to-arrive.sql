-- Who enters each group's collectives last
SELECT groups.name AS process_group, last_rank, count(*) AS times,
       sum(start_skew_ns) / 1e3 AS skew_us
FROM collectives JOIN groups ON groups.id = process_group
WHERE last_rank IS NOT NULL
GROUP BY groups.id, last_rank
ORDER BY skew_us DESC;
