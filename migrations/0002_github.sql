-- Webhooks that were acknowledged. `due_at` and `holder` work as in task_runs.
CREATE TABLE webhooks (
    -- Names what the payload means, since GitHub may send one event under two delivery ids.
    id TEXT PRIMARY KEY,
    repository_id BIGINT NOT NULL,
    notice TEXT NOT NULL,
    -- In microseconds, and rising: it also orders a repository's webhooks.
    arrival BIGINT NOT NULL,
    due_at BIGINT,
    holder TEXT,
    attempts BIGINT NOT NULL DEFAULT 0,
    error TEXT
);
CREATE INDEX webhooks_pending ON webhooks (repository_id, arrival) WHERE due_at IS NOT NULL;

CREATE TABLE issue_runs (
    run_id TEXT PRIMARY KEY REFERENCES task_runs (id),
    webhook_id TEXT NOT NULL UNIQUE,
    repository_id BIGINT NOT NULL,
    repository TEXT NOT NULL,
    issue BIGINT NOT NULL,
    base_branch TEXT NOT NULL,
    pull BIGINT
);
CREATE INDEX issue_runs_by_issue ON issue_runs (repository_id, issue);
CREATE INDEX issue_runs_by_pull ON issue_runs (repository_id, pull);

-- What people have been shown, which is all that they can approve.
CREATE TABLE posted_verdicts (
    run_id TEXT NOT NULL REFERENCES task_runs (id),
    head TEXT NOT NULL,
    verdict TEXT NOT NULL,
    posted_at BIGINT NOT NULL,
    -- The same moment by GitHub's clock, which is the one that dates comments.
    github_time BIGINT,
    PRIMARY KEY (run_id, head)
);
CREATE INDEX posted_verdicts_by_head ON posted_verdicts (head);

-- A write to GitHub is noted here before it is sent. A row without a result may or may not have
-- landed, and is looked up on GitHub before it is sent again.
CREATE TABLE outbox (
    marker TEXT PRIMARY KEY,
    result TEXT,
    created_at BIGINT NOT NULL
);
