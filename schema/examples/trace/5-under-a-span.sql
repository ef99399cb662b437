-- All the kernels under an operator
-- A node's subtree is the ids from its own to its `last`. CROSS JOIN keeps the order of the loops.
SELECT strings.text AS kernel, count(*) AS calls, sum(below.duration_ns) / 1e3 AS gpu_us
FROM nodes top
CROSS JOIN nodes below ON below.id BETWEEN top.id AND top.last
CROSS JOIN kinds ON kinds.id = below.kind
CROSS JOIN strings ON strings.id = below.name
WHERE top.name IN (SELECT id FROM strings WHERE text IN ('aten::mm', 'aten::addmm'))
  AND kinds.name = 'kernel'
GROUP BY kernel
ORDER BY gpu_us DESC;
