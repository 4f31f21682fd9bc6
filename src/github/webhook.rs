//! Checking and reading webhook payloads.

use hmac::{Hmac, KeyInit, Mac};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use sha2::Sha256;

use super::pulls::MergeGroup;
use super::{Comment, Issue, Label, Repository, User};
use crate::store::Candidate;
use crate::workspace::CommitId;

/// GitHub sends no larger payload.
pub const MAX_BYTES: usize = 25 << 20;

/// Whether `header`, the value of `X-Hub-Signature-256`, signs `body`. Takes constant time.
pub fn is_signed(secret: &[u8], header: &str, body: &[u8]) -> bool {
    let signature = header.strip_prefix("sha256=").and_then(|digits| hex::decode(digits).ok());
    let mac = Hmac::<Sha256>::new_from_slice(secret).ok();
    mac.zip(signature)
        .is_some_and(|(mac, signature)| mac.chain_update(body).verify_slice(&signature).is_ok())
}

/// The part of a payload that the bot uses. It is stored in this form.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Notice {
    pub repository: Repository,
    pub sender: User,
    pub event: Event,
    /// It was found by looking, so its issue is as it was then, and not as the sender saw it.
    #[serde(default)]
    pub is_found_late: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Event {
    Labeled {
        issue: Issue,
        label: String,
    },
    /// The issue lost this label or, with none, was closed.
    Withdrawn {
        issue: Issue,
        label: Option<String>,
    },
    /// On an issue or a pull request, which share their numbers.
    Commented {
        number: i64,
        comment: Comment,
        /// Absent on a pull request.
        issue: Option<Issue>,
    },
    /// It was opened, pushed to, labelled, given another base, closed or merged.
    PullChanged {
        number: i64,
    },
    /// A merge queue wants checks on its commit.
    Queued(Candidate),
    CheckFinished {
        head: CommitId,
        name: String,
    },
    /// A button on one of our check runs or, with none, the one that runs it again.
    Pressed {
        head: CommitId,
        button: Option<String>,
    },
}

impl Event {
    /// The issue or pull request that it happened on.
    pub fn number(&self) -> Option<i64> {
        match self {
            Self::Labeled { issue, .. } | Self::Withdrawn { issue, .. } => Some(issue.number),
            Self::Commented { number, .. }
            | Self::PullChanged { number }
            | Self::Queued(Candidate { number, .. }) => Some(*number),
            Self::CheckFinished { .. } | Self::Pressed { .. } => None,
        }
    }
}

/// The events that an App subscribes to.
pub const EVENTS: [&str; 9] = [
    "check_run",
    "check_suite",
    "issue_comment",
    "issues",
    "merge_group",
    "pull_request",
    "pull_request_review",
    "pull_request_review_comment",
    "status",
];

/// `None` for an event or action that we have no use for.
pub fn parse(event: &str, body: &[u8]) -> Result<Option<Notice>, serde_json::Error> {
    if !EVENTS.contains(&event) {
        return serde_json::from_slice::<IgnoredAny>(body).map(|_| None);
    }
    // Checked in one pass here, which spares a check of each string.
    let text = str::from_utf8(body).map_err(serde::de::Error::custom)?;
    let mut payload: Payload = serde_json::from_str(text)?;
    let Some(event) = payload.take_event(event)? else { return Ok(None) };
    let Payload { installation, repository, sender, .. } = payload;
    let installation = installation.map(|Installation { id }| id);
    let repository = Repository { installation, ..required(repository, "repository")? };
    Ok(Some(Notice {
        repository,
        sender: required(sender, "sender")?,
        event,
        is_found_late: false,
    }))
}

fn required<T>(field: Option<T>, name: &'static str) -> Result<T, serde_json::Error> {
    field.ok_or_else(|| serde::de::Error::missing_field(name))
}

/// All the events in one shape, so that the body is read once.
#[derive(Deserialize)]
struct Payload {
    action: Option<String>,
    installation: Option<Installation>,
    repository: Option<Repository>,
    sender: Option<User>,
    issue: Option<Issue>,
    label: Option<Label>,
    comment: Option<Comment>,
    review: Option<Comment>,
    pull_request: Option<Numbered>,
    changes: Option<Changes>,
    merge_group: Option<MergeGroup>,
    check_run: Option<Checked>,
    check_suite: Option<Checked>,
    requested_action: Option<Button>,
    sha: Option<CommitId>,
    context: Option<String>,
    state: Option<String>,
}

