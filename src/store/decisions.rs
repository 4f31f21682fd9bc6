//! People's approvals and rejections, kept in the audit log.

use anyhow::Result;
use serde::{Deserialize, Serialize};
use sqlx::Row;

use super::{RunId, Store, json_column, lease, now};
use crate::workspace::CommitId;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Decision {
    pub actor: String,
    pub choice: Choice,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(tag = "action", rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Choice {
    /// Holds for this commit and no other.
    Approve {
        head: CommitId,
        /// The commit that the person saw, if this is the same patch on a newer base.
        carried_from: Option<CommitId>,
    },
    /// A push to the branch, which ends every approval before it.
    Push {
        head: CommitId,
    },
    Reject {
        reason: Option<String>,
    },
}

impl Store {
    /// Records a decision once for its `cause`, and wakes the run.
    pub async fn decide(&self, run: &RunId, cause: &str, decision: &Decision) -> Result<()> {
        let mut writing = self.pool.begin().await?;
        sqlx::query(
            "INSERT INTO audit_log (id, run_id, actor, action, detail, created_at)
             VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT DO NOTHING",
        )
        .bind(cause)
        .bind(run.as_str())
        .bind(&decision.actor)
        .bind(<&str>::from(&decision.choice))
        .bind(serde_json::to_string(&decision.choice)?)
        .bind(now())
        .execute(&mut *writing)
        .await?;
        lease::wake(&mut writing, run).await?;
        Ok(writing.commit().await?)
    }

    /// Who has approved `commit` since the last push.
    pub async fn approver(&self, run: &RunId, commit: CommitId) -> Result<Option<String>> {
        let newest_first = self.decisions(run).await?.into_iter().rev();
        let mut standing =
            newest_first.take_while(|decision| !matches!(decision.choice, Choice::Push { .. }));
        let approval = standing.find(
            |decision| matches!(decision.choice, Choice::Approve { head, .. } if head == commit),
        );
        Ok(approval.map(|approval| approval.actor))
    }

    pub async fn rejection(&self, run: &RunId) -> Result<Option<Decision>> {
        let rejects = |decision: &Decision| matches!(decision.choice, Choice::Reject { .. });
        Ok(self.decisions(run).await?.into_iter().find(rejects))
    }

    pub async fn has_decided(&self, cause: &str) -> Result<bool> {
        let query = sqlx::query("SELECT id FROM audit_log WHERE id = $1").bind(cause);
        Ok(query.fetch_optional(&self.pool).await?.is_some())
    }

    async fn decisions(&self, run: &RunId) -> Result<Vec<Decision>> {
        let query = sqlx::query(
            "SELECT actor, detail FROM audit_log WHERE run_id = $1 ORDER BY created_at",
        );
        let rows = query.bind(run.as_str()).fetch_all(&self.pool).await?;
        rows.iter()
            .map(|row| {
                Ok(Decision { actor: row.try_get("actor")?, choice: json_column(row, "detail")? })
            })
            .collect()
    }
}
