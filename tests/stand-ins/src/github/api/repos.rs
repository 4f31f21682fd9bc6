//! A repository, its collaborators and its commit statuses.

use serde_json::json;

use super::exchange::{Answer, Outcome, Request};
use crate::github::records::{Role, StatusState};
use crate::github::refusal::Refusal;
use crate::github::repository::{Repository, render};

#[expect(clippy::unnecessary_wraps, reason = "all handlers have one signature")]
pub(super) fn get(repository: &mut Repository, _: &Request) -> Outcome {
    Ok(Answer::ok(repository.to_full_json()))
}

pub(super) fn permission(repository: &mut Repository, request: &Request) -> Outcome {
    let login = &request.path["username"];
    let unknown = || Refusal::new(404, format!("{login} is not a user"));
    let role = *repository.roles.get(login).ok_or_else(unknown)?;
    let permission = match role {
        Role::Maintain => Role::Write,
        Role::Triage => Role::Read,
        other => other,
    };
    let mut user = render::user(login);
    user["role_name"] = json!(role);
    Ok(Answer::ok(json!({ "permission": permission, "role_name": role, "user": user })))
}

pub(super) fn combined_status(repository: &mut Repository, request: &Request) -> Outcome {
    let sha = repository.git.commit_of(&request.path["ref"]).ok_or_else(Refusal::not_found)?;
    let statuses: Vec<_> = repository.statuses.iter().filter(|status| status.sha == sha).collect();
    let any = |state| statuses.iter().any(|status| status.state == state);
    // A commit with no statuses at all is pending, which trips clients that wait for success.
    let state = if any(StatusState::Failure) || any(StatusState::Error) {
        StatusState::Failure
    } else if any(StatusState::Pending) || statuses.is_empty() {
        StatusState::Pending
    } else {
        StatusState::Success
    };
    request.page(statuses.iter().copied().map(render::status).collect(), |page| {
        json!({
            "sha": sha,
            "state": state,
            "total_count": statuses.len(),
            "statuses": page,
            "repository": repository.to_json(),
        })
    })
}