impl Payload {
    fn take_event(&mut self, name: &str) -> Result<Option<Event>, serde_json::Error> {
        let mut issue = || required(self.issue.take(), "issue");
        let pull = required(self.pull_request.take(), "pull_request").map(|pull| pull.number);
        let check = required(self.check_run.take().or(self.check_suite.take()), "check_run");
        let comment = required(self.comment.take().or(self.review.take()), "comment");
        let has_new_base = self.changes.as_ref().is_some_and(|changes| changes.base.is_some());
        let label = self.label.take().map(|label| label.name);
        Ok(Some(match (name, self.action.as_deref().unwrap_or_default(), label) {
            ("issues", "labeled", Some(label)) => Event::Labeled { issue: issue()?, label },
            ("issues", "unlabeled", label @ Some(_)) => Event::Withdrawn { issue: issue()?, label },
            ("issues", "closed", _) => Event::Withdrawn { issue: issue()?, label: None },
            ("issue_comment", "created", _) => {
                let issue = issue()?;
                let number = issue.number;
                Event::Commented {
                    number,
                    comment: comment?,
                    issue: (!issue.is_pull).then_some(issue),
                }
            }
            ("pull_request_review", "submitted", _)
            | ("pull_request_review_comment", "created", _) => {
                Event::Commented { number: pull?, comment: comment?, issue: None }
            }
            (
                "pull_request",
                "opened" | "reopened" | "synchronize" | "labeled" | "unlabeled" | "closed",
                _,
            ) => Event::PullChanged { number: pull? },
            ("pull_request", "edited", _) if has_new_base => Event::PullChanged { number: pull? },
            ("merge_group", "checks_requested", _) => {
                Event::Queued(required(self.merge_group.take(), "merge_group")?.into())
            }
            ("check_run" | "check_suite", "completed", _) => {
                let Checked { head_sha, name } = check?;
                Event::CheckFinished { head: head_sha, name }
            }
            ("check_run" | "check_suite", "rerequested" | "requested_action", _) => {
                let button = self.requested_action.take().map(|button| button.identifier);
                Event::Pressed { head: check?.head_sha, button }
            }
            ("status", ..) if self.state.as_deref() != Some("pending") => Event::CheckFinished {
                head: required(self.sha, "sha")?,
                name: required(self.context.take(), "context")?,
            },
            _ => return Ok(None),
        }))
    }
}

#[derive(Deserialize)]
struct Installation {
    id: u64,
}

#[derive(Deserialize)]
struct Numbered {
    number: i64,
}

#[derive(Deserialize)]
struct Changes {
    base: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Checked {
    head_sha: CommitId,
    #[serde(default)]
    name: String,
}

#[derive(Deserialize)]
struct Button {
    identifier: String,
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    /// The test vector from GitHub's page on validating deliveries.
    const SECRET: &[u8] = b"It's a Secret to Everybody";
    const SIGNATURE: &str =
        "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17";

    #[test]
    fn githubs_own_signature_holds_and_a_part_of_it_does_not() {
        assert!(is_signed(SECRET, SIGNATURE, b"Hello, World!"));
        assert!(!is_signed(SECRET, SIGNATURE, b"Hello, World?"));
        assert!(!is_signed(SECRET, &SIGNATURE[..39], b"Hello, World!"));
        assert!(!is_signed(SECRET, "sha256=", b"Hello, World!"));
    }

    #[test]
    fn githubs_example_payloads_all_parse_and_only_the_wanted_ones_are_kept() {
        let mut kept = std::collections::BTreeSet::new();
        for (event, mut payload) in stand_ins::github::example_payloads() {
            // Many of the examples were captured from a repository's webhook, not an App's.
            payload["installation"] = json!({"id": 1});
            let name = format!("{event} {}", payload["action"].as_str().unwrap_or("-"));
            let notice = parse(&event, payload.to_string().as_bytes())
                .unwrap_or_else(|error| panic!("{name}: {error}"));
            if let Some(notice) = notice {
                assert_eq!(notice.repository.full_name, payload["repository"]["full_name"]);
                assert_eq!(serde_json::from_value::<Notice>(json!(notice)).unwrap(), notice);
                kept.insert(name);
            }
        }
        let wanted = [
            "check_run completed",
            "check_run requested_action",
            "check_run rerequested",
            "check_suite completed",
            "check_suite rerequested",
            "issue_comment created",
            "issues labeled",
            "issues unlabeled",
            "merge_group checks_requested",
            "pull_request closed",
            "pull_request labeled",
            "pull_request opened",
            "pull_request reopened",
            "pull_request synchronize",
            "pull_request unlabeled",
            "pull_request_review submitted",
            "status -",
        ];
        assert_eq!(Vec::from_iter(kept), wanted);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_payload_that_was_cut_short_is_malformed(event in "issues|ping", cut in any::<prop::sample::Index>()) {
            let body = br#"{"action": "labeled", "label": {"name": "x"}, "issue": {"number": 1, "title": "t"}}"#;
            prop_assert!(parse(&event, &body[..cut.index(body.len())]).is_err());
        }
    }
}
