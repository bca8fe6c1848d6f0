-- What only a fleet needs. The files one folder up come first, and hold the rest.

-- Its one row names the store, and the key with which its files are sealed.
CREATE TABLE fleet (
    owner TEXT NOT NULL,
    key   TEXT NOT NULL DEFAULT ''      -- a fingerprint
);
INSERT INTO fleet (owner) VALUES ('s' || substr(replace(gen_random_uuid()::text, '-', ''), 18, 15));

-- Leases go by the database's clock alone. Nobody could renew one while the database was away,
-- so none runs out just after its start.
CREATE FUNCTION lease_left(lease TIMESTAMPTZ) RETURNS INTERVAL LANGUAGE sql AS $$
    SELECT CASE WHEN lease IS NULL THEN INTERVAL '0'
        ELSE greatest(lease, pg_postmaster_start_time() + INTERVAL '15 s', clock_timestamp()) - clock_timestamp() END
$$;
CREATE FUNCTION lease_live(lease TIMESTAMPTZ) RETURNS BOOLEAN LANGUAGE sql AS $$
    SELECT lease_left(lease) > INTERVAL '1 ms'
$$;

ALTER TABLE holders
    ADD lease  TIMESTAMPTZ,              -- null once the job is given up
    ADD worker TEXT NOT NULL DEFAULT '', -- the last that held the job
    ADD UNIQUE (run, job, epoch);        -- so that FOR KEY SHARE holds off a new epoch

CREATE TABLE fleet_workers (
    id    TEXT PRIMARY KEY,
    body  TEXT NOT NULL,                -- JSON: Worker
    lease TIMESTAMPTZ NOT NULL
);

-- A run is entered here once all its sources are stored.
CREATE TABLE fleet_runs (
    run  TEXT PRIMARY KEY REFERENCES runs (id) ON DELETE CASCADE,
    stop INTEGER NOT NULL DEFAULT 0
);

-- The folders that travel between machines. An area is one folder of one run.
CREATE TABLE fleet_files (
    run      TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    area     TEXT NOT NULL,
    path     BYTEA NOT NULL,
    mode     BIGINT NOT NULL,
    size     BIGINT NOT NULL,
    content  TEXT NOT NULL,             -- names its chunks
    PRIMARY KEY (run, area, path)
);

CREATE TABLE fleet_chunks (
    run     TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    area    TEXT NOT NULL,
    content TEXT NOT NULL,
    start   BIGINT NOT NULL,
    sealed  BYTEA NOT NULL,
    PRIMARY KEY (run, area, content, start)
);
ALTER TABLE fleet_chunks ALTER sealed SET STORAGE EXTERNAL;
