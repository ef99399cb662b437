-- Kernels whose time differs most between ranks
SELECT name, sum(duration_ns) / 1e3 AS gpu_us
FROM named_kernels WHERE class = 'compute' GROUP BY name;

SELECT name, rank AS slowest_rank, max(gpu_us) AS slowest_us, median(gpu_us) AS median_us
FROM each_rank
GROUP BY name
ORDER BY slowest_us - median_us DESC;
