-- The sources of flame graphs.
-- database: trace
-- include: core/db/encoding/node.h

-- statement: string_text
SELECT text FROM strings WHERE id = :id;

-- statement: step_window
SELECT start_ns, duration_ns FROM steps WHERE id = :step;

-- fragment: flame_node_columns
id, nodes.last, kind, name, start_ns, duration_ns, gpu_ns, step

-- fragment: is_in_flame_graph
iif(:is_cpu, (kind < ${NODE_KERNEL} OR kind > ${NODE_GPU_ANNOTATION}) AND NOT flags & ${NODE_SYNTHETIC},
    gpu_ns > 0)

-- statement: subtree_nodes
-- In pre-order. All nodes if :root is negative.
SELECT ${flame_node_columns} FROM nodes
WHERE id BETWEEN max(:root, 0)
    AND iif(:root < 0, (SELECT max(id) FROM nodes), (SELECT last FROM nodes WHERE id = :root))
    AND ${is_in_flame_graph};

-- statement: step_range_nodes
-- In pre-order, except that a node may be repeated later. Without a LIMIT, SQLite would drop the
-- inner ORDER BY.
WITH ranges AS MATERIALIZED (
    SELECT first, last FROM step_node_ranges WHERE step = :step
    UNION ALL SELECT id, id FROM straddling_nodes ORDER BY first LIMIT -1)
SELECT ${flame_node_columns} FROM ranges CROSS JOIN nodes ON id BETWEEN first AND ranges.last
WHERE ${is_in_flame_graph};

-- statement: node_groups
SELECT node, kind, name, weight, time_ns, parent FROM stack_groups WHERE is_cpu = :is_cpu;

-- statement: stored_stack_unit
-- database: companion
SELECT unit FROM stack_unit;

-- statement: stored_stack_frames
-- database: companion
SELECT parent, kind, text, self, count
FROM stack_frames CROSS JOIN stack_names ON stack_names.id = name ORDER BY stack_frames.id;
