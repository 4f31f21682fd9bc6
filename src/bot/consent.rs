//! What writers have granted a pull request: a waiver, changes to its tests, the claim `refactor`.
//!
//! All of it is read from the pull request each time, so a job needs no state and no write access.
//! A grant holds for one commit: the one that the command names, or the one in our reply to it.

use anyhow::Result;

use super::command::{self, Command};
use super::markdown::{code, line};
use super::{Place, outbox};
use crate::engine::Report;
use crate::github::{Comment, Error, IssueEventKind, Pull};
use crate::store::{Candidate, Choice, Decision, Decisions};
use crate::verdict::Verdict;
use crate::workspace::CommitId;

/// Fewer digits could be matched by a commit that was made for the purpose.
pub const BINDING_DIGITS: usize = 12;
const REFACTOR_LABELS: [&str; 3] = ["refactor", "refactoring", "mini-ork:refactor"];

#[derive(Debug, Default)]
pub struct Consent {
    pub waiver: Option<Waiver>,
    pub accepts_test_changes: bool,
    pub is_refactor: bool,
}

/// Why a change that is not proven, and not refuted, may pass.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Waiver {
    Person {
        login: String,
        reason: String,
    },
    ExemptPaths,
    ReportMode,
    /// In a merge queue, for a change that its pull request has proved.
    ProvenBefore,
}

impl Waiver {
    /// The one that a run has on record for the commit of its `report`, if that needs one.
    pub fn of(decisions: &Decisions, report: &Report<'_>) -> Option<Self> {
        let is_needed = matches!(report.verdict, Verdict::Unverified | Verdict::Vacuous);
        match decisions.waiver(report.head.filter(|_| is_needed)?)? {
            Decision { actor, choice: Choice::Waive { reason, .. } } => {
                Some(Self::Person { login: actor.clone(), reason: reason.clone() })
            }
            _ => None,
        }
    }

    /// As plain text.
    pub fn title(&self) -> String {
        match self {
            Self::Person { login, reason } => format!("waived by {login}: {reason}"),
            Self::ExemptPaths => {
                "waived: only exempt files change, and the suite passes".to_owned()
            }
            Self::ProvenBefore => {
                "waived: its pull request passed, and the suite passes here".to_owned()
            }
            Self::ReportMode => "waived by `certify.mode: report`".to_owned(),
        }
    }

    pub fn markdown(&self) -> String {
        match self {
            Self::Person { login, reason } => {
                format!("**Waived** by {}: {}", code(login), line(reason))
            }
            Self::ExemptPaths => {
                "**Waived:** only `certify.exempt` files change, and the suite passes.".to_owned()
            }
            Self::ProvenBefore => {
                "**Waived:** its pull request passed, and the suite passes here.".to_owned()
            }
            Self::ReportMode => "**Waived** by `certify.mode: report`.".to_owned(),
        }
    }
}

/// The marker of the reply that binds the command at `position` in a comment to `head`.
pub fn binding(comment: &Comment, position: usize, head: CommitId) -> String {
    format!("{}/{position}/binds/{head}", comment.key())
}

/// How the reply begins that binds a waiver to `head`.
pub fn waived(head: CommitId) -> String {
    format!("Waived `{}`", head.short())
}

/// How the reply begins that binds an acceptance of changed tests to `head`.
pub fn accepted(head: CommitId) -> String {
    format!("Accepted what `{}` does to existing tests.", head.short())
}

/// Anyone can work out a marker, and another bot may end a comment with what a stranger gave it.
fn binds(reply: &Comment, binding: &str, head: CommitId) -> bool {
    [waived(head), accepted(head)].iter().any(|words| reply.body.starts_with(words))
        && outbox::is_marked(&reply.body, binding)
}

impl Place {
    /// What cannot be read grants nothing, and draws a warning.
    pub(super) async fn consent(
        &self,
        candidate: &Candidate,
        warnings: &mut Vec<String>,
    ) -> Result<Consent> {
        match self.read_consent(candidate).await {
            Err(refused @ Error::Refused { .. }) => {
                warnings.push(format!(
                    "Waivers and labels do not count, since they cannot be read ({refused}). That takes the permission `pull-requests: read`."
                ));
                Ok(Consent::default())
            }
            consent => Ok(consent?),
        }
    }

    async fn read_consent(&self, candidate: &Candidate) -> Result<Consent, Error> {
        let number = candidate.number;
        let (pull, discussion) =
            tokio::try_join!(self.github.pull(number), self.github.discussion(number))?;
        // The pull request may have moved on from the commit that is judged. A queue's commit has
        // no grants of its own, and is dropped when its pull request moves.
        let head = if candidate.queued_on.is_some() { pull.head.sha } else { candidate.head };
        let mut consent =
            Consent { is_refactor: self.is_refactor(&pull).await?, ..Consent::default() };
        let (by_bots, by_people): (Vec<_>, Vec<_>) =
            discussion.iter().partition(|it| it.is_by_bot());
        for comment in by_people {
            let Some(user) = &comment.user else { continue };
            for (position, command) in command::parse(&comment.body).into_iter().enumerate() {
                let (Command::Waive { commit, .. } | Command::AcceptTests(commit)) = &command
                else {
                    continue;
                };
                let names_head = commit.as_ref().is_some_and(|commit| {
                    commit.len() >= BINDING_DIGITS && head.to_string().starts_with(commit)
                });
                let binding = binding(comment, position, head);
                let is_bound = by_bots.iter().any(|reply| binds(reply, &binding, head));
                if !(names_head || is_bound)
                    || !self.github.can_write(user).await?
                    || self.github.may_be_edited(comment).await?
                {
                    continue;
                }
                match command {
                    Command::Waive { reason, .. } => {
                        consent.waiver = Some(Waiver::Person { login: user.login.clone(), reason });
                    }
                    _ => consent.accepts_test_changes = true,
                }
            }
        }
        Ok(consent)
    }

    async fn is_refactor(&self, pull: &Pull) -> Result<bool, Error> {
        let mut labels = pull.labels.iter();
        let label = labels.find(|it| REFACTOR_LABELS.contains(&it.name.to_lowercase().as_str()));
        if label.is_none() {
            return Ok(false);
        }
        let events = self.github.issue_events(pull.number).await?;
        let labelling = events
            .into_iter()
            .rfind(|event| event.kind == IssueEventKind::Labeled && event.label.as_ref() == label);
        match labelling.and_then(|event| event.actor).filter(|actor| !actor.is_bot()) {
            Some(labeller) => self.github.can_write(&labeller).await,
            None => Ok(false),
        }
    }
}
