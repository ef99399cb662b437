-- step_us is the median of the counted steps everywhere. The analysis version changed with this
-- migration, so each trace is analysed again, which fills the new columns.
UPDATE traces SET step_us = counted_step_us;
UPDATE summaries SET summary = json_remove(
    json_set(summary, '$.step_us', summary -> 'counted_step_us', '$.mean_step_us', NULL),
    '$.counted_step_us')
WHERE json_valid(summary) AND summary -> 'counted_step_us' IS NOT NULL;
ALTER TABLE traces DROP COLUMN counted_step_us;
ALTER TABLE traces ADD COLUMN mean_step_us REAL;
ALTER TABLE traces ADD COLUMN has_gpu_work INTEGER NOT NULL DEFAULT 0;

-- Of the latest capture, as in its headline. Updated when the run has no analysis left to finish.
ALTER TABLE runs ADD COLUMN step_us REAL;
ALTER TABLE runs ADD COLUMN mean_step_us REAL;

DELETE FROM run_figures;
