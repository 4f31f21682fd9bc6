-- Every statement runs on both SQLite and PostgreSQL, so: TEXT for ids and JSON, and BIGINT for
-- counts and for times, which are milliseconds since 1970.

CREATE TABLE task_runs (
    id TEXT PRIMARY KEY,
    recipe TEXT NOT NULL,
    status TEXT NOT NULL,
    verdict TEXT,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    request TEXT NOT NULL,
    judgement TEXT,
    note TEXT,
    branch TEXT,
    -- When a worker may next take the run. While one holds it, this is the end of the lease.
    due_at BIGINT,
    holder TEXT,
    -- Rises with each new holder. Every write by a holder checks it.
    fence BIGINT NOT NULL DEFAULT 0,
    -- Rises when something happens that the run should look at, so none is lost while it is held.
    wakeups BIGINT NOT NULL DEFAULT 0,
    -- Claims since the run last came to rest.
    attempts BIGINT NOT NULL DEFAULT 0
);
CREATE INDEX task_runs_by_age ON task_runs (created_at);
CREATE INDEX task_runs_due ON task_runs (due_at) WHERE due_at IS NOT NULL;

CREATE TABLE run_events (
    run_id TEXT NOT NULL REFERENCES task_runs (id),
    seq BIGINT NOT NULL,
    kind TEXT NOT NULL,
    detail TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    PRIMARY KEY (run_id, seq)
);

CREATE TABLE checkpoints (
    run_id TEXT NOT NULL REFERENCES task_runs (id),
    step_id TEXT NOT NULL,
    output TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    PRIMARY KEY (run_id, step_id)
);

CREATE TABLE node_checkpoints (
    run_id TEXT NOT NULL REFERENCES task_runs (id),
    node_id TEXT NOT NULL,
    round BIGINT NOT NULL,
    input_hash TEXT NOT NULL,
    output TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    PRIMARY KEY (run_id, node_id, round, input_hash)
);

CREATE TABLE artifact_records (
    run_id TEXT NOT NULL REFERENCES task_runs (id),
    path TEXT NOT NULL,
    sha256 TEXT NOT NULL,
    bytes BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    PRIMARY KEY (run_id, path)
);

CREATE TABLE model_costs (
    run_id TEXT NOT NULL REFERENCES task_runs (id),
    node_id TEXT NOT NULL,
    lane TEXT NOT NULL,
    provider TEXT NOT NULL,
    model TEXT NOT NULL,
    input_tokens BIGINT NOT NULL,
    cached_tokens BIGINT NOT NULL,
    output_tokens BIGINT NOT NULL,
    cost_usd DOUBLE PRECISION NOT NULL,
    created_at BIGINT NOT NULL
);
CREATE INDEX model_costs_by_run ON model_costs (run_id);
CREATE INDEX model_costs_by_age ON model_costs (created_at);

-- A commit to judge in place of the implementer's: a person's push, or a merge of a newer base.
CREATE TABLE revisions (
    run_id TEXT NOT NULL REFERENCES task_runs (id),
    seq BIGINT NOT NULL,
    revision TEXT NOT NULL,
    PRIMARY KEY (run_id, seq)
);

-- People's decisions. Rows are only ever added.
CREATE TABLE audit_log (
    -- Names what caused the decision, so that handling that twice records it once.
    id TEXT PRIMARY KEY,
    run_id TEXT NOT NULL REFERENCES task_runs (id),
    actor TEXT NOT NULL,
    action TEXT NOT NULL,
    detail TEXT NOT NULL,
    created_at BIGINT NOT NULL
);
CREATE INDEX audit_log_by_run ON audit_log (run_id);
