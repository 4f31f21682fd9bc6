-- A child run names the run that started it, and the run at the top, whose budget they all share.
ALTER TABLE task_runs ADD COLUMN parent_id TEXT REFERENCES task_runs (id);
ALTER TABLE task_runs ADD COLUMN root_id TEXT REFERENCES task_runs (id);
CREATE INDEX task_runs_by_root ON task_runs (root_id) WHERE root_id IS NOT NULL;
-- When `gc` removed the run's evidence and checkpoints.
ALTER TABLE task_runs ADD COLUMN collected_at BIGINT;

-- The order in which a run's checkpoints were written, across both ledgers. It is their id too.
ALTER TABLE checkpoints ADD COLUMN seq BIGINT NOT NULL DEFAULT 0;
ALTER TABLE node_checkpoints ADD COLUMN seq BIGINT NOT NULL DEFAULT 0;
-- `succeeded`, or `failed` for one that `run --resume` dispatches again.
ALTER TABLE checkpoints ADD COLUMN status TEXT NOT NULL DEFAULT 'succeeded';
ALTER TABLE node_checkpoints ADD COLUMN status TEXT NOT NULL DEFAULT 'succeeded';
ALTER TABLE node_checkpoints ADD COLUMN output_hash TEXT;
