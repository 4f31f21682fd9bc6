//! What the runner's event asks of this job.

use anyhow::Result;
use serde::Deserialize;

use super::inputs::{Inputs, Role};
use crate::bot::Found;
use crate::config::Environment;
use crate::fault::bad_input;
use crate::github::{MergeGroup, Pull, Repository, webhook};
use crate::store::Candidate;

pub enum Task {
    /// With the reason.
    Nothing(String),
    Certify(Candidate),
    /// With the file's path.
    Kickoff(String),
    /// To an issue or a pull request, and whatever on it is unanswered.
    Attend {
        number: i64,
        own: Option<Box<Found>>,
    },
    /// Over every issue that is labelled or has a run.
    Patrol,
    Improve,
}

#[derive(Deserialize)]
struct Payload {
    action: Option<String>,
    repository: Option<serde_json::Value>,
    pull_request: Option<serde_json::Value>,
    merge_group: Option<MergeGroup>,
}

impl Task {
    /// Also gives the repository, if the payload describes it.
    pub fn read(env: &Environment, inputs: &Inputs) -> Result<(Self, Option<Repository>)> {
        let (Some(name), Some(file)) = (env.get("GITHUB_EVENT_NAME"), env.get("GITHUB_EVENT_PATH"))
        else {
            return Err(bad_input!(
                "GITHUB_EVENT_NAME and GITHUB_EVENT_PATH are not both set, so this is no job of GitHub Actions; elsewhere, use `mini-ork certify`"
            ));
        };
        let body = std::fs::read(file)
            .map_err(|error| bad_input!("cannot read the event {file}: {error}"))?;
        let read = || {
            let mut payload: Payload = serde_json::from_slice(&body)?;
            let repository =
                payload.repository.take().and_then(|it| serde_json::from_value(it).ok());
            serde_json::Result::Ok((Self::of(name, payload, &body, inputs)?, repository))
        };
        read().map_err(|error| bad_input!("the `{name}` event in {file} is malformed: {error}"))
    }

    fn of(name: &str, payload: Payload, body: &[u8], inputs: &Inputs) -> serde_json::Result<Self> {
        if inputs.role == Role::Improve {
            return Ok(Self::Improve);
        } else if let Some(path) = &inputs.kickoff {
            return Ok(Self::Kickoff(path.clone()));
        }
        let action = payload.action.unwrap_or_default();
        let event = format!("{name} {action}").trim_end().to_owned();
        let nothing = |why: &str| Self::Nothing(format!("The event is `{event}`, {why}."));
        let certifies = inputs.role != Role::Bot;
        Ok(match name {
            "pull_request" | "pull_request_target" if certifies && action != "closed" => {
                let pull: Pull = serde_json::from_value(payload.pull_request.unwrap_or_default())?;
                Self::Certify(Candidate::from(&pull))
            }
            "merge_group" if certifies && action != "destroyed" => {
                let missing = || serde::de::Error::missing_field("merge_group");
                Self::Certify(payload.merge_group.ok_or_else(missing)?.into())
            }
            _ if inputs.role == Role::Certify => nothing("and there is no change in it to certify"),
            "schedule" | "workflow_dispatch" | "workflow_run" | "check_suite" | "check_run"
            | "status" => Self::Patrol,
            _ => match webhook::parse(name, body)?.filter(|_| name != "merge_group") {
                Some(notice) => match notice.event.number() {
                    Some(number) => {
                        Self::Attend { number, own: Found::in_payload(notice, body).map(Box::new) }
                    }
                    None => Self::Patrol,
                },
                None => nothing("which mini-ork has no use for"),
            },
        })
    }
}
