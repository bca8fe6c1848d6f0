-- Finished job runs. They refer to no run, for they outlive its journal, and some are imported.
CREATE TABLE history_jobs (
    id         INTEGER PRIMARY KEY,
    job        TEXT NOT NULL,
    build_id   TEXT NOT NULL,
    run        TEXT NOT NULL,   -- empty when imported
    label      TEXT NOT NULL,
    provider   TEXT NOT NULL,
    arch       TEXT NOT NULL,
    type       TEXT NOT NULL,
    status     TEXT NOT NULL,
    started    BIGINT NOT NULL,
    finished   BIGINT NOT NULL,
    folder     TEXT NOT NULL,
    link       TEXT NOT NULL,
    roster     TEXT NOT NULL,   -- a digest in history_rosters
    disruption TEXT NOT NULL,   -- JSON: seconds by monitor
    UNIQUE (job, build_id)
);
-- Holds all that a search needs of the runs that do not match.
CREATE INDEX history_jobs_outline ON history_jobs (job, label, started, status);

-- The names of the tests that ran. Most runs of a job share one, where a row per pass would fill the disk.
CREATE TABLE history_rosters (
    digest TEXT PRIMARY KEY,
    names  BLOB NOT NULL        -- one a line; gzipped when long
);

CREATE TABLE history_findings (
    job_run   BIGINT NOT NULL REFERENCES history_jobs (id) ON DELETE CASCADE,
    position  INTEGER NOT NULL,
    kind      TEXT NOT NULL,
    signature BIGINT NOT NULL,  -- equal where two findings are the same failure; 0 for none
    source    TEXT NOT NULL,
    name      TEXT NOT NULL,
    text      TEXT NOT NULL,
    PRIMARY KEY (job_run, position)
);
CREATE INDEX history_findings_by_signature ON history_findings (signature, job_run) WHERE signature <> 0;
