//! A run's row: what was asked, where it stands, and what was found.

use std::fmt;
use std::str::FromStr;

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sqlx::{AnyConnection, Row};

use super::{Store, json_column, now};
use crate::config::Warning;
use crate::event::Status;
use crate::fault::bad_input;
use crate::verdict::{self, Claim, GateResult, Verdict};
use crate::workspace::{CommitId, TreeId};

/// Sorts by time, and is safe as a directory's or a branch's name.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct RunId(pub(super) String);

impl RunId {
    pub fn generate() -> Self {
        let random = uuid::Uuid::new_v4().simple().to_string();
        Self(format!("{}-{random:.6}", Timestamp::now().strftime("%Y%m%d-%H%M%S")))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for RunId {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        if text.is_empty() || !text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
        {
            return Err(bad_input!("`{text}` is not a run id, such as 20270102-093000-3fa9c1"));
        }
        Ok(Self(text.to_owned()))
    }
}

impl fmt::Display for RunId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// What a run was asked to do. It never changes.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Request {
    pub title: String,
    pub kickoff: Option<String>,
    pub base: CommitId,
    /// The tip of the base branch, which may be ahead of where the change forked from it.
    pub settings_from: CommitId,
    pub claim: Claim,
    /// The operator's command, in place of the repository's.
    pub test_command: Option<String>,
    pub accepts_test_changes: bool,
    /// About the settings, for a door that has no terminal to print them on.
    pub warnings: Vec<Warning>,
}

impl Request {
    pub fn new(title: String, kickoff: Option<String>, base: CommitId) -> Self {
        Self {
            title,
            kickoff,
            base,
            settings_from: base,
            claim: Claim::Fix,
            test_command: None,
            accepts_test_changes: false,
            warnings: Vec::new(),
        }
    }
}

/// An existing commit for a run to judge.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Revision {
    pub base: CommitId,
    pub head: CommitId,
    pub writer: Writer,
    pub overlay: Option<Overlay>,
    /// A model's review of this very patch, which need not be paid for again.
    pub reviews: Vec<GateResult>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Writer {
    Agent,
    /// A person's change is not bound by the kickoff's scope.
    Person,
}

/// Tests that count as evidence but are left out of the commit, because the scope says so.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Overlay {
    pub tree: TreeId,
    pub paths: Vec<String>,
}

/// What the gates found, for one base and one head.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Judgement {
    pub base: CommitId,
    /// Absent if the run never had a patch.
    pub head: Option<CommitId>,
    pub writer: Writer,
    pub overlay: Option<Overlay>,
    pub gates: Vec<GateResult>,
    pub rounds: u32,
    /// The implementer's own account. It is shown to people, and counts for nothing.
    pub account: Option<String>,
    /// Why the agents stopped early, if they did.
    pub halted: Option<String>,
}

impl Judgement {
    pub fn verdict(&self) -> Verdict {
        verdict::decide(&self.gates)
    }

    /// The same patch at `base` and `head`, to be run again but not reviewed again.
    pub fn revised(&self, base: CommitId, head: CommitId) -> Revision {
        let reviews = self.gates.iter().filter(|gate| gate.kind == verdict::GateKind::Reviewer);
        Revision {
            base,
            head,
            writer: self.writer,
            overlay: self.overlay.clone(),
            reviews: reviews.cloned().collect(),
        }
    }
}

pub struct NewRun<'a> {
    pub id: &'a RunId,
    pub recipe: &'a str,
    pub request: &'a Request,
}

#[derive(Debug, Clone)]
pub struct Run {
    pub id: RunId,
    pub recipe: String,
    pub status: Status,
    pub created_at: Timestamp,
    pub request: Request,
    pub judgement: Option<Judgement>,
    /// Why the run has its status.
    pub note: Option<String>,
    /// Where its work was delivered or proposed.
    pub branch: Option<String>,
    pub cost_usd: f64,
}

impl Store {
    pub async fn queue_run(&self, run: NewRun<'_>) -> Result<()> {
        insert(&mut *self.pool.acquire().await?, run).await
    }

    pub async fn run(&self, id: &RunId) -> Result<Run> {
        let row = sqlx::query("SELECT * FROM task_runs WHERE id = $1")
            .bind(id.as_str())
            .fetch_optional(&self.pool)
            .await?;
        let row = row.ok_or_else(|| bad_input!("there is no run {id} in this run home"))?;
        Ok(Run {
            id: id.clone(),
            recipe: row.try_get("recipe")?,
            status: row.try_get::<String, _>("status")?.parse()?,
            created_at: Timestamp::from_millisecond(row.try_get("created_at")?)?,
            request: json_column(&row, "request")?,
            judgement: json_column(&row, "judgement")?,
            note: row.try_get("note")?,
            branch: row.try_get("branch")?,
            cost_usd: self.cost_of(id).await?,
        })
    }

    pub async fn latest_revision(&self, run: &RunId) -> Result<Option<Revision>> {
        let query = sqlx::query(
            "SELECT revision FROM revisions WHERE run_id = $1 ORDER BY seq DESC LIMIT 1",
        );
        let row = query.bind(run.as_str()).fetch_optional(&self.pool).await?;
        row.map(|row| json_column(&row, "revision")).transpose()
    }
}

pub(super) async fn insert(connection: &mut AnyConnection, run: NewRun<'_>) -> Result<()> {
    sqlx::query(
        "INSERT INTO task_runs (id, recipe, status, request, created_at, updated_at, due_at)
         VALUES ($1, $2, $3, $4, $5, $5, $5)",
    )
    .bind(run.id.as_str())
    .bind(run.recipe)
    .bind(Status::Queued.to_string())
    .bind(serde_json::to_string(run.request)?)
    .bind(now())
    .execute(connection)
    .await?;
    Ok(())
}
