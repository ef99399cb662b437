-- database: trace
-- include: core/db/encoding/node.h

-- statement: step_range
-- types: end_ns int
SELECT node, start_ns, start_ns + duration_ns AS end_ns,
    (SELECT coalesce(max(id) + 1, 0) FROM nodes) AS node_count
FROM steps WHERE id = :id;

-- statement: step_nodes
-- types: args int
SELECT id, last, kind, name, args, flags, duration_ns FROM nodes
WHERE id BETWEEN :first AND :last AND step = :step
    AND iif(:by_gpu_time,
        gpu_ns > 0 AND (kind BETWEEN ${NODE_MODULE} AND ${NODE_OPERATOR}
            OR kind BETWEEN ${NODE_KERNEL} AND ${NODE_MEMSET}),
        NOT flags & ${NODE_SYNTHETIC}
            AND (kind BETWEEN ${NODE_MODULE} AND ${NODE_RUNTIME} OR kind = ${NODE_OTHER}))
ORDER BY id;

-- statement: node_position
SELECT parent, last, start_ns,
    parent IS NULL
        OR NOT (kind BETWEEN ${NODE_KERNEL} AND ${NODE_GPU_ANNOTATION} OR flags & ${NODE_SYNTHETIC})
        AS is_on_host
FROM nodes WHERE id = :id;

-- statement: call_name
SELECT text FROM strings WHERE id = :id;

-- fragment: dims_and_types
coalesce(json -> '$."Input Dims"', json -> '$."Input dims"') AS dims,
json -> '$."Input type"' AS types

-- statement: call_inputs
-- types: dims text, types text
SELECT ${dims_and_types} FROM arguments WHERE id = :id;
