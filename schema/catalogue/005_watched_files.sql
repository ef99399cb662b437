-- What serve --watch has seen. Paths are relative to the watched folder, which may be mounted
-- elsewhere later. Rows outlive both the file and its run: an unmounted folder looks empty, and a
-- deleted run must not come back.

-- The latest state of each path.
CREATE TABLE watched_files (
    path        TEXT PRIMARY KEY,
    size_bytes  INTEGER NOT NULL,
    modified_ns INTEGER NOT NULL,
    is_done     INTEGER NOT NULL,  -- taken or turned down; it is read again only if it changes
    attempts    INTEGER NOT NULL,  -- readings begun and never ended: the process died
    complaint   INTEGER NOT NULL   -- the kind last logged, so that none is repeated; 0 for none
) WITHOUT ROWID;

-- Every content that was taken. A touched file is known by its path, and a moved one by its inode
-- and time.
CREATE TABLE watched_contents (
    sha256      TEXT NOT NULL,
    path        TEXT NOT NULL,
    inode       INTEGER NOT NULL,
    modified_ns INTEGER NOT NULL,
    PRIMARY KEY (sha256, path)
) WITHOUT ROWID;
CREATE INDEX watched_contents_by_inode ON watched_contents (inode);

-- A subfolder's later files follow its run to a new name.
CREATE TABLE watched_runs (
    folder TEXT PRIMARY KEY,
    run    INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE
) WITHOUT ROWID;
CREATE INDEX watched_runs_by_run ON watched_runs (run);
