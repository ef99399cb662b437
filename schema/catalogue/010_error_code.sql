-- The `enum error_code` of a failed trace. It distinguishes a corrupt trace from a file of another
-- kind. The analysis version changed with this migration, so failed traces are analysed again.
ALTER TABLE traces ADD COLUMN error_code INTEGER NOT NULL DEFAULT 0;
