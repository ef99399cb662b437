-- database: companion

-- statement: companion_file_name
SELECT file_name FROM info;

-- statement: execution_call_texts
SELECT c.record_function, n.text AS name, i.text AS inputs, o.text AS outputs
FROM execution_calls c
JOIN execution_texts n ON n.id = c.name
JOIN execution_texts i ON i.id = c.inputs
JOIN execution_texts o ON o.id = c.outputs;

-- statement: xpu_name_of_code
SELECT name FROM xpu_timer_names WHERE code = :code;

-- statement: xpu_stack_of_kernel
SELECT frames FROM xpu_timer_stacks WHERE kernel = $kernel;
