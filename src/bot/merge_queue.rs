//! A pull request's place in GitHub's merge queue, which merges it without asking us again.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::Place;
use super::markdown::line;
use crate::github::Error;
use crate::store::{IssueRun, RunId};
use crate::workspace::CommitId;

#[derive(Serialize, Deserialize)]
pub struct Queued {
    pub head: CommitId,
    /// The showing of the verdict that was queued. Absent until GitHub has said that it is.
    pub posting: Option<String>,
}

/// GitHub's refusal to take a pull request out of the queue.
pub struct Stuck {
    marker: String,
    number: i64,
    message: String,
}

impl Stuck {
    /// For the run's holder alone. Whoever stops a run wakes it, and two at once would both say it.
    pub(super) async fn tell(self, place: &Place) -> Result<()> {
        let text = format!(
            "Take this out of the merge queue, or it will be merged. GitHub does not let me: {}",
            line(&self.message)
        );
        place.outbox().comment(&self.marker, self.number, &text).await.map(drop)
    }
}

impl Place {
    pub(super) async fn queued(&self, run: &RunId) -> Result<Option<Queued>> {
        Ok(self.store.recall::<Option<Queued>>(&slot(run)).await?.flatten())
    }

    pub(super) async fn note_queued(&self, run: &RunId, queued: Option<Queued>) -> Result<()> {
        self.store.remember(&slot(run), &queued).await
    }

    /// Takes the pull request out of the queue if its run was stopped, or its approval withdrawn.
    pub(super) async fn dequeue_if_unwanted(&self, run: &IssueRun) -> Result<Option<Stuck>> {
        match self.queued(&run.run).await? {
            Some(Queued { head, .. }) if !self.store.decisions(&run.run).await?.releases(head) => {
                self.dequeue(run).await
            }
            _ => Ok(None),
        }
    }

    /// Takes the pull request out of the queue, if we have put it there.
    pub(super) async fn dequeue(&self, run: &IssueRun) -> Result<Option<Stuck>> {
        let Some((Queued { head, .. }, number)) = self.queued(&run.run).await?.zip(run.pull) else {
            return Ok(None);
        };
        match self.github.dequeue_pull(&self.github.pull(number).await?).await {
            Ok(()) if self.github.pull(number).await?.is_merged() => Ok(None),
            Ok(()) => self.note_queued(&run.run, None).await.map(|()| None),
            Err(Error::Refused { message, .. }) => {
                let marker = format!("{}/still-queued/{head}", run.run);
                Ok(Some(Stuck { marker, number, message }))
            }
            Err(unavailable) => Err(unavailable.into()),
        }
    }
}

fn slot(run: &RunId) -> String {
    format!("{run}/queue")
}
