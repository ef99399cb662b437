-- database: trace
-- include: tests/unit/test_db_rows.h

-- fragment: gpu_tracks
tracks WHERE is_gpu

-- statement: gpu_tracks_from
SELECT id, process, name FROM ${gpu_tracks} AND id >= :first_id ORDER BY id;

-- statement: track_summary
-- types: mean_process real?, last_name text?
SELECT count(*) AS track_count, avg(process) AS mean_process, max(name) AS last_name
FROM tracks WHERE name != '--  :not_a_parameter' AND id % ${TRACK_STRIDE} = :remainder;

-- statement: rename_tracks
-- types: :process int?
UPDATE tracks SET name = $name WHERE process IS :process;
