-- database: trace
-- include: core/db/encoding/node.h

-- statement: trace_features
SELECT has_shapes, has_stacks,
    (SELECT max(id) >= ${FIRST_REAL_MODULE} FROM modules) AS has_modules,
    EXISTS (SELECT 1 FROM name_stats WHERE kind IN (
        ${NODE_MODULE}, ${NODE_ANNOTATION}, ${NODE_OPERATOR}, ${NODE_RUNTIME}, ${NODE_OTHER}
    )) AS has_host_time,
    1 + max((SELECT coalesce(max(id), 0) FROM shapes), (SELECT max(id) FROM modules))
        AS step_row_count
FROM info;

-- statement: input_description
-- types: gpu text?
SELECT rank, coalesce(gpu, (SELECT json ->> 'name' FROM gpu_peaks)) AS gpu, steps.name AS step_name
FROM info, steps WHERE steps.id = :step;

-- statement: input_warnings
-- A capture has the same table.
SELECT message FROM notices WHERE is_warning;

-- statement: trace_gpu_time
SELECT gpu_ns FROM info;
