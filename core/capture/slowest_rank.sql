-- The definition of a capture's step time, on a table or CTE `step_times` with the columns of
-- schema/capture/step_times.sql. The summary metrics and the run list both use it.

-- fragment: is_comparable_rank
-- A truncated file may lack its steps or its GPU events. Its times then measure something other than
-- those of the other ranks.
2 * has_steps + has_gpu_work = (SELECT max(2 * has_steps + has_gpu_work) FROM step_times)

-- fragment: from_slowest_rank
-- The rank whose step time is that of the capture.
FROM step_times WHERE ${is_comparable_rank} ORDER BY step_ns DESC, rank, trace LIMIT 1

-- fragment: from_slowest_rank_by_mean
FROM step_times WHERE ${is_comparable_rank} ORDER BY mean_step_ns DESC, rank, trace LIMIT 1
