-- Each trace's row of its own table step_time.
CREATE TABLE step_times (
    trace        INTEGER PRIMARY KEY,
    rank         INTEGER,
    has_steps    INTEGER NOT NULL,
    has_gpu_work INTEGER NOT NULL,
    step_ns      INTEGER NOT NULL,  -- without steps, the trace's whole_ns
    mean_step_ns INTEGER NOT NULL
);
