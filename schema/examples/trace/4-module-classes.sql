-- GPU time by class of module
SELECT rtrim(rtrim(name, '0123456789'), '_') AS class, count(*) AS instances,
       sum(self_ns) / 1e3 AS self_gpu_us,
       round(100.0 * sum(self_ns) / (SELECT gpu_ns FROM info), 1) AS percent
FROM modules
GROUP BY class
ORDER BY self_gpu_us DESC;
