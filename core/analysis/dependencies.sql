-- database: companion

-- statement: matching_companion
-- An unknown rank, on either file, matches any rank.
-- types: :rank int?
SELECT kind, file_name FROM info WHERE join_key = $join_key AND coalesce(rank = :rank, TRUE);
