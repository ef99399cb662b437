-- Each step's GPU time by shape and by kernel, so that comparing steps reads no events.

-- As the folded rows of shape_totals.
CREATE TABLE step_shapes (
    step        INTEGER NOT NULL REFERENCES steps,
    shape       INTEGER NOT NULL REFERENCES shapes,
    count       INTEGER NOT NULL,
    gpu_ns      INTEGER NOT NULL,
    self_cpu_ns INTEGER NOT NULL,  -- 0 if it did not run on the host
    PRIMARY KEY (step, shape)
) WITHOUT ROWID;

-- Kernels, copies and memsets by name.
CREATE TABLE step_kernels (
    step   INTEGER NOT NULL REFERENCES steps,
    name   INTEGER NOT NULL REFERENCES strings,
    count  INTEGER NOT NULL,
    gpu_ns INTEGER NOT NULL,
    PRIMARY KEY (step, name)
) WITHOUT ROWID;
