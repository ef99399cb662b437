-- Kernels by time, with their spread
SELECT name, count(*) AS calls, sum(duration_ns) / 1e3 AS total_us,
       median(duration_ns) / 1e3 AS median_us, percentile(duration_ns, 99) / 1e3 AS p99_us,
       max(duration_ns) / 1e3 AS max_us, node
FROM named_kernels
GROUP BY name
ORDER BY total_us DESC;
