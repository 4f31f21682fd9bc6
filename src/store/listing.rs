//! Finding and counting runs. Each query reads one index, and only the rows that it returns.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use anyhow::Result;
use jiff::Timestamp;
use serde::Deserialize;
use sqlx::any::AnyRow;
use sqlx::{AssertSqlSafe, Row};

use super::{RunId, Store, json_column};
use crate::event::Status;
use crate::fault::bad_input;
use crate::verdict::Verdict;

/// Days since 1970, spelled as in the index `task_runs_by_day`.
const DAY: &str = "created_at / 86400000";

/// A set of repositories, by GitHub's ids.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Repositories {
    /// With the runs that belong to none.
    All,
    Only(BTreeSet<i64>),
}

impl Repositories {
    /// `id` is absent for one that is not on GitHub.
    pub fn include(&self, id: Option<i64>) -> bool {
        match self {
            Self::All => true,
            Self::Only(ids) => id.is_some_and(|id| ids.contains(&id)),
        }
    }

    fn to_sql(&self) -> String {
        match self {
            Self::All => "1 = 1".to_owned(),
            Self::Only(ids) if ids.is_empty() => "1 = 0".to_owned(),
            Self::Only(ids) => {
                let ids: Vec<_> = ids.iter().map(i64::to_string).collect();
                format!("on_repository IN ({})", ids.join(", "))
            }
        }
    }
}

/// Which runs are meant. Child runs never are.
pub struct RunFilter<'a> {
    pub repositories: &'a Repositories,
    pub verdict: Option<Verdict>,
    pub status: Option<Status>,
    pub recipe: Option<&'a str>,
    /// Of the issue or the pull request.
    pub number: Option<i64>,
}

impl RunFilter<'_> {
    /// `$1` is the recipe, the only free text. The rest are numbers and words of our own.
    fn to_sql(&self) -> String {
        let on = |number| {
            format!(
                "id IN (SELECT run_id FROM issue_runs WHERE issue = {number} OR pull = {number})"
            )
        };
        let recipe = if self.recipe.is_some() { "recipe = $1" } else { "$1 = ''" };
        let conditions = [
            Some(format!("parent_id IS NULL AND {recipe}")),
            self.verdict.map(|verdict| format!("verdict = '{verdict}'")),
            // The cast keeps SQLite from an index by status, through which it would visit every row.
            self.status.map(|status| format!("CAST(status AS TEXT) = '{status}'")),
            Some(self.repositories.to_sql()),
            self.number.map(on),
        ];
        conditions.into_iter().flatten().collect::<Vec<_>>().join(" AND ")
    }
}

/// A place in the list. It is never looked up, so it cannot tell whether a run exists.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Cursor {
    created_at: i64,
    id: RunId,
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.created_at, self.id)
    }
}

impl FromStr for Cursor {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let read = |(time, id): (&str, &str)| {
            Some(Self { created_at: time.parse().ok()?, id: id.parse().ok()? })
        };
        text.split_once('.').and_then(read).ok_or_else(|| bad_input!("not a place in the list"))
    }
}

/// Where on GitHub a run belongs.
pub struct Thread {
    pub repository_id: i64,
    /// JSON, as in [`IssueRun`](super::IssueRun).
    pub repository: String,
    /// Absent for a run that only judges a pull request.
    pub issue: Option<i64>,
    pub pull: Option<i64>,
}

pub struct ListedRun {
    pub id: RunId,
    pub title: String,
    pub recipe: String,
    pub status: Status,
    pub verdict: Option<Verdict>,
    pub created_at: Timestamp,
    pub cost_usd: f64,
    pub thread: Option<Thread>,
}

impl ListedRun {
    pub fn cursor(&self) -> Cursor {
        Cursor { created_at: self.created_at.as_millisecond(), id: self.id.clone() }
    }
}

/// The runs that began on one day and have one verdict.
pub struct DayTally {
    /// Since 1970, in UTC.
    pub day: i64,
    pub verdict: Option<Verdict>,
    pub runs: u64,
    pub cost_usd: f64,
}

