-- Each step's spread across the ranks
SELECT name AS step, count(*) AS ranks, min(computation_ns) / 1e3 AS min_computation_us,
       max(computation_ns) / 1e3 AS max_computation_us, avg(exposed_comm_ns) / 1e3 AS exposed_comm_us,
       avg(idle_ns) / 1e3 AS idle_us
FROM steps
GROUP BY name
ORDER BY min(start_ns);
