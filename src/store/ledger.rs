//! What a run's holder writes: events, checkpoints, verdicts and status.

use anyhow::Result;
use jiff::Timestamp;

use super::batch::Statement;
use super::{
    Artifact, Checkpoint, Judgement, Lease, Lineage, Revision, RunId, Store, json_column, now,
};
use crate::event::{Event, Status};

/// Everything in one call of [`Lease::write`] lands together or not at all.
#[derive(Clone, Copy)]
pub enum Entry<'a> {
    Event(&'a Event),
    Artifact(&'a Artifact),
    Checkpoint(&'a Checkpoint),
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

    /// Absent for an event, since those are written all at once.
    fn statement(&self, run: &RunId) -> Result<Option<Statement>> {
        let on_run = |sql: &str| Statement::new(sql).text(run.as_str());
        Ok(Some(match *self {
            Self::Event(_) => return Ok(None),
            Self::Artifact(Artifact { path, sha256, bytes }) => on_run(
                "INSERT INTO artifact_records (run_id, path, sha256, bytes, created_at) VALUES ($1, $2, $3, $4, $5)
                 ON CONFLICT (run_id, path) DO UPDATE SET sha256 = $3, bytes = $4, created_at = $5",
            )
            .text(path)
            .text(sha256)
            .number(i64::try_from(*bytes)?)
            .number(now()),
            Self::Checkpoint(checkpoint) => checkpoint.statement(run),
            Self::Redispatch(child) => Statement::new("DELETE FROM node_checkpoints WHERE run_id = $1 AND node_id = $2")
                .text(child.parent.as_str())
                .text(&child.node),
            Self::CancelChildren => on_run(
                "UPDATE task_runs SET status = 'cancelled', holder = NULL, due_at = NULL, attempts = 0, fence = fence + 1
                 WHERE root_id = $1 AND status IN ('queued', 'running')",
            ),
            Self::Revision(revision) => on_run(
                "INSERT INTO revisions (run_id, seq, revision)
                 SELECT $1, COALESCE(MAX(seq), 0) + 1, $2 FROM revisions WHERE run_id = $1",
            )
            .text(serde_json::to_string(revision)?),
            Self::Judgement(judgement) => on_run("UPDATE task_runs SET verdict = $2, judgement = $3 WHERE id = $1")
                .text(judgement.verdict().to_string())
                .text(serde_json::to_string(judgement)?),
            Self::Context(context) => on_run("UPDATE task_runs SET context = $2 WHERE id = $1").text(serde_json::to_string(context)?),
            Self::Branch(branch) => on_run("UPDATE task_runs SET branch = $2 WHERE id = $1").text(branch),
            // PostgreSQL's text cannot hold a NUL, and a note may quote anything.
            Self::Status { status, note } => on_run("UPDATE task_runs SET status = $2, note = $3 WHERE id = $1")
                .text(status.to_string())
                .text_or_null(note.map(crate::text::printable)),
        }))
    }
}

/// In one statement, since a round trip costs more than a row.
fn insert_events(run: &RunId, events: &[&Event]) -> Result<Statement> {
    // With a bare parameter here, SQLite would plan the statement anew each time.
    const LAST: &str =
        "(SELECT COALESCE(MAX(seq), 0) FROM run_events WHERE run_id = CAST($1 AS TEXT))";
    let row = |at| format!("($1, $2, {LAST} + {at}, ${}, ${})", 2 * at + 1, 2 * at + 2);
    let rows: Vec<_> = (1..=events.len()).map(row).collect();
    let sql = format!(
        "INSERT INTO run_events (run_id, created_at, seq, kind, detail) VALUES {}",
        rows.join(", ")
    );
    let mut insert = Statement::new(sql).text(run.as_str()).number(now());
    for event in events {
        insert = insert.text(<&str>::from(*event)).text(serde_json::to_string(event)?);
    }
    Ok(insert)
}

impl Lease {
    pub async fn write(&self, entries: &[Entry<'_>]) -> Result<()> {
        self.before_writing(entries).await?;
        let events: Vec<_> = entries.iter().filter_map(Entry::event).collect();
        let events = (!events.is_empty()).then(|| insert_events(&self.run, &events));
        let others = entries.iter().filter_map(|entry| entry.statement(&self.run).transpose());
        self.commit(events.into_iter().chain(others).collect::<Result<_>>()?).await?;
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
