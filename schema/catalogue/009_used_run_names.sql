-- Every name that a run has or had, or that was reserved for one. Rows outlive their runs: an
-- automatic name is never one of these, so a shared link cannot open another run.
CREATE TABLE used_run_names (name TEXT PRIMARY KEY) WITHOUT ROWID;
INSERT INTO used_run_names
    SELECT name FROM runs UNION SELECT name FROM former_names
    UNION SELECT deleted_name FROM baselines WHERE deleted_name IS NOT NULL;

CREATE TRIGGER run_added AFTER INSERT ON runs BEGIN
    INSERT OR IGNORE INTO used_run_names VALUES (new.name);
END;
CREATE TRIGGER run_renamed AFTER UPDATE OF name ON runs BEGIN
    INSERT OR IGNORE INTO used_run_names VALUES (new.name);
END;
