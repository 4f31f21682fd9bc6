//! What events on GitHub mean, and what to say back. The service and the Action both use this.
//!
//! A door stores notices, and then has [`Bot::next_notice`] and [`Bot::next_run`] take turns at the
//! queue. Any turn may be repeated after a fault or a crash: every write that is not idempotent
//! goes by the outbox.

mod approve;
mod attach;
mod branch;
mod catch_up;
mod certify;
mod change;
mod checks;
mod command;
mod consent;
mod decide;
mod defaults;
mod errand;
mod learn;
mod markdown;
mod merge;
mod merge_queue;
mod orders;
mod other_checks;
mod outbox;
mod place;
mod proposal;
mod queue;
mod readiness;
mod report;
mod retry;
mod start;
mod status;
mod summary;
mod sweep;
mod twins;
mod withdraw;
mod work;

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use jiff::Timestamp;

use self::decide::Said;
pub use self::defaults::OwnerTips;
pub use self::learn::improvements;
pub use self::merge::will_go_on;
pub use self::place::{Place, issue_of_pull};
pub use self::queue::Turn;
pub use self::readiness::Unready;
pub use self::summary::{Summary, failure, nothing_to_do};
pub use self::sweep::{Found, MEMORY};
use crate::config::PublicUrl;
use crate::engine::Engine;
use crate::event::Status;
use crate::github::webhook::{Event, Notice};
use crate::github::{Access, Repository};
use crate::store::{Progress, Store};
use crate::text::digest;
use crate::workspace::Checkout;

/// Cheap to clone.
#[derive(Clone)]
pub struct Bot {
    pub access: Arc<Access>,
    pub store: Store,
    pub engine: Arc<Engine>,
    /// Absent in the service.
    pub workflow: Option<Workflow>,
    /// Where the service shows its pages, if it knows.
    pub public_url: Option<PublicUrl>,
    pub owner_tips: OwnerTips,
}

/// What is different in a job of GitHub Actions.
#[derive(Clone)]
pub struct Workflow {
    /// The page of the workflow's run, with which the addresses of its own check runs begin.
    pub url: String,
    /// With the job's own token, what we push starts no workflow by itself.
    pub has_job_token: bool,
    pub test_command: Option<String>,
    /// Where earlier steps may have installed dependencies.
    pub checkout: Option<Checkout>,
    pub keeper: Option<Arc<dyn Keeper>>,
}

/// Puts the database where it outlasts the machine.
#[async_trait]
pub trait Keeper: Send + Sync {
    async fn save(&self) -> Result<()>;
}

/// A notice as it was received.
struct Arrival<'a> {
    /// From [`identify`].
    id: &'a str,
    notice: &'a Notice,
    received_at: Timestamp,
}

/// Names the event behind a payload, so that it is handled once under however many delivery ids
/// it arrives. `None` if there is nothing to do about it.
fn identify(notice: &Notice, payload: &[u8]) -> Option<String> {
    let Notice { repository, sender, event, .. } = notice;
    let event = match event {
        // A bot may be passing on a stranger's wish, or be ourselves.
        Event::Labeled { .. } | Event::Commented { .. } if sender.is_bot() => return None,
        // On an issue, any comment may be the answer to a question.
        Event::Commented { comment, issue: None, .. }
            if command::parse(&comment.body).is_empty() =>
        {
            return None;
        }
        Event::CheckFinished { name, .. } if checks::is_ours(name) => return None,
        Event::Commented { comment, .. } => comment.key(),
        // These have no id. Their payloads are dated, so a label put on again has another one.
        _ => format!("payload/{:.32}", digest(payload)),
    };
    Some(format!("{}/{event}", repository.id))
}

impl Bot {
    pub fn at(&self, repository: &Repository) -> Result<Place> {
        Ok(Place {
            github: self.access.client(repository)?,
            store: self.store.clone(),
            home: self.engine.home.clone(),
            workflow: self.workflow.clone(),
            public_url: self.public_url.clone(),
            owner_tips: self.owner_tips.clone(),
            progress: Progress::default(),
        })
    }

    /// Does the quick part: checks permission, answers, and queues or wakes a run.
    async fn handle(&self, arrival: &Arrival<'_>) -> Result<()> {
        let Notice { repository, event, .. } = arrival.notice;
        let place = &self.at(repository)?;
        self.store.update_repository(repository.id, &serde_json::to_string(repository)?).await?;
        match event {
            Event::Labeled { issue, label } => {
                start::on_label(self, place, arrival, issue, label).await
            }
            Event::Withdrawn { issue, label } => {
                withdraw::on_withdrawal(place, arrival, issue, label.as_deref()).await
            }
            Event::Commented { number, comment, issue } => {
                let said = Said { arrival, number: *number, comment, issue: issue.as_ref() };
                decide::on_comment(self, place, said).await
            }
            Event::Pressed { head, button } => {
                decide::on_button(self, place, arrival, *head, button.as_deref()).await
            }
            Event::PullChanged { number } => {
                if let Some(run) = place.run_on(*number).await? {
                    match self.store.run(&run.run).await?.status {
                        Status::Published | Status::Rejected => place.note_fate(&run).await?,
                        _ => return self.store.wake(&run.run).await,
                    }
                }
                certify::on_pull(place, arrival.id, *number).await
            }
            Event::Queued(candidate) => certify::if_enabled(place, arrival.id, candidate).await,
            Event::CheckFinished { head, .. } => {
                for run in self.store.runs_judging(repository.id, *head).await? {
                    self.store.wake(&run).await?;
                }
                Ok(())
            }
        }
    }
}
