//! Which issue and pull request a run belongs to, and what was shown there.

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sqlx::Row;
use sqlx::any::AnyRow;

use super::{Lease, NewRun, RunId, Store, json_column, now, runs};
use crate::verdict::Verdict;
use crate::workspace::CommitId;

#[derive(Debug, Clone)]
pub struct IssueRun {
    pub run: RunId,
    /// The webhook that started it.
    pub webhook_id: String,
    pub repository_id: i64,
    /// JSON, whose shape is the bot's business.
    pub repository: String,
    pub issue: i64,
    pub base_branch: String,
    pub pull: Option<i64>,
    /// Set for a run that only judges someone's pull request, whose number `issue` is.
    pub candidate: Option<Candidate>,
}

/// Someone's change, to be judged.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Candidate {
    pub number: i64,
    pub head: CommitId,
    pub base_branch: String,
    /// The ref that leads to `head`.
    pub head_ref: String,
    /// In a merge queue, the commit that the change was put on.
    pub queued_on: Option<CommitId>,
}

#[derive(Debug, Clone)]
pub struct PostedVerdict {
    pub head: CommitId,
    pub verdict: Verdict,
    pub posted_at: Timestamp,
    pub github_time: Option<Timestamp>,
}

impl Store {
    pub async fn queue_issue_run(&self, run: NewRun<'_>, issue: &IssueRun) -> Result<()> {
        let mut writing = self.pool.begin().await?;
        runs::insert(&mut writing, run).await?;
        let place = sqlx::query("UPDATE task_runs SET on_repository = $2 WHERE id = $1");
        place.bind(issue.run.as_str()).bind(issue.repository_id).execute(&mut *writing).await?;
        sqlx::query(
            "INSERT INTO issue_runs (run_id, webhook_id, repository_id, repository, issue, base_branch, candidate)
             VALUES ($1, $2, $3, $4, $5, $6, $7)",
        )
        .bind(issue.run.as_str())
        .bind(&issue.webhook_id)
        .bind(issue.repository_id)
        .bind(&issue.repository)
        .bind(issue.issue)
        .bind(&issue.base_branch)
.bind(issue.candidate.as_ref().map(serde_json::to_string).transpose()?)
        .execute(&mut *writing)
        .await?;
        Ok(writing.commit().await?)
    }

    pub async fn issue_run(&self, run: &RunId) -> Result<IssueRun> {
        let row = sqlx::query("SELECT * FROM issue_runs WHERE run_id = $1")
            .bind(run.as_str())
            .fetch_optional(&self.pool)
            .await?;
        issue_run(&row.with_context(|| format!("the run {run} belongs to no issue"))?)
    }

    /// The bot's runs whose issue or pull request has this `number`, newest first.
    pub async fn runs_on(&self, repository_id: i64, number: i64) -> Result<Vec<IssueRun>> {
        let mut runs = self.all_on(repository_id, number).await?;
        runs.retain(|run| run.candidate.is_none());
        Ok(runs)
    }

    /// The runs that judge someone's pull request, newest first.
    pub async fn certifications_of(
        &self,
        repository_id: i64,
        number: i64,
    ) -> Result<Vec<IssueRun>> {
        let mut runs = self.all_on(repository_id, number).await?;
        runs.retain(|run| run.candidate.is_some());
        Ok(runs)
    }

    /// Each repository that has had a run, as JSON, the one with the newest run first.
    pub async fn served_repositories(&self) -> Result<Vec<String>> {
        let query = sqlx::query_scalar(
            "SELECT repository FROM issue_runs GROUP BY repository ORDER BY MAX(run_id) DESC",
        );
        Ok(query.fetch_all(&self.pool).await?)
    }

