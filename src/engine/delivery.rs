//! Where a run's work goes.

use anyhow::Result;
use async_trait::async_trait;

use crate::store::Run;
use crate::workspace::{CommitId, Repo};

/// Both methods may be called again for the same commit, and must then do nothing twice.
#[async_trait]
pub trait Delivery: Send + Sync {
    /// Whether a person must approve the commit before it is delivered.
    fn needs_approval(&self) -> bool;

    /// Shows people a judged commit that passed the scope gate, whatever its verdict.
    async fn propose(&self, run: &Run, head: CommitId) -> Result<()>;

    /// Delivers a commit that is proven and, if need be, approved.
    async fn deliver(&self, run: &Run, head: CommitId) -> Result<Delivered>;
}

pub enum Delivered {
    Done {
        branch: Option<String>,
        note: Option<String>,
    },
    /// Something outside must change first.
    Pending {
        reason: String,
    },
    /// The run has a new revision or a rejection, which must be taken up first.
    Overtaken,
}

/// Delivers the branch `mini-ork/<run-id>` to a user's repository, and never merges.
pub struct Branch<'a> {
    pub from: &'a Repo,
    pub to: &'a Repo,
}

#[async_trait]
impl Delivery for Branch<'_> {
    fn needs_approval(&self) -> bool {
        false
    }

    /// Unproven work stays in the run directory, out of the user's repository.
    async fn propose(&self, _: &Run, _: CommitId) -> Result<()> {
        Ok(())
    }

    async fn deliver(&self, run: &Run, head: CommitId) -> Result<Delivered> {
        let branch = format!("mini-ork/{}", run.id);
        self.to.adopt(self.from, head, &format!("refs/heads/{branch}"))?;
        Ok(Delivered::Done { branch: Some(branch), note: None })
    }
}
