-- Each keeps a query that is asked all the time from reading the whole history.

-- Every event looks for runs that know its repository by another name.
CREATE INDEX issue_runs_by_description ON issue_runs (repository_id, repository);

-- Every call to a model adds up the day's costs.
DROP INDEX model_costs_by_age;
CREATE INDEX model_costs_by_age ON model_costs (created_at, repository, cost_usd);

-- A lesson is weighed by its latest evidence.
DROP INDEX memory_evidence_by_entry;
CREATE INDEX memory_evidence_by_entry ON memory_evidence (repository, entry_id, kind, updated_at);

-- What `gc` has yet to remove.
CREATE INDEX task_runs_uncollected ON task_runs (created_at) WHERE collected_at IS NULL;
CREATE INDEX webhooks_unforgotten ON webhooks (arrival) WHERE due_at IS NULL AND notice <> '';
