-- database: companion

-- statement: average_columns
SELECT key, title, type FROM average_columns ORDER BY id;

-- json: average_totals
SELECT label, 'time' AS type, time_us AS value FROM average_totals;

-- json: matmul_shapes
SELECT * FROM matmul_shapes;
