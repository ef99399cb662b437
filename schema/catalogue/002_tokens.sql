-- Access tokens, and the browsers that have signed in with them. Only hashes of the secrets are
-- kept. The secrets are 256 random bits, so a slow or salted hash would add nothing.

-- Revoking a token deletes its row.
CREATE TABLE tokens (
    id        INTEGER PRIMARY KEY AUTOINCREMENT,
    name      TEXT NOT NULL UNIQUE,
    scope     TEXT NOT NULL CHECK (scope IN ('read', 'write', 'admin')),
    sha256    TEXT NOT NULL UNIQUE,
    created   TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ')),
    last_used TEXT  -- renewed at most once a minute; NULL if it was never used
);

CREATE TABLE sessions (
    id      INTEGER PRIMARY KEY,
    sha256  TEXT NOT NULL UNIQUE,  -- of the cookie's value
    token   INTEGER NOT NULL REFERENCES tokens ON DELETE CASCADE,
    expires TEXT NOT NULL
);
CREATE INDEX sessions_by_token ON sessions (token);

-- One row. Browsers share cookies among a host's ports, so each data folder names its own.
CREATE TABLE session_cookie (name TEXT NOT NULL);
INSERT INTO session_cookie VALUES ('tracedeck_' || lower(hex(randomblob(4))));
