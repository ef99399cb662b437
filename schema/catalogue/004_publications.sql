-- What was published to MLflow, and what remains to be.

-- A run's latest publication. The queued rows are the publisher's queue.
CREATE TABLE publications (
    run          INTEGER PRIMARY KEY REFERENCES runs ON DELETE CASCADE,
    status       TEXT NOT NULL DEFAULT 'queued'
                 CHECK (status IN ('queued', 'running', 'done', 'failed', 'cancelled')),
    is_automatic INTEGER NOT NULL,
    options      TEXT NOT NULL DEFAULT '{}',  -- JSON: those of the last request
    error        TEXT,                        -- of the last attempt
    failures     INTEGER NOT NULL DEFAULT 0,  -- in a row; the back-off grows with them
    crashes      INTEGER NOT NULL DEFAULT 0,  -- attempts begun and never ended: the process died
    due          TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ')),  -- of the next attempt
    published    TEXT,                        -- the end of the last that succeeded
    -- The run's last change when the last attempt began; NULL if traces were still pending.
    seen         TEXT,

    -- Tags the MLflow run that is created, so that it is found again and known to be ours.
    mark          TEXT NOT NULL DEFAULT (lower(hex(randomblob(16)))),
    -- The MLflow run that was last reached.
    tracking_url  TEXT,
    mlflow_run_id TEXT,
    url           TEXT,
    label         TEXT,                       -- the run's label mlflow_run_id at that time
    uploads       TEXT NOT NULL DEFAULT '{}'  -- JSON: what it was sent; see mlflow/publication.c
);
CREATE INDEX publication_order ON publications (is_automatic, due) WHERE status = 'queued';

-- One row while publishing is automatic. Runs that have not changed since then are left alone.
CREATE TABLE automatic_publishing (since TEXT NOT NULL);
