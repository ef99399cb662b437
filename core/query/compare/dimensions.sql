-- database: trace
-- include: core/db/encoding/wait_cause.h, core/query/compare/step_calls.sql

-- fragment: is_summed_step
step IN (SELECT value FROM json_each($steps))

-- statement: shape_step_times
SELECT step, shape, count, gpu_ns, self_cpu_ns FROM step_shapes
WHERE ${is_summed_step} ORDER BY step;

-- statement: module_step_times
-- types: gpu_ns int, host_ns int, parent int?
SELECT step, module, calls, self_ns, forward_ns + backward_ns AS gpu_ns,
    cpu_ns + backward_cpu_ns AS host_ns, (SELECT parent FROM modules WHERE id = module) AS parent
FROM module_steps WHERE ${is_summed_step} ORDER BY step;

-- statement: kernel_step_times
SELECT step, name, count, gpu_ns FROM step_kernels WHERE ${is_summed_step} ORDER BY step;

-- statement: collective_step_times
SELECT step, message, duration_ns FROM collectives WHERE ${is_summed_step} ORDER BY step;

-- statement: idle_step_times
-- types: idle_ns real
-- As for idle time itself: the mean over the devices, and the entire trace if it has no steps.
SELECT ranges.step, site AS source, 1.0 * idle_ns / device_count AS idle_ns
FROM (SELECT count(*) AS device_count FROM gpu_time WHERE step IS NULL)
CROSS JOIN (
    SELECT * FROM idle_site_ranges
    WHERE iif((SELECT node IS NULL FROM steps WHERE id = 0), step IS NULL, ${is_summed_step})
) ranges
CROSS JOIN idle_sites ON idle_sites.rowid BETWEEN first_row AND last_row
ORDER BY ranges.step;

-- statement: module_tree
SELECT parent, name FROM modules ORDER BY id;

-- fragment: operator_name
-- A GPU event without an operator is named after its launch call, which differs between vendors.
CASE op_names.kind WHEN 'graph' THEN '(graph replay)' WHEN 'launch' THEN '(no operator)'
    ELSE op_names.text END

-- statement: operator_label
-- types: name text
SELECT category, ${operator_name} AS name
FROM shapes JOIN op_names ON op_names.id = shapes.name WHERE shapes.id = :id;

-- statement: shape_label
-- types: name text, kernel text, dims text, types text
SELECT ${operator_name} AS name, strings.text AS kernel, ${dims_and_types}
FROM shapes JOIN op_names ON op_names.id = shapes.name
LEFT JOIN strings ON strings.id = shapes.kernel
LEFT JOIN arguments ON arguments.id = shapes.args
WHERE shapes.id = :id;

-- statement: kernel_label
SELECT text FROM strings WHERE id = :id;

-- statement: collective_label
-- types: detail text
-- A process group is identified by its description, since its name is a serial number. The size of
-- an all-to-all is omitted, since no two uneven ones have the same.
SELECT op, rtrim(
    coalesce(iif(op LIKE 'all_to_all%', dtype,
        coalesce(dtype, '') || '[' || max(in_elements, coalesce(out_elements, 0)) || ']')
        || ', ', '')
    || coalesce(nullif(nullif(description, 'undefined'), '') || ', ', '')
    || coalesce(group_size || ' ranks', ''), ', ') AS detail
FROM messages LEFT JOIN process_groups ON process_groups.id = process_group
WHERE messages.id = :id;

-- statement: idle_label
-- types: cause_name text, host_call text
SELECT CASE cause WHEN ${CAUSE_HOST} THEN 'Host' WHEN ${CAUSE_DATA_LOADER} THEN 'Data loader'
        WHEN ${CAUSE_SYNC} THEN 'Synchronisation' WHEN ${CAUSE_LAUNCH} THEN 'Launch delay'
        WHEN ${CAUSE_QUEUE} THEN 'Device queue' WHEN ${CAUSE_STREAM} THEN 'Another stream'
        ELSE 'Unknown' END AS cause_name,
    iif(cause IN (${CAUSE_HOST}, ${CAUSE_SYNC}), text, '') AS host_call
FROM wait_sites LEFT JOIN strings ON strings.id = name WHERE wait_sites.id = :id;
