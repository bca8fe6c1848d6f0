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

-- One row holds all the findings of a job run, for a search spends its time on rows, not on bytes.
CREATE TABLE history_findings (
    job_run  INTEGER PRIMARY KEY REFERENCES history_jobs (id) ON DELETE CASCADE,
    findings TEXT NOT NULL      -- kind, signature, source, name and text of each, every one ended by U+001F
);

-- The findings' signatures again, to tell whether a failure was seen before.
CREATE TABLE history_signatures (
    job_run   BIGINT NOT NULL REFERENCES history_jobs (id) ON DELETE CASCADE,
    signature BIGINT NOT NULL,
    PRIMARY KEY (job_run, signature)
) WITHOUT ROWID;
CREATE INDEX history_signatures_by_value ON history_signatures (signature);
