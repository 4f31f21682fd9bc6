//! What a run's holder writes: events, checkpoints, verdicts and status.

use anyhow::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlx::AnyConnection;

use super::{Artifact, Judgement, Lease, Revision, RunId, Store, json_column, now};
use crate::event::{Event, Status};

/// Names one execution of a node. Other inputs make it another execution.
#[derive(Debug, Clone)]
pub struct NodeKey {
    pub node: String,
    pub round: u32,
    pub input_hash: String,
}

/// Everything in one call of [`Lease::write`] lands together or not at all.
pub enum Entry<'a> {
    Event(&'a Event),
    Artifact(&'a Artifact),
    Step { step: &'a str, output: String },
    Node { key: &'a NodeKey, output: String },
    Revision(&'a Revision),
    Judgement(&'a Judgement),
    Branch(&'a str),
    Status { status: Status, note: Option<&'a str> },
}

impl<'a> Entry<'a> {
    pub fn step(step: &'a str, output: &impl Serialize) -> Result<Self> {
        Ok(Self::Step { step, output: serde_json::to_string(output)? })
    }

    pub fn node(key: &'a NodeKey, output: &impl Serialize) -> Result<Self> {
        Ok(Self::Node { key, output: serde_json::to_string(output)? })
    }

    async fn write(&self, run: &RunId, connection: &mut AnyConnection) -> Result<()> {
        let on_run = |sql| sqlx::query(sql).bind(run.as_str());
        let query = match self {
            Self::Event(event) => on_run(
                "INSERT INTO run_events (run_id, seq, kind, detail, created_at)
                 SELECT $1, COALESCE(MAX(seq), 0) + 1, $2, $3, $4 FROM run_events WHERE run_id = $1",
            )
            .bind(<&str>::from(*event))
            .bind(serde_json::to_string(event)?)
            .bind(now()),
            Self::Artifact(Artifact { path, sha256, bytes }) => on_run(
                "INSERT INTO artifact_records (run_id, path, sha256, bytes, created_at) VALUES ($1, $2, $3, $4, $5)
                 ON CONFLICT (run_id, path) DO UPDATE SET sha256 = $3, bytes = $4, created_at = $5",
            )
            .bind(path)
            .bind(sha256)
            .bind(i64::try_from(*bytes)?)
            .bind(now()),
            Self::Step { step, output } => {
                on_run("INSERT INTO checkpoints (run_id, step_id, output, created_at) VALUES ($1, $2, $3, $4)").bind(*step).bind(output).bind(now())
            }
            Self::Node { key, output } => on_run(
                "INSERT INTO node_checkpoints (run_id, node_id, round, input_hash, output, created_at)
                 VALUES ($1, $2, $3, $4, $5, $6)",
            )
            .bind(&key.node)
            .bind(i64::from(key.round))
            .bind(&key.input_hash)
            .bind(output)
            .bind(now()),
            Self::Revision(revision) => on_run(
                "INSERT INTO revisions (run_id, seq, revision)
                 SELECT $1, COALESCE(MAX(seq), 0) + 1, $2 FROM revisions WHERE run_id = $1",
            )
            .bind(serde_json::to_string(revision)?),
            Self::Judgement(judgement) => on_run("UPDATE task_runs SET verdict = $2, judgement = $3 WHERE id = $1")
                .bind(judgement.verdict().to_string())
                .bind(serde_json::to_string(judgement)?),
            Self::Branch(branch) => on_run("UPDATE task_runs SET branch = $2 WHERE id = $1").bind(*branch),
            Self::Status { status, note } => {
                // PostgreSQL's text cannot hold a NUL, and a note may quote anything.
                let note = note.map(crate::text::printable);
                on_run("UPDATE task_runs SET status = $2, note = $3 WHERE id = $1").bind(status.to_string()).bind(note)
            }
        };
        query.execute(connection).await?;
        Ok(())
    }
}

impl Lease {
    pub async fn write(&self, entries: &[Entry<'_>]) -> Result<()> {
        let mut writing = self.begin().await?;
        for entry in entries {
            entry.write(&self.run, &mut writing).await?;
        }
        Ok(writing.commit().await?)
    }

    pub async fn step_checkpoint<T: DeserializeOwned>(&self, step: &str) -> Result<Option<T>> {
        let query =
            sqlx::query("SELECT output FROM checkpoints WHERE run_id = $1 AND step_id = $2");
        let row = query.bind(self.run.as_str()).bind(step).fetch_optional(&self.store.pool).await?;
        row.map(|row| json_column(&row, "output")).transpose()
    }

    pub async fn node_checkpoint<T: DeserializeOwned>(&self, key: &NodeKey) -> Result<Option<T>> {
        let row = sqlx::query(
            "SELECT output FROM node_checkpoints
             WHERE run_id = $1 AND node_id = $2 AND round = $3 AND input_hash = $4",
        )
        .bind(self.run.as_str())
        .bind(&key.node)
        .bind(i64::from(key.round))
        .bind(&key.input_hash)
        .fetch_optional(&self.store.pool)
        .await?;
        row.map(|row| json_column(&row, "output")).transpose()
    }
}

impl Store {
    pub async fn events(&self, run: &RunId) -> Result<Vec<Event>> {
        let query = sqlx::query("SELECT detail FROM run_events WHERE run_id = $1 ORDER BY seq");
        let rows = query.bind(run.as_str()).fetch_all(&self.pool).await?;
        rows.iter().map(|row| json_column(row, "detail")).collect()
    }
}
