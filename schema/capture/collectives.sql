-- Collectives, matched across ranks. docs/reference/ranks.md defines each metric.

CREATE TABLE groups (
    id          INTEGER PRIMARY KEY,
    name        TEXT,              -- NULL where the traces do not record it
    description TEXT,
    size        INTEGER,
    ranks       TEXT,              -- JSON: the members' global ranks
    present     INTEGER NOT NULL,  -- members whose trace is in the capture
    span        TEXT,              -- within_host or between_hosts
    is_inferred INTEGER NOT NULL   -- 1: the traces do not record its members
);

-- In order of their start. A send with its receive is one collective, send_recv.
CREATE TABLE collectives (
    id              INTEGER PRIMARY KEY,
    process_group   INTEGER NOT NULL REFERENCES groups,
    op              TEXT NOT NULL,
    name            TEXT,              -- as recorded, such as _allgather_base
    dtype           TEXT,
    bytes           INTEGER,           -- the full message; of an all-to-all, the mean rank's input
    seq             INTEGER,
    step            TEXT,              -- the step's name
    matched_by      TEXT,              -- seq, order or time; NULL with one participant
    holds_all       INTEGER NOT NULL,  -- 1: no rank can exit before the last has entered
    expected        INTEGER,           -- how many ranks take part
    present         INTEGER NOT NULL,  -- how many of them recorded it
    complete        INTEGER NOT NULL,
    span            TEXT,              -- within_host or between_hosts
    start_ns        INTEGER NOT NULL,  -- the earliest start
    duration_ns     INTEGER NOT NULL,  -- from there to the latest end
    latency_ns      INTEGER NOT NULL,  -- the shortest duration; an upper bound unless complete
    start_skew_ns   INTEGER,
    end_skew_ns     INTEGER,
    wait_ns         INTEGER,           -- summed over the participants
    comm_ns         INTEGER NOT NULL,  -- their durations, summed
    exposed_ns      INTEGER NOT NULL,  -- the part of comm_ns that overlaps no computation
    first_rank      INTEGER,           -- the first and the last to enter
    last_rank       INTEGER,
    caused_by       INTEGER,           -- the rank that wait_ns is attributed to
    algbw_gbps      REAL,              -- lower bounds unless complete
    busbw_gbps      REAL,
    -- all_to_all and all_to_allv:
    total_bytes     INTEGER,           -- the participants' inputs, summed
    throughput_gbps REAL,              -- total_bytes over duration_ns
    imbalance       REAL               -- the largest input over the mean
);

-- Each rank's part in a collective. The trace's table `collectives` has the same node.
CREATE TABLE participants (
    collective  INTEGER NOT NULL REFERENCES collectives,
    trace       INTEGER NOT NULL,
    rank        INTEGER,
    node        INTEGER NOT NULL,  -- in the trace
    role        TEXT,              -- send or recv
    bytes       INTEGER,           -- its input
    start_ns    INTEGER NOT NULL,
    duration_ns INTEGER NOT NULL,
    wait_ns     INTEGER,           -- NULL without a peer to compare
    transfer_ns INTEGER,           -- duration_ns - wait_ns
    exposed_ns  INTEGER NOT NULL,
    PRIMARY KEY (collective, trace)
) WITHOUT ROWID;

-- Bytes from rank to rank in all_to_all and all_to_allv, summed for each group.
CREATE TABLE traffic (
    process_group INTEGER NOT NULL REFERENCES groups,
    source        INTEGER NOT NULL,  -- global ranks
    target        INTEGER NOT NULL,
    bytes         INTEGER NOT NULL,
    count         INTEGER NOT NULL   -- collectives
);
