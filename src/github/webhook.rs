//! Checking and reading webhook payloads.

use hmac::{Hmac, KeyInit, Mac};
use jiff::Timestamp;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use sha2::Sha256;

use super::User;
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
    pub repository: super::Repository,
    pub sender: User,
    pub event: Event,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Event {
    Labeled {
        issue: Issue,
        label: String,
    },
    /// On an issue or a pull request, which share their numbers.
    Commented {
        number: i64,
        comment: Comment,
    },
    /// It was pushed to, closed or merged.
    PullChanged {
        number: i64,
    },
    CheckFinished {
        head: CommitId,
        name: String,
    },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Issue {
    pub number: i64,
    pub title: String,
    pub body: Option<String>,
    pub state: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Comment {
    pub id: i64,
    pub body: String,
    pub created_at: Option<Timestamp>,
}

/// `None` for an event or action that we have no use for, and for one not sent to an App.
pub fn parse(event: &str, body: &[u8]) -> Result<Option<Notice>, serde_json::Error> {
    if !matches!(event, "issues" | "issue_comment" | "pull_request" | "check_run" | "status") {
        return serde_json::from_slice::<IgnoredAny>(body).map(|_| None);
    }
    let payload: Payload = serde_json::from_slice(body)?;
    let event = match (event, payload.action.as_deref()) {
        ("issues", Some("labeled")) => {
            let Some(Named { name }) = payload.label else { return Ok(None) };
            Event::Labeled { issue: required(payload.issue, "issue")?, label: name }
        }
        ("issue_comment", Some("created")) => Event::Commented {
            number: required(payload.issue, "issue")?.number,
            comment: required(payload.comment, "comment")?,
        },
        ("pull_request", Some("synchronize" | "closed")) => {
            Event::PullChanged { number: required(payload.pull_request, "pull_request")?.number }
        }
        ("check_run", Some("completed")) => {
            let CheckRun { head_sha, name } = required(payload.check_run, "check_run")?;
            Event::CheckFinished { head: head_sha, name }
        }
        ("status", _) if payload.state.as_deref() != Some("pending") => Event::CheckFinished {
            head: required(payload.sha, "sha")?,
            name: required(payload.context, "context")?,
        },
        _ => return Ok(None),
    };
    let Repository { id, full_name, default_branch } = required(payload.repository, "repository")?;
    let sender = required(payload.sender, "sender")?;
    Ok(payload.installation.map(|Installation { id: installation }| Notice {
        repository: super::Repository { id, full_name, default_branch, installation },
        sender,
        event,
    }))
}

fn required<T>(field: Option<T>, name: &'static str) -> Result<T, serde_json::Error> {
    field.ok_or_else(|| serde::de::Error::missing_field(name))
}

/// All five events in one shape, so that the body is read once.
#[derive(Deserialize)]
struct Payload {
    action: Option<String>,
    installation: Option<Installation>,
    repository: Option<Repository>,
    sender: Option<User>,
    issue: Option<Issue>,
    label: Option<Named>,
    comment: Option<Comment>,
    pull_request: Option<Numbered>,
    check_run: Option<CheckRun>,
    sha: Option<CommitId>,
    context: Option<String>,
    state: Option<String>,
}

#[derive(Deserialize)]
struct Installation {
    id: u64,
}

#[derive(Deserialize)]
struct Repository {
    id: i64,
    full_name: String,
    default_branch: String,
}

#[derive(Deserialize)]
struct Named {
    name: String,
}

#[derive(Deserialize)]
struct Numbered {
    number: i64,
}

#[derive(Deserialize)]
struct CheckRun {
    head_sha: CommitId,
    name: String,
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
            "issue_comment created",
            "issues labeled",
            "pull_request closed",
            "pull_request synchronize",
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
