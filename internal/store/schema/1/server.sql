-- Its one row is written first in each of the server's transactions, which puts them in a line on any database.
CREATE TABLE server_turn (turn BIGINT NOT NULL);
INSERT INTO server_turn (turn) VALUES (0);

-- Work that must be done once, whatever crashes. A finished row stays for a while, to refuse its id.
CREATE TABLE server_tasks (
    number   INTEGER PRIMARY KEY AUTOINCREMENT,
    id       TEXT NOT NULL UNIQUE,
    kind     TEXT NOT NULL,
    lane     TEXT NOT NULL,             -- the tasks of one lane are done one at a time, in order
    payload  TEXT NOT NULL,             -- JSON
    created  BIGINT NOT NULL,
    due      BIGINT NOT NULL,
    attempts INTEGER NOT NULL DEFAULT 0,
    problem  TEXT NOT NULL DEFAULT '',
    holder   TEXT NOT NULL DEFAULT '',
    lease    BIGINT NOT NULL DEFAULT 0,
    finished BIGINT NOT NULL DEFAULT 0
);
CREATE INDEX server_tasks_open ON server_tasks (kind, number) WHERE finished = 0;
CREATE INDEX server_tasks_by_lane ON server_tasks (lane, number) WHERE finished = 0;

-- Small documents: a source's last good commit, what is known of a pull request, whether a job is failing.
CREATE TABLE server_notes (
    name    TEXT PRIMARY KEY,
    body    TEXT NOT NULL,              -- JSON
    written BIGINT NOT NULL
);

-- A run that was asked for. It enters the table of runs, under the same id, once it has been planned.
CREATE TABLE server_launches (
    number   INTEGER PRIMARY KEY AUTOINCREMENT,
    id       TEXT NOT NULL UNIQUE,
    cause    TEXT NOT NULL UNIQUE,
    source   TEXT NOT NULL,
    kind     TEXT NOT NULL,
    pull     INTEGER NOT NULL,          -- 0 where it tests no pull request
    revision TEXT NOT NULL,
    refs     TEXT NOT NULL,             -- JSON: result.Refs, or null
    asker    TEXT NOT NULL,
    status   TEXT NOT NULL,
    cancel   TEXT NOT NULL DEFAULT '',  -- why it is to stop
    problem  TEXT NOT NULL DEFAULT '',
    created  BIGINT NOT NULL,
    finished BIGINT NOT NULL DEFAULT 0
);
CREATE INDEX server_launches_open ON server_launches (number) WHERE finished = 0;
CREATE INDEX server_launches_by_pull ON server_launches (source, pull, number);

CREATE TABLE server_jobs (
    run      TEXT NOT NULL REFERENCES server_launches (id) ON DELETE CASCADE,
    job      TEXT NOT NULL,
    source   TEXT NOT NULL,
    pull     INTEGER NOT NULL,
    created  BIGINT NOT NULL,
    wanted   INTEGER NOT NULL,          -- 0 for a job that runs only because another needs it
    optional INTEGER NOT NULL,
    provider TEXT NOT NULL,
    arch     TEXT NOT NULL,
    status   TEXT NOT NULL,
    stage    TEXT NOT NULL DEFAULT '',
    message  TEXT NOT NULL DEFAULT '',
    started  BIGINT NOT NULL DEFAULT 0,
    finished BIGINT NOT NULL DEFAULT 0,
    PRIMARY KEY (run, job)
);
CREATE INDEX server_jobs_by_name ON server_jobs (source, pull, job, created);

CREATE TABLE server_schedules (
    source  TEXT NOT NULL,
    job     TEXT NOT NULL,
    spec    TEXT NOT NULL,
    reached BIGINT NOT NULL,            -- every slot up to here is recorded; 0 before an interval's first
    PRIMARY KEY (source, job)
);

CREATE TABLE server_slots (
    source  TEXT NOT NULL,
    job     TEXT NOT NULL,
    slot    BIGINT NOT NULL,
    outcome TEXT NOT NULL,
    reason  TEXT NOT NULL,
    run     TEXT NOT NULL,
    PRIMARY KEY (source, job, slot)
);
CREATE INDEX server_slots_in_order ON server_slots (slot);
