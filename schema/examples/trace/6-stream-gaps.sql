-- The longest gaps on each stream
SELECT device, stream, (start_ns - lag(start_ns + duration_ns) OVER in_order) / 1e3 AS gap_us,
       lag(name) OVER in_order AS before_gap, name AS after_gap, node
FROM named_kernels
WINDOW in_order AS (PARTITION BY device, stream ORDER BY start_ns)
ORDER BY gap_us DESC
LIMIT 50;
