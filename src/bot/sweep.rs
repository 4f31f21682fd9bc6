//! Looking for what we were never told of. GitHub resends no webhook, and drops pending jobs.

use std::collections::{BTreeSet, HashMap};

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};

use super::start::{our_label, recipe_for};
use super::{Place, command, decide, identify};
use crate::github::webhook::{Event, Notice};
use crate::github::{Issue, IssueEventKind, User};
use crate::store::NewWebhook;

/// Older labels and commands are not looked for: their moment has passed.
pub const MEMORY: SignedDuration = SignedDuration::from_hours(3 * 24);

/// A notice with its id.
#[derive(Debug, Clone)]
pub struct Found {
    pub id: String,
    pub notice: Notice,
    /// By GitHub's clock, if that dates it.
    pub at: Option<Timestamp>,
}

impl Found {
    /// `None` if there is nothing to do about it.
    pub fn in_payload(notice: Notice, payload: &[u8]) -> Option<Self> {
        let at = match &notice.event {
            Event::Labeled { issue, .. } | Event::Withdrawn { issue, .. } => issue.updated_at,
            Event::Commented { comment, .. } => comment.created_at,
            _ => None,
        };
        Some(Self { id: identify(&notice, payload)?, notice, at })
    }

    pub fn to_stored(&self) -> serde_json::Result<NewWebhook> {
        let (id, repository_id) = (self.id.clone(), self.notice.repository.id);
        Ok(NewWebhook { id, repository_id, notice: serde_json::to_string(&self.notice)? })
    }
}

impl Place {
    /// Queues whatever has happened in the repository `since` then, and was not heard of.
    pub async fn sweep(&self, since: Timestamp) -> Result<()> {
        let repository = serde_json::to_string(self.github.repository())?;
        self.store.update_repository(self.id(), &repository).await?;
        let mut missed = Vec::new();
        for issue in self.github.issues_changed_since(since).await? {
            missed.extend(self.missed_on(&issue, since).await?);
            if issue.is_pull {
                // Looking at a pull request twice does no harm, so nothing need say what changed.
                let changed = Event::PullChanged { number: issue.number };
                missed.extend(self.found(User::unknown(), changed, &issue.updated_at)?);
            }
        }
        self.accept(missed).await?;
        if let Err(error) = self.look_for_fates().await {
            tracing::warn!("cannot look for merges and reverts: {error:#}");
        }
        Ok(())
    }

    /// Queues notices in the order in which they happened. Those with no date come last.
    pub async fn accept(&self, mut notices: Vec<Found>) -> Result<()> {
        notices.sort_by_key(|found| found.at.unwrap_or(Timestamp::MAX));
        let stored = notices.iter().map(Found::to_stored).collect::<Result<Vec<_>, _>>()?;
        self.store.accept_webhooks(&stored).await
    }

    /// What [`Self::missed_on`] finds on each of these issues and pull requests.
    pub async fn missed_in(
        &self,
        threads: impl IntoIterator<Item = i64>,
        since: Timestamp,
    ) -> Result<Vec<Found>> {
        let mut missed = Vec::new();
        for number in BTreeSet::from_iter(threads) {
            missed.extend(self.missed_on(&self.github.issue(number).await?, since).await?);
        }
        Ok(missed)
    }

    /// The labels and comments on one issue or pull request that are not in the store.
    pub async fn missed_on(&self, issue: &Issue, since: Timestamp) -> Result<Vec<Found>> {
        let (mut all, comments) = tokio::try_join!(self.labels_on(issue), self.comments_on(issue))?;
        all.extend(comments);
        let mut missed = Vec::new();
        for found in all.into_iter().filter(|found| found.at >= Some(since)) {
            if self.store.has_webhook(&found.id).await? {
                continue;
            }
            // What an edited comment said at first, only its webhook knew.
            if let Event::Commented { comment, .. } = &found.notice.event
                && self.github.may_be_edited(comment).await?
            {
                continue;
            }
            missed.push(found);
        }
        Ok(missed)
    }

    /// Whether handling `notice` could come to anything, which a job asks before it sets up.
    pub async fn is_concerned_by(&self, notice: &Notice) -> Result<bool> {
        let has_run = match notice.event.number() {
            Some(number) => self.run_on(number).await?.is_some(),
            None => false,
        };
        Ok(match &notice.event {
            Event::Labeled { label, issue } => {
                !issue.is_closed()
                    && self.github.can_write(&notice.sender).await?
                    && recipe_for(label, &self.label().await?).is_some()
            }
            Event::Commented { comment, .. } if !command::parse(&comment.body).is_empty() => {
                has_run || self.github.can_write(&notice.sender).await?
            }
            Event::Commented { number, comment, .. } => {
                decide::is_answer(self, *number, comment).await?
            }
            _ => has_run,
        })
    }

    /// The numbers of those `issues` that carry our label.
    pub async fn labelled(&self, issues: &[Issue]) -> Result<Vec<i64>> {
        let ours = self.label().await?;
        let has_ours = |issue: &&Issue| {
            issue.labels.iter().any(|label| recipe_for(&label.name, &ours).is_some())
        };
        Ok(issues.iter().filter(has_ours).map(|issue| issue.number).collect())
    }

    async fn label(&self) -> Result<String> {
        match self.base().await {
            Err(outage) if !crate::fault::is_bad_input(&outage) => Err(outage),
            base => Ok(our_label(&base)),
        }
    }

    async fn comments_on(&self, issue: &Issue) -> Result<Vec<Found>> {
        let comments = if issue.is_pull {
            self.github.discussion(issue.number).await?
        } else {
            self.github.comments(issue.number).await?
        };
        let mut found = Vec::new();
        for comment in comments {
            let Some(sender) = comment.user.clone() else { continue };
            let (number, issue) = (issue.number, (!issue.is_pull).then(|| issue.clone()));
            found.extend(self.found(sender, Event::Commented { number, comment, issue }, &())?);
        }
        Ok(found)
    }

    /// The last thing that happened to each label, and the issue's closing if it is closed.
    async fn labels_on(&self, issue: &Issue) -> Result<Vec<Found>> {
        let has_run = !self.store.runs_on(self.id(), issue.number).await?.is_empty();
        if issue.is_pull || !has_run && (issue.labels.is_empty() || issue.is_closed()) {
            return Ok(Vec::new());
        }
        let mut latest = HashMap::new();
        for entry in self.github.issue_events(issue.number).await? {
            let label = entry.label.map(|label| label.name);
            let issue = Issue { updated_at: Some(entry.created_at), ..issue.clone() };
            let event = match (entry.kind, label.clone()) {
                (IssueEventKind::Labeled, Some(label)) => Event::Labeled { issue, label },
                (IssueEventKind::Unlabeled, label @ Some(_)) => Event::Withdrawn { issue, label },
                (IssueEventKind::Closed, _) if issue.is_closed() => {
                    Event::Withdrawn { issue, label: None }
                }
                _ => continue,
            };
            let sender = entry.actor.unwrap_or_else(User::unknown);
            latest.insert(label, self.found(sender, event, &entry.id)?);
        }
        Ok(latest.into_values().flatten().collect())
    }

    /// `mark` tells this event from others on the same issue, as a payload would.
    fn found(
        &self,
        sender: User,
        event: Event,
        mark: &impl serde::Serialize,
    ) -> Result<Option<Found>> {
        let payload = serde_json::to_vec(&(event.number(), mark))?;
        let repository = self.github.repository().clone();
        Ok(Found::in_payload(Notice { repository, sender, event, is_found_late: true }, &payload))
    }
}
