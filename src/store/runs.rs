//! A run's row: what was asked, and where it stands.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sqlx::any::AnyRow;
use sqlx::{AnyConnection, Row};

use super::{Judgement, RepoKey, Revision, RunContext, Store, json_column, now};
use crate::config::Warning;
use crate::event::Status;
use crate::fault::bad_input;
use crate::recipe::Selection;
use crate::text::digest;
use crate::verdict::Claim;
use crate::workspace::CommitId;

/// Sorts by time, and is safe as a directory's or a branch's name.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct RunId(pub(super) String);

impl RunId {
    pub fn generate() -> Self {
        let random = uuid::Uuid::new_v4().simple().to_string();
        Self(format!("{}-{random:.6}", Timestamp::now().strftime("%Y%m%d-%H%M%S")))
    }

    /// The same `cause` always gives the same child.
    #[must_use]
    pub fn child(&self, cause: &str) -> Self {
        Self(format!("{self}-{:.6}", digest(cause)))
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
    #[serde(default)]
    pub selection: Selection,
    pub lineage: Option<Lineage>,
    pub launch: Option<Launch>,
    /// Absent for a run that has no agents to learn or to spend.
    pub repository: Option<RepoKey>,
    pub trial: Option<Trial>,
}

/// Marks a run that is part of a benchmark.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Trial {
    /// What was left of the benchmark's budget.
    pub budget_usd: f64,
}

/// What a child run has from the runs above it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Lineage {
    pub parent: RunId,
    /// The parent's node that it is.
    pub node: String,
    pub root: RunId,
    pub generations_left: u32,
    pub max_children: u32,
    /// The lowest cap of the recipes above.
    pub budget_usd: Option<f64>,
}

/// Where `mini-ork run` started a run, so that later commands can take it up from anywhere.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Launch {
    pub checkout: PathBuf,
    pub config: Option<PathBuf>,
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
            selection: Selection::default(),
            lineage: None,
            launch: None,
            repository: None,
            trial: None,
        }
    }

    /// Whose memory the run draws on. A trial has none, so that only its recipe is measured.
    pub fn learning_from(&self) -> Option<&RepoKey> {
        self.repository.as_ref().filter(|_| self.trial.is_none())
    }

    /// The same for every run on one kickoff.
    pub fn task_id(&self) -> String {
        format!("{:.12}", digest(self.kickoff.as_deref().unwrap_or_default()))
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
    pub context: RunContext,
    pub judgement: Option<Judgement>,
    /// Why the run has its status.
    pub note: Option<String>,
    /// Where its work was delivered or proposed.
    pub branch: Option<String>,
    pub cost_usd: f64,
    /// From its start to its first verdict.
    pub worked: Option<Duration>,
    /// A process is at work on it.
    pub is_held: bool,
    /// `gc` has removed its evidence.
    pub is_collected: bool,
}

impl Run {
    /// The promoted version of its recipe, if it follows one.
    pub fn version(&self) -> Option<&str> {
        self.request.selection.edition.as_ref().map(|edition| edition.id.as_str())
    }

    pub fn recipe_and_version(&self) -> String {
        self.version()
            .map_or_else(|| self.recipe.clone(), |version| format!("{}@{version}", self.recipe))
    }
}

impl Store {
    pub async fn queue_run(&self, run: NewRun<'_>) -> Result<()> {
        insert(&mut *self.pool.acquire().await?, run).await
    }

    pub async fn run(&self, id: &RunId) -> Result<Run> {
        let unknown =
            || bad_input!("there is no run {id} in this run home; `mini-ork runs` lists them");
        self.find_run(id).await?.ok_or_else(unknown)
    }

    pub async fn find_run(&self, id: &RunId) -> Result<Option<Run>> {
        let query = sqlx::query("SELECT * FROM task_runs WHERE id = $1").bind(id.as_str());
        match query.fetch_optional(&self.pool).await? {
            Some(row) => self.read_run(&row).await.map(Some),
            None => Ok(None),
        }
    }

