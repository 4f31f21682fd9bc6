-- Tells whether a worker is at one of a repository's webhooks, however many wait.
CREATE INDEX webhooks_held ON webhooks (repository_id) WHERE holder IS NOT NULL;
