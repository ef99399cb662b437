-- The catalogue: which runs, files, traces and companions exist, and what remains to be analysed.
--
-- Each file in this folder is one migration. They run in the order of their numbers, each once and
-- in a transaction; PRAGMA user_version holds the number of the last. Never edit a released one.
-- Times are ISO 8601 text in UTC. Ids are never reused, so an old link cannot show other data.

-- A run exists from its first file until its last is deleted.
CREATE TABLE runs (
    id      INTEGER PRIMARY KEY AUTOINCREMENT,
    name    TEXT NOT NULL UNIQUE,
    created TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ')),
    updated TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ'))  -- last upload or deletion
);

-- An uploaded file, or a member of an uploaded archive. Runs share equal bytes on disk.
CREATE TABLE files (
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    run        INTEGER NOT NULL REFERENCES runs,
    -- A run's files with one source are read together. It is their merge key; or the hash, for a
    -- file that stands alone; or the hash and the name, for a companion.
    source     TEXT NOT NULL,
    name       TEXT NOT NULL,     -- a label, never a path
    sha256     TEXT NOT NULL,     -- of the bytes as uploaded; their name in originals/
    size_bytes INTEGER NOT NULL,  -- as uploaded
    is_wrapped INTEGER NOT NULL,  -- 1 if the daemon compressed it with zstd
    -- 1 while every uploader still waits for the result, and so would be told of a failure.
    -- Such a file is removed if its analysis fails.
    is_on_trial INTEGER NOT NULL,
    UNIQUE (run, source, name)
);
CREATE INDEX files_by_content ON files (sha256, run);

-- What is made from a source: its traces, or a companion. The queued rows are the job queue.
CREATE TABLE traces (
    id       INTEGER PRIMARY KEY AUTOINCREMENT,
    run      INTEGER NOT NULL REFERENCES runs,
    source   TEXT NOT NULL,               -- as in files
    part     INTEGER NOT NULL DEFAULT 0,  -- which of the source's traces it is
    part_count   INTEGER NOT NULL DEFAULT 1,  -- known once the first part has been read
    is_companion INTEGER NOT NULL DEFAULT 0,
    status   TEXT NOT NULL DEFAULT 'queued'
             CHECK (status IN ('queued', 'running', 'ready', 'failed')),
    attempts INTEGER NOT NULL DEFAULT 0,  -- analyses begun and never ended: the process died
    error    TEXT,                        -- why it failed
    revision TEXT,                        -- names its derived file; random, and new with each
    analyser TEXT,                        -- the analysis version and model that gave this result;
                                          -- NULL after a failure that the next start should retry
    inputs   TEXT NOT NULL DEFAULT '',    -- the files and lenders that it was given; when they
                                          -- change, it is queued again

    -- From the latest summary, for lists and for grouping into captures.
    rank            INTEGER,
    world_size      INTEGER,
    origin_ns       INTEGER,
    duration_ns     INTEGER,
    first_step      INTEGER,  -- the lowest and highest step numbers
    last_step       INTEGER,
    host            TEXT,
    gpu             TEXT,
    step_us         REAL,
    join_key        TEXT,
    captures_graphs INTEGER NOT NULL DEFAULT 0,
    borrows_graphs  INTEGER NOT NULL DEFAULT 0,  -- it replays graphs and captures none
    UNIQUE (run, source, part)
);
CREATE INDEX job_order ON traces (attempts, borrows_graphs) WHERE status = 'queued';
CREATE INDEX graph_lenders ON traces (run, coalesce(rank, 0)) WHERE captures_graphs;
CREATE INDEX graph_borrowers ON traces (run, coalesce(rank, 0)) WHERE borrows_graphs;
CREATE INDEX joins ON traces (run, join_key, is_companion, rank) WHERE join_key IS NOT NULL;

-- Which row adds to which, by the rules of core/analysis/dependencies.h. Each case is apart, to use an index.
CREATE VIEW loans (borrower, borrower_status, lender, lender_status) AS
    SELECT b.id, b.status, l.id, l.status FROM traces b JOIN traces l USING (run)
    WHERE b.borrows_graphs AND l.captures_graphs AND coalesce(l.rank, 0) = coalesce(b.rank, 0)
UNION ALL
    SELECT b.id, b.status, l.id, l.status FROM traces b JOIN traces l USING (run, join_key)
    WHERE b.is_companion = 0 AND l.is_companion = 1 AND l.rank = b.rank
UNION ALL
    SELECT b.id, b.status, l.id, l.status FROM traces b JOIN traces l USING (run, join_key)
    WHERE b.is_companion = 0 AND l.is_companion = 1 AND l.rank IS NULL
UNION ALL
    SELECT b.id, b.status, l.id, l.status FROM traces b JOIN traces l USING (run, join_key)
    WHERE b.is_companion = 0 AND l.is_companion = 1 AND b.rank IS NULL AND l.rank IS NOT NULL;

-- Apart from traces, so that scanning a run of many ranks reads little.
CREATE TABLE summaries (
    trace   INTEGER PRIMARY KEY REFERENCES traces ON DELETE CASCADE,
    summary TEXT NOT NULL  -- JSON, as GET /traces/{id} or /companions/{id} gives it
);
