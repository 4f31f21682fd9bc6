//! Fetching someone's change, and finding where it left its base.

use anyhow::{Context, Result};

use super::Place;
use crate::fault::BadInput;
use crate::github::Fork;
use crate::store::Candidate;

impl Place {
    /// Fetches only the three commits that judging takes. The mirror is then fit for nothing else.
    pub async fn fetch_change(&self, candidate: &Candidate) -> Result<Fork> {
        let shallow = async {
            let fork = self.github.fork_of(candidate.head, &candidate.base_branch).await?;
            let base = candidate.queued_on.unwrap_or(fork.base);
            let remote = self.github.remote().await?;
            self.mirror()?.fetch_shallow(&remote, &[fork.tip, base, candidate.head])?;
            anyhow::Ok(Fork { base, ..fork })
        };
        match shallow.await {
            Ok(fork) => Ok(fork),
            Err(error) => {
                tracing::debug!("fetching the whole history: {error:#}");
                self.fetch_history(candidate).await
            }
        }
    }

    pub(super) async fn fetch_history(&self, candidate: &Candidate) -> Result<Fork> {
        let Candidate { head, base_branch, head_ref, queued_on, .. } = candidate;
        let tip = self.fetch(base_branch).await?;
        self.obtain(*head, head_ref).await?;
        let base = queued_on.or(self.mirror()?.merge_base(tip, *head)?);
        let unrelated = || BadInput(format!("the change shares no history with `{base_branch}`"));
        Ok(Fork { base: base.with_context(unrelated)?, tip })
    }
}
