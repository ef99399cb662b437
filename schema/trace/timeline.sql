-- The timeline, laid out and stored at several levels of detail.

-- What the timeline draws, from top to bottom. A row is a range of lanes, and the lanes of a trace are
-- numbered from 0 across its rows.
CREATE TABLE timeline_rows (
    id         INTEGER PRIMARY KEY,
    -- activity: the state of a device, or of the host in a trace without GPU work. Its four lanes
    --   hold computation, exposed communication, exposed copies and hidden communication.
    -- stream, marks: a GPU track's events, and its other spans.
    -- annotations, modules, operators, python, other: a thread's spans, one lane for each depth.
    kind       TEXT NOT NULL,
    track      INTEGER REFERENCES tracks,  -- NULL for activity
    is_gpu     INTEGER NOT NULL,
    device     INTEGER,
    first_lane INTEGER NOT NULL,
    lanes      INTEGER NOT NULL,
    spans      INTEGER NOT NULL
);

-- A lane's slices in time order, packed as core/db/encoding/timeline_slice.h describes. Level 0
-- has every span. At level L, the spans entirely within one bucket of 2^L ns are merged into one slice.
-- A lane has only the levels that are at most a quarter the size of its last.
CREATE TABLE timeline_chunks (
    id     INTEGER PRIMARY KEY,  -- in time order within a lane and level
    lane   INTEGER NOT NULL,
    level  INTEGER NOT NULL,
    end_ns INTEGER NOT NULL,     -- of its last slice
    slices BLOB NOT NULL
);
CREATE INDEX timeline_chunks_by_time ON timeline_chunks (lane, level, end_ns);

-- Intervals of a long lane, summed by name. A span adds its time to each interval that it overlaps,
-- and is counted where it starts. Intervals do not overlap, and need not cover the lane.
CREATE TABLE timeline_sums (
    lane     INTEGER NOT NULL,
    start_ns INTEGER NOT NULL,
    end_ns   INTEGER NOT NULL,
    sums     BLOB NOT NULL,  -- packed by core/analysis/timeline/lane_sums.c
    PRIMARY KEY (lane, start_ns)
) WITHOUT ROWID;
