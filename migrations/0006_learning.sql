-- The lessons and routes that a run was given when it began.
ALTER TABLE task_runs ADD COLUMN context TEXT;

-- A decision about a recipe's version or a lesson has a repository in place of a run. The triggers
-- that keep the table append-only differ between the databases, and are in store/audit.rs.
CREATE TABLE audit_log_new (
    -- Names what caused the decision, so that handling that twice records it once.
    id TEXT PRIMARY KEY,
    run_id TEXT REFERENCES task_runs (id),
    actor TEXT NOT NULL,
    action TEXT NOT NULL,
    detail TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    repository TEXT
);
INSERT INTO audit_log_new (id, run_id, actor, action, detail, created_at)
SELECT id, run_id, actor, action, detail, created_at FROM audit_log;
DROP TABLE audit_log;
ALTER TABLE audit_log_new RENAME TO audit_log;
CREATE INDEX audit_log_by_run ON audit_log (run_id);

-- No table below refers to task_runs, since the Action keeps them apart from any issue's runs. Of
-- two copies of a row, the one with the later `updated_at` stands.

CREATE TABLE memory_entries (
    repository TEXT NOT NULL,
    id TEXT NOT NULL,
    namespace TEXT NOT NULL,
    -- Empty for a lesson that holds for every recipe.
    recipe TEXT NOT NULL,
    node_id TEXT NOT NULL,
    text TEXT NOT NULL,
    detail TEXT NOT NULL,
    -- A JSON array of the words by which it is found.
    terms TEXT NOT NULL,
    -- The last run that taught it. memory_evidence has them all.
    run_id TEXT NOT NULL,
    agent_version_id TEXT NOT NULL,
    seen BIGINT NOT NULL DEFAULT 0,
    helped BIGINT NOT NULL DEFAULT 0,
    missed BIGINT NOT NULL DEFAULT 0,
    -- The moment at which its weight is 1. It sorts as the weight does, whatever the date.
    standing BIGINT NOT NULL DEFAULT 0,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    PRIMARY KEY (repository, id)
);
CREATE INDEX memory_entries_by_standing ON memory_entries (repository, namespace, recipe, standing);

CREATE TABLE memory_terms (
    repository TEXT NOT NULL,
    entry_id TEXT NOT NULL,
    term TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    PRIMARY KEY (repository, entry_id, term)
);
CREATE INDEX memory_terms_by_age ON memory_terms (repository, term, created_at, entry_id);

-- Each time that a run taught a lesson, or was given one.
CREATE TABLE memory_evidence (
    repository TEXT NOT NULL,
    run_id TEXT NOT NULL,
    -- Names the observation, so that a run that is driven again counts once.
    mark TEXT NOT NULL,
    entry_id TEXT NOT NULL,
    -- `taught` or `given`.
    kind TEXT NOT NULL,
    task_id TEXT NOT NULL,
    node_id TEXT NOT NULL,
    agent_version_id TEXT NOT NULL,
    updated_at BIGINT NOT NULL,
    PRIMARY KEY (repository, run_id, mark)
);
CREATE INDEX memory_evidence_by_entry ON memory_evidence (repository, entry_id);

CREATE TABLE run_outcomes (
    repository TEXT NOT NULL,
    run_id TEXT NOT NULL,
    task_id TEXT NOT NULL,
    recipe TEXT NOT NULL,
    verdict TEXT NOT NULL,
    -- `open`, `rejected`, `merged` or `reverted`.
    fate TEXT NOT NULL,
    -- 1 if the agents' own patch is proven, and nobody has rejected or reverted it.
    is_success BIGINT NOT NULL,
    cost_usd DOUBLE PRECISION NOT NULL,
    -- JSON: what the patch is known by in a branch's history.
    patch TEXT,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    PRIMARY KEY (repository, run_id)
);
CREATE INDEX run_outcomes_by_fate ON run_outcomes (repository, fate, created_at);

-- The sums of run_outcomes. Every change to a repository's memory locks its row here first.
CREATE TABLE track_records (
    repository TEXT PRIMARY KEY,
    runs BIGINT NOT NULL DEFAULT 0,
    proven BIGINT NOT NULL DEFAULT 0,
    merged BIGINT NOT NULL DEFAULT 0,
    rejected BIGINT NOT NULL DEFAULT 0,
    reverted BIGINT NOT NULL DEFAULT 0,
    pulls_merged BIGINT NOT NULL DEFAULT 0,
    cost_usd DOUBLE PRECISION NOT NULL DEFAULT 0
);

CREATE TABLE agent_run_stats (
    repository TEXT NOT NULL,
    run_id TEXT NOT NULL,
    recipe TEXT NOT NULL,
    role TEXT NOT NULL,
    lane TEXT NOT NULL,
    provider TEXT NOT NULL,
    model TEXT NOT NULL,
    node_id TEXT NOT NULL,
    agent_version_id TEXT NOT NULL,
    -- 0 if the provider failed, so that the next in the lane had to take over.
    has_answered BIGINT NOT NULL,
    cost_usd DOUBLE PRECISION NOT NULL,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    PRIMARY KEY (repository, run_id, recipe, role, lane, provider)
);
CREATE INDEX agent_run_stats_by_age ON agent_run_stats (repository, recipe, role, lane, created_at);

CREATE TABLE workflow_versions (
    repository TEXT NOT NULL,
    id TEXT NOT NULL,
    recipe TEXT NOT NULL,
    amendment TEXT NOT NULL,
    -- The pattern that it answers, and the run in which that was proposed.
    entry_id TEXT,
    run_id TEXT,
    -- `candidate`, `promoted`, `quarantined` or `rolled_back`.
    status TEXT NOT NULL,
    reason TEXT NOT NULL,
    -- Of the recipe as it was written when this was promoted.
    recipe_digest TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    -- Of the last decision on it, and 0 before the first.
    updated_at BIGINT NOT NULL,
    PRIMARY KEY (repository, id)
);

-- A proven run, which counts once its outcome says that it was merged.
CREATE TABLE benchmark_tasks (
    repository TEXT NOT NULL,
    run_id TEXT NOT NULL,
    recipe TEXT NOT NULL,
    -- JSON, and NULL once it is forgotten.
    task TEXT,
    updated_at BIGINT NOT NULL,
    PRIMARY KEY (repository, run_id)
);

CREATE TABLE benchmark_results (
    repository TEXT NOT NULL,
    -- The trial's own run.
    run_id TEXT NOT NULL,
    recipe TEXT NOT NULL,
    -- Empty for the recipe as it is written.
    version_id TEXT NOT NULL,
    task_id TEXT NOT NULL,
    is_solved BIGINT NOT NULL,
    cost_usd DOUBLE PRECISION NOT NULL,
    updated_at BIGINT NOT NULL,
    PRIMARY KEY (repository, run_id)
);
