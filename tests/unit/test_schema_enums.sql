-- database: trace

-- statement: lookup_entries
-- types: id int, name text
SELECT id, name FROM kinds WHERE $table_name = 'kinds'
UNION ALL SELECT id, name FROM classes WHERE $table_name = 'classes'
UNION ALL SELECT id, name FROM wait_causes WHERE $table_name = 'wait_causes'
ORDER BY id;

-- statement: view_counts
SELECT (SELECT count(*) FROM typical_steps) AS typical_step_count,
       (SELECT count(DISTINCT module) FROM wait_sites) AS source_module_count,
       (SELECT count(module) FROM named_wait_sites) AS named_module_count;
