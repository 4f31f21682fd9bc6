//! Which run a worker takes next. Repositories take turns, and the lease is the only claim.

use std::num::NonZeroU32;

use anyhow::Result;
use jiff::Timestamp;

use super::{Lease, Store, now};

/// Which runs a worker takes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Urgency {
    /// A run with no verdict yet waits while so many of its repository's are at work, on any machine.
    Any { per_repository: Option<NonZeroU32> },
    /// Only runs that have a verdict, so that a decision never queues behind an agent.
    Judged,
}

impl Urgency {
    pub const ANY: Self = Self::Any { per_repository: None };

    fn cap(self) -> i64 {
        match self {
            Self::Any { per_repository } => per_repository.map_or(i64::MAX, |cap| cap.get().into()),
            Self::Judged => 0,
        }
    }
}

impl Store {
    /// Of the repositories with the fewest runs at work, takes the one that has waited longest for
    /// its turn, and of its due runs the oldest. So a run that was interrupted is first in line again.
    pub async fn claim_next(&self, urgency: Urgency) -> Result<Option<Lease>> {
        loop {
            let next = sqlx::query_as::<_, (String, i64)>(
                "WITH busy AS (
                     SELECT issue.repository_id, COUNT(*) AS runs
                     FROM task_runs run CROSS JOIN issue_runs issue
                     WHERE issue.run_id = run.id AND run.due_at > $1 AND run.holder IS NOT NULL
                     GROUP BY issue.repository_id)
                 SELECT run.id, issue.repository_id
                 FROM task_runs run CROSS JOIN issue_runs issue
                 LEFT JOIN busy ON busy.repository_id = issue.repository_id
                 LEFT JOIN repository_turns turn ON turn.repository_id = issue.repository_id
                 WHERE issue.run_id = run.id AND run.due_at <= $1
                 AND (run.verdict IS NOT NULL OR COALESCE(busy.runs, 0) < $2)
                 ORDER BY COALESCE(busy.runs, 0), COALESCE(turn.served_at, 0), run.created_at LIMIT 1",
            );
            let next = next.bind(now()).bind(urgency.cap()).fetch_optional(&self.pool).await?;
            let Some((id, repository)) = next else { return Ok(None) };
            if let Some(lease) = self.take_turn(&id, repository, urgency.cap()).await? {
                return Ok(Some(lease));
            }
        }
    }

    /// `None` if another worker was quicker to take the run, or the last place under the `cap`.
    async fn take_turn(&self, id: &str, repository: i64, cap: i64) -> Result<Option<Lease>> {
        let mut writing = self.pool.begin().await?;
        // This locks the repository's row, so that the count below stands until we commit.
        sqlx::query(
            "INSERT INTO repository_turns (repository_id, served_at) VALUES ($1, $2)
             ON CONFLICT (repository_id) DO UPDATE SET served_at = $2",
        )
        .bind(repository)
        .bind(Timestamp::now().as_microsecond())
        .execute(&mut *writing)
        .await?;
        let has_room = sqlx::query(
            "SELECT id FROM task_runs WHERE id = $1 AND (verdict IS NOT NULL OR $2 > (
                 SELECT COUNT(*) FROM task_runs run CROSS JOIN issue_runs issue
                 WHERE issue.run_id = run.id AND issue.repository_id = $3
                 AND run.due_at > $4 AND run.holder IS NOT NULL))",
        );
        let has_room = has_room.bind(id).bind(cap).bind(repository).bind(now());
        if has_room.fetch_optional(&mut *writing).await?.is_none() {
            return Ok(None);
        }
        let lease = self.try_claim(&mut writing, id, now()).await?;
        if lease.is_some() {
            writing.commit().await?;
        }
        Ok(lease)
    }
}
