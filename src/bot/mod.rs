//! What events on GitHub mean, and what to say back.
//!
//! Both entry points may be called again after any fault or crash: [`Bot::handle`] for a stored
//! webhook, and [`Bot::work_on`] for a run. Every write that is not idempotent goes by the outbox.

mod checks;
mod command;
mod decide;
mod label;
mod markdown;
mod merge;
mod outbox;
mod proposal;
mod report;
mod status;
mod work;

use anyhow::Result;
use jiff::Timestamp;

use self::outbox::Outbox;
use crate::config::Home;
use crate::engine::Engine;
use crate::github::webhook::{Event, Notice};
use crate::github::{App, Client, Repository};
use crate::store::Store;
use crate::text::digest;
use crate::workspace::{CommitId, Repo};

pub struct Bot {
    pub app: App,
    pub store: Store,
    pub engine: Engine,
}

/// A notice as it was received.
pub struct Arrival<'a> {
    /// From [`identify`].
    pub id: &'a str,
    pub notice: &'a Notice,
    pub received_at: Timestamp,
}

/// Names the event behind a payload, so that it is handled once under however many delivery ids
/// it arrives. `None` if there is nothing to do about it.
pub fn identify(notice: &Notice, payload: &[u8]) -> Option<String> {
    let Notice { repository, sender, event } = notice;
    let event = match event {
        // A bot may be passing on a stranger's wish, or be ourselves.
        Event::Labeled { .. } | Event::Commented { .. } if sender.is_bot() => return None,
        Event::Commented { comment, .. } if command::parse(&comment.body).is_empty() => {
            return None;
        }
        Event::CheckFinished { name, .. } if checks::is_ours(name) => return None,
        Event::Commented { comment, .. } => format!("comment/{}", comment.id),
        // These have no id. Their payloads are dated, so a label put on again has another one.
        _ => format!("payload/{:.32}", digest(payload)),
    };
    Some(format!("{}/{event}", repository.id))
}

impl Bot {
    /// Does the quick part: checks permission, answers, and queues or wakes a run.
    pub async fn handle(&self, arrival: &Arrival<'_>) -> Result<()> {
        let Notice { repository, event, .. } = arrival.notice;
        let runs = match event {
            Event::Labeled { issue, label } => {
                return label::handle(&self.at(repository)?, arrival, issue, label).await;
            }
            Event::Commented { number, comment } => {
                return decide::handle(&self.at(repository)?, arrival, *number, comment).await;
            }
            Event::PullChanged { number } => self
                .store
                .runs_on(repository.id, *number)
                .await?
                .into_iter()
                .map(|on| on.run)
                .collect(),
            Event::CheckFinished { head, .. } => {
                self.store.runs_judging(repository.id, *head).await?
            }
        };
        for run in &runs {
            self.store.wake(run).await?;
        }
        Ok(())
    }

    fn at(&self, repository: &Repository) -> Result<Place> {
        Ok(Place {
            github: self.app.client(repository)?,
            store: self.store.clone(),
            home: self.engine.home.clone(),
        })
    }
}

/// One repository, with the means to act on it.
#[derive(Clone)]
struct Place {
    github: Client,
    store: Store,
    home: Home,
}

impl Place {
    fn outbox(&self) -> Outbox<'_> {
        Outbox { store: &self.store, github: &self.github }
    }

    fn mirror(&self) -> Result<Repo> {
        Repo::mirror(&self.home.mirrors().join(format!("{}.git", self.github.repository().id)))
    }

    /// Brings `branch` into the mirror, and returns its tip.
    async fn fetch(&self, branch: &str) -> Result<CommitId> {
        let remote = self.github.remote().await?;
        self.mirror()?.fetch(&remote, branch)
    }
}
