-- The profiler's printed table of averages. Its columns vary with the profiler's options.

CREATE TABLE average_columns (
    id    INTEGER PRIMARY KEY,
    key   TEXT NOT NULL,  -- lower-case letters, digits and _, ending in its unit
    title TEXT NOT NULL,  -- as printed
    type  TEXT NOT NULL   -- text, time (microseconds), bytes, percent, flops, count or number
);

CREATE TABLE average_rows (
    id    INTEGER PRIMARY KEY,
    cells TEXT NOT NULL  -- a JSON array, with a value for each column
);

-- The lines below the table, such as "Self CPU time total".
CREATE TABLE average_totals (
    label   TEXT NOT NULL,
    time_us REAL NOT NULL
);
