-- The step time that the overview and comparisons give, for the list of runs. A trace keeps its
-- plain median here until it is analysed again.
ALTER TABLE traces ADD COLUMN counted_step_us REAL;
UPDATE traces SET counted_step_us = step_us;
