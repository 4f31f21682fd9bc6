-- Which of a run's files are in the object store: JSON, by path. Only the run's holder writes it.
CREATE TABLE evidence_indexes (
    run_id TEXT PRIMARY KEY REFERENCES task_runs (id),
    files TEXT NOT NULL
);

-- When a worker last took one of a repository's runs, in microseconds. Claims lock this row.
CREATE TABLE repository_turns (
    repository_id BIGINT PRIMARY KEY,
    served_at BIGINT NOT NULL
);

-- How many of the `attempts` ended in an outage.
ALTER TABLE task_runs ADD COLUMN outages BIGINT NOT NULL DEFAULT 0;
ALTER TABLE webhooks ADD COLUMN outages BIGINT NOT NULL DEFAULT 0;

-- Lets the metrics count runs without reading them.
CREATE INDEX task_runs_by_standing ON task_runs (status, verdict) WHERE parent_id IS NULL;
