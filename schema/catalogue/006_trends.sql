-- The figures that a project's page plots, and each project's baseline.

-- Grows with every change to the run's traces, in the transaction that makes it. Another analysis
-- version is such a change, since it queues them all again.
ALTER TABLE runs ADD COLUMN edition INTEGER NOT NULL DEFAULT 0;
CREATE TRIGGER trace_added AFTER INSERT ON traces BEGIN
    UPDATE runs SET edition = edition + 1 WHERE id = new.run;
END;
CREATE TRIGGER trace_changed AFTER UPDATE OF status, revision ON traces BEGIN
    UPDATE runs SET edition = edition + 1 WHERE id = new.run;
END;
CREATE TRIGGER trace_removed AFTER DELETE ON traces BEGIN
    UPDATE runs SET edition = edition + 1 WHERE id = old.run;
END;

-- A cache. A row counts only while its edition is the run's and its release is the one running.
CREATE TABLE run_figures (
    run      INTEGER PRIMARY KEY REFERENCES runs ON DELETE CASCADE,
    edition  INTEGER NOT NULL,  -- the run's, before the figures were worked out
    release  TEXT NOT NULL,
    figures  TEXT,              -- JSON, of the latest capture: see service/run_figures.h
    error    TEXT,              -- why there are none; it counts for a minute
    measured TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ'))
);

-- The row outlives its run, so that the page can say what became of the baseline.
CREATE TABLE baselines (
    project      TEXT PRIMARY KEY,
    run          INTEGER REFERENCES runs ON DELETE SET NULL,
    deleted_name TEXT  -- the run's last name, once it is gone
) WITHOUT ROWID;
CREATE INDEX baselines_by_run ON baselines (run);
CREATE TRIGGER baseline_removed BEFORE DELETE ON runs BEGIN
    UPDATE baselines SET deleted_name = old.name WHERE run = old.id;
END;
