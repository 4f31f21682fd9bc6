//! What a run's holder writes: events, checkpoints, verdicts and status.

use anyhow::Result;
use jiff::Timestamp;
use sqlx::{AnyConnection, AssertSqlSafe};

use super::{
    Artifact, Checkpoint, Judgement, Lease, Lineage, Revision, RunId, Store, checkpoints,
    json_column, now,
};
use crate::event::{Event, Status};

/// Everything in one call of [`Lease::write`] lands together or not at all.
#[derive(Clone, Copy)]
pub enum Entry<'a> {
    Event(&'a Event),
    Artifact(&'a Artifact),
    Checkpoint(&'a Checkpoint),
    /// Drops the checkpoints that failed, and those `after` one.
    Reopen {
        after: Option<u32>,
    },
    /// Drops the checkpoints of the node that a child run is, in that child's parent.
    Redispatch(&'a Lineage),
    CancelChildren,
    Revision(&'a Revision),
    Judgement(&'a Judgement),
    Context(&'a super::RunContext),
    Branch(&'a str),
    Status {
        status: Status,
        note: Option<&'a str>,
    },
}

impl Entry<'_> {
    fn event(&self) -> Option<&Event> {
        if let Self::Event(event) = self { Some(event) } else { None }
    }

    async fn write(&self, run: &RunId, connection: &mut AnyConnection) -> Result<()> {
        let on_run = |sql| sqlx::query(sql).bind(run.as_str());
        let query = match self {
            Self::Event(event) => return write_events(run, &[event], connection).await,
            Self::Artifact(Artifact { path, sha256, bytes }) => on_run(
                "INSERT INTO artifact_records (run_id, path, sha256, bytes, created_at) VALUES ($1, $2, $3, $4, $5)
                 ON CONFLICT (run_id, path) DO UPDATE SET sha256 = $3, bytes = $4, created_at = $5",
            )
            .bind(path)
            .bind(sha256)
            .bind(i64::try_from(*bytes)?)
            .bind(now()),
            Self::Checkpoint(checkpoint) => return checkpoint.write(run, connection).await,
            Self::Reopen { after } => return checkpoints::drop_for_resume(run, *after, connection).await,
            Self::Redispatch(child) => sqlx::query("DELETE FROM node_checkpoints WHERE run_id = $1 AND node_id = $2")
                .bind(child.parent.as_str())
                .bind(&child.node),
            Self::CancelChildren => on_run(
                "UPDATE task_runs SET status = 'cancelled', holder = NULL, due_at = NULL, attempts = 0, fence = fence + 1
                 WHERE root_id = $1 AND status IN ('queued', 'running')",
            ),
            Self::Revision(revision) => on_run(
                "INSERT INTO revisions (run_id, seq, revision)
                 SELECT $1, COALESCE(MAX(seq), 0) + 1, $2 FROM revisions WHERE run_id = $1",
            )
            .bind(serde_json::to_string(revision)?),
            Self::Judgement(judgement) => on_run("UPDATE task_runs SET verdict = $2, judgement = $3 WHERE id = $1")
                .bind(judgement.verdict().to_string())
                .bind(serde_json::to_string(judgement)?),
            Self::Context(context) => on_run("UPDATE task_runs SET context = $2 WHERE id = $1").bind(serde_json::to_string(context)?),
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

/// In one statement, since a round trip costs more than a row.
async fn write_events(
    run: &RunId,
    events: &[&Event],
    connection: &mut AnyConnection,
) -> Result<()> {
    // With a bare parameter here, SQLite would plan the statement anew each time.
    const LAST: &str =
        "(SELECT COALESCE(MAX(seq), 0) FROM run_events WHERE run_id = CAST($1 AS TEXT))";
    if events.is_empty() {
        return Ok(());
    }
    let row = |at| format!("($1, $2, {LAST} + {at}, ${}, ${})", 2 * at + 1, 2 * at + 2);
    let rows: Vec<_> = (1..=events.len()).map(row).collect();
    let sql = format!(
        "INSERT INTO run_events (run_id, created_at, seq, kind, detail) VALUES {}",
        rows.join(", ")
    );
    let mut insert = sqlx::query(AssertSqlSafe(sql)).bind(run.as_str()).bind(now());
    for event in events {
        insert = insert.bind(<&str>::from(*event)).bind(serde_json::to_string(event)?);
    }
    insert.execute(connection).await?;
    Ok(())
}

impl Lease {
    pub async fn write(&self, entries: &[Entry<'_>]) -> Result<()> {
        self.before_writing(entries).await?;
        let mut writing = self.begin().await?;
        let events: Vec<_> = entries.iter().filter_map(Entry::event).collect();
        write_events(&self.run, &events, &mut writing).await?;
        for entry in entries.iter().filter(|entry| entry.event().is_none()) {
            entry.write(&self.run, &mut writing).await?;
        }
        writing.commit().await?;
        self.after_writing(entries);
        Ok(())
    }
}

impl Store {
    pub async fn events(&self, run: &RunId) -> Result<Vec<Event>> {
        let query = sqlx::query("SELECT detail FROM run_events WHERE run_id = $1 ORDER BY seq");
        let rows = query.bind(run.as_str()).fetch_all(&self.pool).await?;
        rows.iter().map(|row| json_column(row, "detail")).collect()
    }

    /// When the run last came to rest, or began to wait for something else.
    pub async fn settled_at(&self, run: &RunId) -> Result<Option<Timestamp>> {
        let query = sqlx::query_scalar(
            "SELECT MAX(created_at) FROM run_events WHERE run_id = $1 AND kind = 'settled'",
        );
        let time: Option<i64> = query.bind(run.as_str()).fetch_one(&self.pool).await?;
        Ok(time.map(Timestamp::from_millisecond).transpose()?)
    }
}
