-- Calls that took longer than others of their shape
WITH usual AS (
  SELECT shape, median(gpu_ns) AS median_ns FROM calls
  WHERE gpu_ns > 0 AND NOT flags & 16 GROUP BY shape HAVING count(*) >= 5
)
SELECT op_names.text AS operator, step, gpu_ns / 1e3 AS gpu_us, median_ns / 1e3 AS usual_us, node
FROM calls JOIN usual USING (shape)
JOIN shapes ON shapes.id = shape JOIN op_names ON op_names.id = shapes.name
WHERE gpu_ns > median_ns AND NOT flags & 16
ORDER BY gpu_ns - median_ns DESC
LIMIT 50;
