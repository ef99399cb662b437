-- Idle time by cause, on each rank
SELECT cause, sum(gaps) AS gaps, sum(idle_ns) / 1e3 AS idle_us
FROM named_idle_causes
WHERE step IS NULL
GROUP BY cause
ORDER BY idle_us DESC;
