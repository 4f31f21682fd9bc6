//! Where a run's work goes.

use anyhow::Result;
use async_trait::async_trait;

use crate::config::DeliveryKind;
use crate::store::Run;
use crate::verdict::Verdict;
use crate::workspace::CommitId;

/// Each method may be called again for the same commit, and must then do nothing twice.
#[async_trait]
pub trait Delivery: Send + Sync {
    /// How many people must approve a commit, if the recipe does not ask for more.
    fn approvals(&self) -> usize;

    /// Shows people a judged commit that passed the scope gate, whatever its verdict.
    async fn propose(&self, run: &Run, head: CommitId) -> Result<()>;

    /// Tells people the verdict now, since reflectors are about to keep the run at work.
    async fn announce(&self, _: Verdict) -> Result<()> {
        Ok(())
    }

    /// Puts an unproven commit where a person can work on it, unless its proposal has done that.
    /// Returns the branch.
    async fn set_aside(&self, _: &Run, _: CommitId) -> Result<Option<String>> {
        Ok(None)
    }

    /// Delivers a commit that is proven and, if need be, approved. A bundle is written by then.
    async fn deliver(&self, run: &Run, head: CommitId, kind: DeliveryKind) -> Result<Delivered>;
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
    /// It takes a person to mend this. The verdict stands, and a resume tries again.
    Failed {
        branch: Option<String>,
        reason: String,
    },
    /// The run has a new revision or a rejection, which must be taken up first.
    Overtaken,
}
