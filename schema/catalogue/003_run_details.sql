-- What people say about a run, the names that it once had, and which catalogue this is.

ALTER TABLE runs ADD COLUMN project TEXT;
ALTER TABLE runs ADD COLUMN note TEXT;
ALTER TABLE runs ADD COLUMN uploader TEXT;  -- the first that is known
ALTER TABLE runs ADD COLUMN is_pinned INTEGER NOT NULL DEFAULT 0;
-- The last upload, even a repeated one, or change of these details. Retention counts from here, so
-- taking a pin off by mistake deletes nothing at once.
ALTER TABLE runs ADD COLUMN touched TEXT NOT NULL DEFAULT '';
UPDATE runs SET touched = updated;
CREATE INDEX runs_by_update ON runs (updated DESC, name);
CREATE INDEX runs_by_project ON runs (project);

CREATE TABLE run_labels (
    run   INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    key   TEXT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (run, key)
) WITHOUT ROWID;
CREATE INDEX run_labels_by_value ON run_labels (key, value);

-- One row for each renaming, in their order. Old links follow it, and so do the uploads that had
-- begun before it.
CREATE TABLE former_names (
    id   INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL,
    run  INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE
);
CREATE INDEX former_names_by_name ON former_names (name);
CREATE INDEX former_names_by_run ON former_names (run);

-- One row. It keeps a backup from being replaced by that of another data folder.
CREATE TABLE identity (id TEXT NOT NULL);
INSERT INTO identity VALUES (lower(hex(randomblob(16))));