impl Store {
    /// Newest first.
    pub async fn list_runs(
        &self,
        filter: &RunFilter<'_>,
        before: Option<&Cursor>,
        limit: usize,
    ) -> Result<Vec<ListedRun>> {
        let sql = format!(
            "SELECT run.id, recipe, status, verdict, created_at, spent_usd, request,
                    repository_id, repository, issue, pull, candidate
             FROM (SELECT id FROM task_runs WHERE {} AND (created_at, id) < ($2, $3)
                   ORDER BY created_at DESC, id DESC LIMIT {limit}) page
             JOIN task_runs run ON run.id = page.id LEFT JOIN issue_runs ON run_id = run.id
             ORDER BY created_at DESC, run.id DESC",
            filter.to_sql()
        );
        let query = sqlx::query(AssertSqlSafe(sql))
            .bind(filter.recipe.unwrap_or_default())
            .bind(before.map_or(i64::MAX, |cursor| cursor.created_at))
            .bind(before.map_or("", |cursor| cursor.id.as_str()));
        query.fetch_all(&self.pool).await?.iter().map(listed_run).collect()
    }

    pub async fn tally_runs(&self, filter: &RunFilter<'_>, from_day: i64) -> Result<Vec<DayTally>> {
        let sql = format!(
            "SELECT {DAY}, verdict, COUNT(*), SUM(spent_usd) FROM task_runs
             WHERE {} AND {DAY} >= $2 GROUP BY {DAY}, verdict",
            filter.to_sql()
        );
        let query = sqlx::query_as::<_, (i64, Option<String>, i64, f64)>(AssertSqlSafe(sql));
        let query = query.bind(filter.recipe.unwrap_or_default()).bind(from_day);
        let read = |(day, verdict, runs, cost_usd): (i64, Option<String>, i64, f64)| {
            let verdict = verdict.as_deref().map(str::parse).transpose()?;
            Ok(DayTally { day, verdict, runs: runs.unsigned_abs(), cost_usd })
        };
        query.fetch_all(&self.pool).await?.into_iter().map(read).collect()
    }

    /// Each repository that has a run, as JSON. It hops through the index from one to the next,
    /// where `DISTINCT` would read an entry for every run.
    pub async fn repositories_with_runs(&self) -> Result<Vec<String>> {
        let query = sqlx::query_scalar(
            "WITH RECURSIVE seen (id) AS (
                 SELECT MIN(repository_id) FROM issue_runs
                 UNION ALL
                 SELECT (SELECT MIN(repository_id) FROM issue_runs WHERE repository_id > seen.id)
                 FROM seen WHERE id IS NOT NULL)
             SELECT (SELECT repository FROM issue_runs WHERE repository_id = seen.id LIMIT 1)
             FROM seen WHERE id IS NOT NULL",
        );
        Ok(query.fetch_all(&self.pool).await?)
    }

    /// That of the run at the top. `None` for a local run, and for one that does not exist.
    pub async fn thread_of(&self, run: &RunId) -> Result<Option<Thread>> {
        let query = sqlx::query(
            "SELECT repository_id, repository, issue, pull, candidate FROM issue_runs
             WHERE run_id = (SELECT COALESCE(root_id, id) FROM task_runs WHERE id = $1)",
        );
        let row = query.bind(run.as_str()).fetch_optional(&self.pool).await?;
        row.as_ref().map_or(Ok(None), thread)
    }
}

fn listed_run(row: &AnyRow) -> Result<ListedRun> {
    #[derive(Deserialize)]
    struct Request {
        title: String,
    }
    let verdict: Option<String> = row.try_get("verdict")?;
    Ok(ListedRun {
        id: RunId(row.try_get("id")?),
        title: json_column::<Request>(row, "request")?.title,
        recipe: row.try_get("recipe")?,
        status: row.try_get::<String, _>("status")?.parse()?,
        verdict: verdict.as_deref().map(str::parse).transpose()?,
        created_at: Timestamp::from_millisecond(row.try_get("created_at")?)?,
        cost_usd: row.try_get("spent_usd")?,
        thread: thread(row)?,
    })
}

fn thread(row: &AnyRow) -> Result<Option<Thread>> {
    let Some(repository) = row.try_get("repository")? else { return Ok(None) };
    let number = Some(row.try_get("issue")?);
    let (issue, pull) = match row.try_get::<Option<String>, _>("candidate")? {
        Some(_) => (None, number),
        None => (number, row.try_get("pull")?),
    };
    Ok(Some(Thread { repository_id: row.try_get("repository_id")?, repository, issue, pull }))
}
