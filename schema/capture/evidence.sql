-- What the findings need beyond the other tables. docs/reference/findings.md explains the terms.

-- Groups whose latency for a large message exceeds that of the median group of the same
-- description and size. Only complete collectives count.
CREATE TABLE slow_groups (
    process_group   INTEGER NOT NULL REFERENCES groups,
    op              TEXT NOT NULL,
    bytes           INTEGER NOT NULL,
    count           INTEGER NOT NULL,
    latency_ns      REAL NOT NULL,  -- the mean
    peer_latency_ns REAL NOT NULL,
    peer_span       TEXT,           -- the median group's
    exposed_share   REAL NOT NULL,  -- of its members' time in them, from 0 to 1
    collective      INTEGER NOT NULL REFERENCES collectives  -- the slowest
);
