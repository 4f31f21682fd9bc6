-- What a repository's daily budget adds up.
ALTER TABLE model_costs ADD COLUMN repository TEXT NOT NULL DEFAULT '';
ALTER TABLE model_costs ADD COLUMN round BIGINT NOT NULL DEFAULT 1;
ALTER TABLE model_costs ADD COLUMN transport TEXT NOT NULL DEFAULT '';
-- The SHA-256 of the node's prompt, which the calls of one dispatch share.
ALTER TABLE model_costs ADD COLUMN prompt_hash TEXT NOT NULL DEFAULT '';
ALTER TABLE model_costs ADD COLUMN cache_write_tokens BIGINT NOT NULL DEFAULT 0;
-- 0 for a model with no known price, whose tokens are capped instead.
ALTER TABLE model_costs ADD COLUMN is_priced BIGINT NOT NULL DEFAULT 1;
