-- The cost of a launch on each host
SELECT count(*) AS launches, sum(duration_ns) AS launch_ns
FROM nodes WHERE id IN (SELECT launch FROM kernels);

SELECT host, count(*) AS ranks, sum(launch_ns) / 1e3 / sum(launches) AS mean_launch_us
FROM each_rank JOIN ranks USING (trace)
GROUP BY host
ORDER BY mean_launch_us DESC;