    /// Keeps runs in touch with a repository that was renamed, moved or installed anew.
    pub async fn update_repository(&self, repository_id: i64, repository: &str) -> Result<()> {
        let update = sqlx::query(
            "UPDATE issue_runs SET repository = $2 WHERE run_id IN (
                 SELECT run_id FROM issue_runs WHERE repository_id = $1 AND repository < $2
                 UNION ALL
                 SELECT run_id FROM issue_runs WHERE repository_id = $1 AND repository > $2)",
        );
        update.bind(repository_id).bind(repository).execute(&self.pool).await?;
        Ok(())
    }

    async fn all_on(&self, repository_id: i64, number: i64) -> Result<Vec<IssueRun>> {
        let query = sqlx::query(
            "SELECT issue_runs.* FROM issue_runs JOIN task_runs ON id = run_id
             WHERE run_id IN (SELECT run_id FROM issue_runs WHERE repository_id = $1 AND issue = $2
                              UNION SELECT run_id FROM issue_runs WHERE repository_id = $1 AND pull = $2)
             ORDER BY created_at DESC",
        );
        query
            .bind(repository_id)
            .bind(number)
            .fetch_all(&self.pool)
            .await?
            .iter()
            .map(issue_run)
            .collect()
    }

    /// Needs no lease, since a person may open the pull request while the run rests.
    pub async fn set_pull(&self, run: &RunId, pull: i64) -> Result<()> {
        let update = sqlx::query("UPDATE issue_runs SET pull = $1 WHERE run_id = $2");
        update.bind(pull).bind(run.as_str()).execute(&self.pool).await?;
        Ok(())
    }

    /// The runs that have shown a verdict on `head`.
    pub async fn runs_judging(&self, repository_id: i64, head: CommitId) -> Result<Vec<RunId>> {
        let query = sqlx::query_scalar(
            "SELECT issue.run_id FROM posted_verdicts CROSS JOIN issue_runs issue
             WHERE head = $1 AND issue.run_id = posted_verdicts.run_id AND repository_id = $2",
        );
        let ids = query.bind(head.to_string()).bind(repository_id).fetch_all(&self.pool).await?;
        Ok(ids.into_iter().map(RunId).collect())
    }

    /// Newest first.
    pub async fn posted_verdicts(&self, run: &RunId) -> Result<Vec<PostedVerdict>> {
        let query =
            sqlx::query("SELECT * FROM posted_verdicts WHERE run_id = $1 ORDER BY posted_at DESC");
        let rows = query.bind(run.as_str()).fetch_all(&self.pool).await?;
        let read = |row: &AnyRow| {
            Ok(PostedVerdict {
                head: row.try_get::<String, _>("head")?.parse()?,
                verdict: row.try_get::<String, _>("verdict")?.parse()?,
                posted_at: Timestamp::from_millisecond(row.try_get("posted_at")?)?,
                github_time: row
                    .try_get::<Option<i64>, _>("github_time")?
                    .map(Timestamp::from_millisecond)
                    .transpose()?,
            })
        };
        rows.iter().map(read).collect()
    }
}

impl Lease {
    /// Makes this the run's latest posted verdict, unless it is already. Returns since when it is.
    pub async fn post_verdict(&self, head: CommitId, verdict: Verdict) -> Result<Timestamp> {
        let latest = self.store.posted_verdicts(&self.run).await?.into_iter().next();
        if let Some(latest) =
            latest.filter(|latest| (latest.head, latest.verdict) == (head, verdict))
        {
            return Ok(latest.posted_at);
        }
        let (mut writing, posted_at) = (self.begin().await?, now());
        sqlx::query(
            "INSERT INTO posted_verdicts (run_id, head, verdict, posted_at) VALUES ($1, $2, $3, $4)
             ON CONFLICT (run_id, head) DO UPDATE SET verdict = $3, posted_at = $4, github_time = NULL",
        )
        .bind(self.run.as_str())
        .bind(head.to_string())
        .bind(verdict.to_string())
        .bind(posted_at)
        .execute(&mut *writing)
        .await?;
        writing.commit().await?;
        Ok(Timestamp::from_millisecond(posted_at)?)
    }

    /// Notes when GitHub first showed the verdict on `head`.
    pub async fn date_verdict(&self, head: CommitId, github_time: Timestamp) -> Result<()> {
        let mut writing = self.begin().await?;
        sqlx::query("UPDATE posted_verdicts SET github_time = $1 WHERE run_id = $2 AND head = $3 AND github_time IS NULL")
            .bind(github_time.as_millisecond())
            .bind(self.run.as_str())
            .bind(head.to_string())
            .execute(&mut *writing)
            .await?;
        Ok(writing.commit().await?)
    }
}

fn issue_run(row: &AnyRow) -> Result<IssueRun> {
    Ok(IssueRun {
        run: RunId(row.try_get("run_id")?),
        webhook_id: row.try_get("webhook_id")?,
        repository_id: row.try_get("repository_id")?,
        repository: row.try_get("repository")?,
        issue: row.try_get("issue")?,
        base_branch: row.try_get("base_branch")?,
        pull: row.try_get("pull")?,
        candidate: json_column(row, "candidate")?,
    })
}
