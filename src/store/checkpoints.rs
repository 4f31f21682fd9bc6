//! The two ledgers from which a run resumes: one of its stages, and one of its nodes.

use std::fmt;

use anyhow::Result;
use sqlx::Row;

use super::batch::Statement;
use super::{Lease, RunId, Store, now};
use crate::text::digest;

#[derive(Debug, Clone)]
pub struct Checkpoint {
    /// Rises through both ledgers in the order of writing.
    pub id: u32,
    pub point: Point,
    pub ending: Ending,
    /// JSON.
    pub output: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Point {
    Step(Step),
    Node(NodeKey),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Step {
    Classify,
    Preflight,
    Verify,
}

/// Names one execution of a node. Other inputs make it another execution.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct NodeKey {
    pub node: String,
    pub round: u32,
    pub input_hash: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Ending {
    /// It gave its answer, which may be a refusal of the patch.
    Succeeded,
    /// It could not give one. That stands after a crash, but a person's resume tries again.
    Failed,
}

impl Point {
    pub fn name(&self) -> String {
        match self {
            Self::Step(step) => step.to_string(),
            Self::Node(key) => key.node.clone(),
        }
    }
}

impl fmt::Display for Point {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Node(NodeKey { node, round: round @ 2.., .. }) => {
                write!(f, "{node} (round {round})")
            }
            point => f.write_str(&point.name()),
        }
    }
}

impl Checkpoint {
    pub(super) fn statement(&self, run: &RunId) -> Statement {
        let with_all = |sql: &str| {
            let named = Statement::new(sql).text(run.as_str()).text(self.point.name());
            named.number(self.id).text(self.ending.to_string()).text(&self.output).number(now())
        };
        match &self.point {
            Point::Step(_) => with_all(
                "INSERT INTO checkpoints (run_id, step_id, seq, status, output, created_at)
                 VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT (run_id, step_id)
                 DO UPDATE SET seq = $3, status = $4, output = $5, created_at = $6",
            ),
            Point::Node(key) => with_all(
                "INSERT INTO node_checkpoints (run_id, node_id, seq, status, output, created_at, round, input_hash, output_hash)
                 VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9) ON CONFLICT (run_id, node_id, round, input_hash)
                 DO UPDATE SET seq = $3, status = $4, output = $5, created_at = $6, output_hash = $9",
            )
            .number(key.round)
            .text(&key.input_hash)
            .text(digest(&self.output)),
        }
    }
}

impl Lease {
    /// Drops the checkpoints that failed, and those `after` one. The verdict's own goes too, so that
    /// the run is walked again. So it is for its children.
    pub async fn reopen(&self, after: Option<u32>) -> Result<()> {
        let (run, mut writing) = (self.run.as_str(), self.begin().await?);
        // A child's checkpoints have numbers of their own, so they are told apart by their time.
        let id = after.map_or(i64::MAX, i64::from);
        let written_at = sqlx::query_scalar(
            "SELECT created_at FROM checkpoints WHERE run_id = $1 AND seq = $2
             UNION ALL SELECT created_at FROM node_checkpoints WHERE run_id = $1 AND seq = $2",
        );
        let time: Option<i64> = written_at.bind(run).bind(id).fetch_optional(&mut *writing).await?;
        for sql in [
            "DELETE FROM checkpoints WHERE run_id IN (SELECT id FROM task_runs WHERE id = $1 OR root_id = $1) AND
             (status = 'failed' OR step_id = 'verify' OR run_id = $1 AND seq > $2 OR run_id <> $1 AND created_at > $3)",
            "DELETE FROM node_checkpoints WHERE run_id IN (SELECT id FROM task_runs WHERE id = $1 OR root_id = $1) AND
             (status = 'failed' OR run_id = $1 AND seq > $2 OR run_id <> $1 AND created_at > $3)",
        ] {
            let query = sqlx::query(sql).bind(run).bind(id).bind(time.unwrap_or(i64::MAX));
            query.execute(&mut *writing).await?;
        }
        Ok(writing.commit().await?)
    }
}

impl Store {
    /// Oldest first.
    pub async fn checkpoints(&self, run: &RunId) -> Result<Vec<Checkpoint>> {
        let query = sqlx::query(
            "SELECT seq, status, output, node_id, round, input_hash FROM node_checkpoints WHERE run_id = $1
             UNION ALL SELECT seq, status, output, step_id, 0, '' FROM checkpoints WHERE run_id = $1 ORDER BY seq",
        );
        let rows = query.bind(run.as_str()).fetch_all(&self.pool).await?;
        let read = |row: &sqlx::any::AnyRow| {
            let (node, round): (String, i64) = (row.try_get("node_id")?, row.try_get("round")?);
            Ok(Checkpoint {
                id: row.try_get::<i64, _>("seq")?.try_into()?,
                point: match round.try_into()? {
                    0 => Point::Step(node.parse()?),
                    round => {
                        Point::Node(NodeKey { node, round, input_hash: row.try_get("input_hash")? })
                    }
                },
                ending: row.try_get::<String, _>("status")?.parse()?,
                output: row.try_get("output")?,
            })
        };
        rows.iter().map(read).collect()
    }
}
