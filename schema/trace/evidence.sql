-- Inputs of the findings, for the busiest device only. docs/reference/findings.md defines the terms.

CREATE VIEW typical_steps AS
SELECT step, device, start_ns, length_ns FROM step_roles WHERE role = 'typical';

-- Other tables' rows for those steps on that device, whose number may be NULL.
CREATE VIEW typical_gpu_time AS
SELECT part.* FROM gpu_time part JOIN typical_steps USING (step)
WHERE part.device IS typical_steps.device;

CREATE VIEW typical_idle AS
SELECT step, cause, name, idle_ns FROM idle_causes part JOIN typical_steps USING (step)
JOIN wait_causes ON wait_causes.id = cause
WHERE part.device IS typical_steps.device;

-- The compute kernels and pageable copies of the typical steps, grouped by kernel name, enclosing
-- operators and their inputs. Only the groups with the largest exposed_ns are stored.
CREATE TABLE work_groups (
    kernel       INTEGER NOT NULL REFERENCES kernels,  -- its longest event
    events       INTEGER NOT NULL,
    exposed_ns   INTEGER NOT NULL,  -- exclusive time: no instant counts in two groups
    fusable_ns   INTEGER NOT NULL,  -- the part of exposed_ns that kernel fusion would save
    is_recompute INTEGER NOT NULL,
    is_pageable  INTEGER NOT NULL
);

-- Sequences of elementwise kernels in the typical steps, grouped by their kernel names.
-- Only those with the largest fusable_ns are stored.
CREATE TABLE kernel_chains (
    node       INTEGER NOT NULL REFERENCES nodes,  -- the first kernel of the first occurrence
    kernels    INTEGER NOT NULL,  -- per occurrence
    operators  TEXT NOT NULL,     -- the first few operator names; empty if none is recorded
    module     INTEGER NOT NULL REFERENCES modules,  -- of its middle kernel
    runs       INTEGER NOT NULL,
    fusable_ns INTEGER NOT NULL
);
