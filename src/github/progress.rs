//! Reading the checks on a commit, ours and other people's.

use axum::http::StatusCode;
use jiff::Timestamp;
use serde::Deserialize;

use super::{Client, Error, Identified};
use crate::workspace::CommitId;

/// A check run or a commit status.
#[derive(Debug, Default)]
pub struct Check {
    /// Absent for a status.
    pub id: Option<i64>,
    /// One run of a workflow, or all of another App's checks.
    pub suite: Option<Suite>,
    pub name: String,
    pub progress: Progress,
    pub completed_at: Option<Timestamp>,
    pub url: String,
    pub title: String,
    pub summary: String,
    pub annotations: usize,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Progress {
    #[default]
    Pending,
    Passed,
    Failed,
}

#[derive(Debug, Clone, Deserialize)]
pub struct Suite {
    id: i64,
    app: Option<Identified>,
    status: Option<String>,
    conclusion: Option<String>,
    created_at: Option<Timestamp>,
    latest_check_runs_count: usize,
}

/// What is known of a commit's checks.
pub struct Checks {
    /// The latest of each check run and status, ours included.
    pub all: Vec<Check>,
    /// Whether a workflow waits for someone to let it run. It has no check run until then.
    pub has_held_suite: bool,
}

#[derive(Deserialize)]
struct Listed {
    id: i64,
    name: String,
    external_id: Option<String>,
    conclusion: Option<String>,
    completed_at: Option<Timestamp>,
    details_url: Option<String>,
    check_suite: Option<Identified>,
    #[serde(default)]
    output: ListedOutput,
}

#[derive(Default, Deserialize)]
struct ListedOutput {
    title: Option<String>,
    summary: Option<String>,
    #[serde(default)]
    annotations_count: usize,
}

impl Suite {
    /// A job that waits for another has no check run yet, so this may hold while all that show have ended.
    pub fn is_unfinished(&self) -> bool {
        self.status.as_deref() != Some("completed")
    }

    fn is_held(&self) -> bool {
        self.conclusion.as_deref() == Some("action_required") && self.latest_check_runs_count == 0
    }
}

impl Check {
    /// GitHub lists the checks of every run of a workflow. Two workflows may have a job of one name
    /// too, but they start together, so neither takes the other's place.
    fn replaces(&self, earlier: &Self) -> bool {
        let Some((own, other)) = self.suite.as_ref().zip(earlier.suite.as_ref()) else {
            return false;
        };
        let began_after_it = own.created_at.zip(earlier.completed_at).is_some_and(|(a, b)| a >= b);
        (&self.name, own.app) == (&earlier.name, other.app)
            && own.id > other.id
            && (began_after_it || other.conclusion.as_deref() == Some("cancelled"))
    }
}

impl Progress {
    fn of(result: Option<&str>) -> Self {
        match result {
            None | Some("pending") => Self::Pending,
            Some("success" | "neutral" | "skipped") => Self::Passed,
            Some(_) => Self::Failed,
        }
    }
}

impl From<Listed> for Check {
    fn from(run: Listed) -> Self {
        Self {
            id: Some(run.id),
            suite: None,
            name: run.name,
            progress: Progress::of(run.conclusion.as_deref()),
            completed_at: run.completed_at,
            url: run.details_url.unwrap_or_default(),
            title: run.output.title.unwrap_or_default(),
            summary: run.output.summary.unwrap_or_default(),
            annotations: run.output.annotations_count,
        }
    }
}

impl Client {
    pub async fn find_check_run(
        &self,
        head: CommitId,
        external_id: &str,
    ) -> Result<Option<Check>, Error> {
        let runs = self.check_runs(head, "all").await?;
        Ok(runs
            .into_iter()
            .find(|run| run.external_id.as_deref() == Some(external_id))
            .map(Check::from))
    }

    pub async fn checks_on(&self, head: CommitId) -> Result<Checks, Error> {
        #[derive(Deserialize)]
        struct Page {
            statuses: Vec<Status>,
        }
        #[derive(Deserialize)]
        struct Status {
            context: String,
            state: String,
            description: Option<String>,
        }
        let (runs, suites) = (self.check_runs(head, "latest").await?, self.suites(head).await?);
        let in_suite = |run: Listed| {
            let suite =
                suites.iter().find(|suite| Some(suite.id) == run.check_suite.map(|it| it.id));
            Check { suite: suite.cloned(), ..run.into() }
        };
        let mut checks: Vec<_> = runs.into_iter().map(in_suite).collect();
        let is_replaced = |check: &&Check| checks.iter().any(|later| later.replaces(check));
        let replaced: Vec<_> = checks.iter().filter(is_replaced).map(|check| check.id).collect();
        checks.retain(|check| !replaced.contains(&check.id));
        let statuses =
            match self.list(&format!("/commits/{head}/status"), |page: Page| page.statuses).await {
                // Just after a push GitHub may not know the commit, which then has no statuses.
                Err(error) if error.is_refusal_with(StatusCode::NOT_FOUND) => Vec::new(),
                statuses => statuses?,
            };
        checks.extend(statuses.into_iter().map(|status| Check {
            name: status.context,
            progress: Progress::of(Some(&status.state)),
            title: status.description.unwrap_or_default(),
            ..Check::default()
        }));
        Ok(Checks { all: checks, has_held_suite: suites.iter().any(Suite::is_held) })
    }

    async fn suites(&self, head: CommitId) -> Result<Vec<Suite>, Error> {
        #[derive(Deserialize)]
        struct Page {
            check_suites: Vec<Suite>,
        }
        self.list(&format!("/commits/{head}/check-suites"), |page: Page| page.check_suites).await
    }

    /// Newest first.
    pub async fn check_runs_on(&self, head: CommitId) -> Result<Vec<Check>, Error> {
        let mut runs = self.check_runs(head, "latest").await?;
        runs.sort_by_key(|run| std::cmp::Reverse(run.id));
        Ok(runs.into_iter().map(Check::from).collect())
    }

    async fn check_runs(&self, head: CommitId, filter: &str) -> Result<Vec<Listed>, Error> {
        #[derive(Deserialize)]
        struct Page {
            check_runs: Vec<Listed>,
        }
        self.list(&format!("/commits/{head}/check-runs?filter={filter}"), |page: Page| {
            page.check_runs
        })
        .await
    }
}
