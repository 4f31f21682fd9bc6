-- Set for a run that only judges someone's pull request, whose number is then in `issue`.
ALTER TABLE issue_runs ADD COLUMN candidate TEXT;

-- What runs in other databases have spent, since each job of the Action has a database of its own.
CREATE TABLE costs_elsewhere (
    cost_usd DOUBLE PRECISION NOT NULL,
    created_at BIGINT NOT NULL
);
