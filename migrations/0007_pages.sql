-- What the list of runs filters and adds up, on the run's own row so that an index can hold it.
-- The names are in no other table, so no join that people have written becomes ambiguous.

-- GitHub's id of the repository, for a run at the top. 0 for a child, and for a local run.
ALTER TABLE task_runs ADD COLUMN on_repository BIGINT NOT NULL DEFAULT 0;
UPDATE task_runs SET on_repository = COALESCE((SELECT repository_id FROM issue_runs WHERE run_id = task_runs.id), 0);
-- The sum of model_costs for a run at the top and the runs below it. 0 for a child.
ALTER TABLE task_runs ADD COLUMN spent_usd DOUBLE PRECISION NOT NULL DEFAULT 0.0;
UPDATE task_runs SET spent_usd =
    (SELECT COALESCE(SUM(cost_usd), 0.0) FROM model_costs WHERE run_id = task_runs.id)
    + (SELECT COALESCE(SUM(call.cost_usd), 0.0) FROM model_costs call
       JOIN task_runs child ON child.id = call.run_id WHERE child.root_id = task_runs.id)
WHERE parent_id IS NULL;

-- Each answers its query under any filter, with no sort and no visit to a row, which is large.
CREATE INDEX task_runs_listed ON task_runs
    (created_at, id, on_repository, verdict, status, recipe, parent_id);
CREATE INDEX task_runs_by_day ON task_runs
    ((created_at / 86400000), verdict, on_repository, status, recipe, parent_id, spent_usd, created_at);
CREATE INDEX issue_runs_by_issue_alone ON issue_runs (issue);
CREATE INDEX issue_runs_by_pull_alone ON issue_runs (pull);

-- Who is signed in to the pages.
CREATE TABLE sessions (
    -- The SHA-256 of the cookie, so that a copy of the database signs nobody in.
    id TEXT PRIMARY KEY,
    viewer TEXT NOT NULL,
    expires_at BIGINT NOT NULL
);