    /// Newest first.
    pub async fn runs(&self, status: Option<Status>, limit: u32) -> Result<Vec<Run>> {
        let query = sqlx::query(
            "SELECT * FROM task_runs WHERE $1 IN ('', status) ORDER BY created_at DESC, id DESC LIMIT $2",
        );
        let status = status.map_or_default(|status| status.to_string());
        let mut runs = Vec::new();
        for row in query.bind(status).bind(i64::from(limit)).fetch_all(&self.pool).await? {
            runs.push(self.read_run(&row).await?);
        }
        Ok(runs)
    }

    /// Every run below `root`, oldest first.
    pub async fn descendants(&self, root: &RunId) -> Result<Vec<RunId>> {
        let query =
            sqlx::query_scalar("SELECT id FROM task_runs WHERE root_id = $1 ORDER BY created_at");
        Ok(query.bind(root.as_str()).fetch_all(&self.pool).await?.into_iter().map(RunId).collect())
    }

    /// With its number, which counts from 1.
    pub async fn numbered_revision(&self, run: &RunId) -> Result<Option<(i64, Revision)>> {
        let query = sqlx::query(
            "SELECT seq, revision FROM revisions WHERE run_id = $1 ORDER BY seq DESC LIMIT 1",
        );
        let row = query.bind(run.as_str()).fetch_optional(&self.pool).await?;
        row.map(|row| Ok((row.try_get("seq")?, json_column(&row, "revision")?))).transpose()
    }

    pub async fn latest_revision(&self, run: &RunId) -> Result<Option<Revision>> {
        Ok(self.numbered_revision(run).await?.map(|(_, revision)| revision))
    }

    async fn time_to_first_verdict(&self, id: &RunId) -> Result<Option<Duration>> {
        let query = sqlx::query_scalar::<_, i64>(
            "SELECT created_at - (SELECT created_at FROM run_events WHERE run_id = $1 ORDER BY seq LIMIT 1)
             FROM run_events WHERE run_id = $1 AND kind = 'judged' ORDER BY seq LIMIT 1",
        );
        let milliseconds = query.bind(id.as_str()).fetch_optional(&self.pool).await?;
        Ok(milliseconds.map(|time| Duration::from_millis(time.unsigned_abs())))
    }

    async fn read_run(&self, row: &AnyRow) -> Result<Run> {
        let id = RunId(row.try_get("id")?);
        let held_until = row
            .try_get::<Option<String>, _>("holder")?
            .and(row.try_get::<Option<i64>, _>("due_at")?);
        Ok(Run {
            recipe: row.try_get("recipe")?,
            status: row.try_get::<String, _>("status")?.parse()?,
            created_at: Timestamp::from_millisecond(row.try_get("created_at")?)?,
            request: json_column(row, "request")?,
            context: json_column::<Option<_>>(row, "context")?.unwrap_or_default(),
            judgement: json_column(row, "judgement")?,
            note: row.try_get("note")?,
            branch: row.try_get("branch")?,
            cost_usd: self.cost_of(&id).await?,
            worked: self.time_to_first_verdict(&id).await?,
            is_held: held_until.is_some_and(|end| end > now()),
            is_collected: row.try_get::<Option<i64>, _>("collected_at")?.is_some(),
            id,
        })
    }
}

pub(super) async fn insert(connection: &mut AnyConnection, run: NewRun<'_>) -> Result<()> {
    let lineage = run.request.lineage.as_ref();
    sqlx::query(
        "INSERT INTO task_runs (id, recipe, status, request, created_at, updated_at, due_at, parent_id, root_id)
         VALUES ($1, $2, $3, $4, $5, $5, $5, $6, $7)",
    )
    .bind(run.id.as_str())
    .bind(run.recipe)
    .bind(Status::Queued.to_string())
    .bind(serde_json::to_string(run.request)?)
    .bind(now())
    .bind(lineage.map(|lineage| lineage.parent.as_str()))
    .bind(lineage.map(|lineage| lineage.root.as_str()))
    .execute(connection)
    .await?;
    Ok(())
}
