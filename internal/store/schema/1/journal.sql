CREATE TABLE runs (
    number   INTEGER PRIMARY KEY AUTOINCREMENT,
    id       TEXT NOT NULL UNIQUE,
    spec     TEXT NOT NULL,             -- JSON: Spec
    status   TEXT NOT NULL,
    started  BIGINT NOT NULL,           -- all times are Unix nanoseconds
    finished BIGINT NOT NULL DEFAULT 0,
    settled  INTEGER NOT NULL DEFAULT 0 -- 1 once gc has nothing more to do for it
);
CREATE INDEX runs_unsettled ON runs (number) WHERE settled = 0;

CREATE TABLE jobs (
    run      TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    name     TEXT NOT NULL,
    position INTEGER NOT NULL,
    build_id TEXT NOT NULL,
    plan     TEXT NOT NULL,             -- JSON: pipelines.Job, as admitted
    PRIMARY KEY (run, name)
);

-- Apart from jobs, so that taking a job does not rewrite its plan.
CREATE TABLE holders (
    run   TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    job   TEXT NOT NULL,
    epoch INTEGER NOT NULL,
    PRIMARY KEY (run, job)
) WITHOUT ROWID;

CREATE TABLE records (
    run   TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    job   TEXT NOT NULL,
    seq   INTEGER NOT NULL,
    epoch INTEGER NOT NULL,
    body  TEXT NOT NULL,                -- JSON: result.Record
    PRIMARY KEY (run, job, seq)
) WITHOUT ROWID;

-- A job's place in a provider's queue, or the capacity that it holds.
CREATE TABLE claims (
    provider TEXT NOT NULL,
    run      TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    job      TEXT NOT NULL,
    since    BIGINT NOT NULL,
    held     INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (run, job, provider)
);
CREATE INDEX claims_in_order ON claims (provider, held DESC, since);
