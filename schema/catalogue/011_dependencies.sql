-- The files on which each trace's analysis depends: traces that captured the graphs that it replays,
-- and companions with its join key. Each case is a separate SELECT, so that it uses an index.
DROP VIEW loans;
CREATE VIEW dependencies (dependent, dependent_status, dependency, dependency_status) AS
    SELECT t.id, t.status, d.id, d.status FROM traces t JOIN traces d USING (run)
    WHERE t.borrows_graphs AND d.captures_graphs AND coalesce(d.rank, 0) = coalesce(t.rank, 0)
UNION ALL
    SELECT t.id, t.status, d.id, d.status FROM traces t JOIN traces d USING (run, join_key)
    WHERE t.is_companion = 0 AND d.is_companion = 1 AND d.rank = t.rank
UNION ALL
    SELECT t.id, t.status, d.id, d.status FROM traces t JOIN traces d USING (run, join_key)
    WHERE t.is_companion = 0 AND d.is_companion = 1 AND d.rank IS NULL
UNION ALL
    SELECT t.id, t.status, d.id, d.status FROM traces t JOIN traces d USING (run, join_key)
    WHERE t.is_companion = 0 AND d.is_companion = 1 AND t.rank IS NULL AND d.rank IS NOT NULL;
