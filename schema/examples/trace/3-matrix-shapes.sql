-- Matrix products by size and rate
SELECT op_names.text AS operator, parameters ->> 'M' AS m, parameters ->> 'N' AS n,
       parameters ->> 'K' AS k, count AS calls, gpu_ns / 1e3 AS gpu_us,
       flops * timed / timed_ns / 1e3 AS tflops_per_s, node
FROM shape_totals
JOIN shapes ON shapes.id = shape JOIN op_names ON op_names.id = shapes.name
WHERE folded AND parameters ->> 'K' IS NOT NULL
ORDER BY gpu_ns DESC;
