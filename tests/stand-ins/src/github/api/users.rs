//! What a user access token can ask.

use serde_json::{Value, json};

use super::apps;
use super::exchange::{Answer, Outcome, Request};
use crate::github::hub::Hub;
use crate::github::records::Role;
use crate::github::refusal::Refusal;
use crate::github::repository::render;
use crate::github::site::INSTALLATION_ID;

#[expect(clippy::unnecessary_wraps, reason = "all handlers have one signature")]
pub(super) fn get(_: &Hub, login: &str, _: &Request) -> Outcome {
    Ok(Answer::ok(render::user(login)))
}

pub(super) fn installations(hub: &Hub, login: &str, request: &Request) -> Outcome {
    let installation = apps::installation(hub, request)?.body;
    let all = if granted_to(hub, login).is_empty() { Vec::new() } else { vec![installation] };
    let total_count = all.len();
    request.page(all, |page| json!({ "total_count": total_count, "installations": page }))
}

pub(super) fn repositories(hub: &Hub, login: &str, request: &Request) -> Outcome {
    let all = granted_to(hub, login);
    if request.number("installation_id")? != INSTALLATION_ID || all.is_empty() {
        return Err(Refusal::not_found());
    }
    let total_count = all.len();
    request.page(all, |page| json!({ "total_count": total_count, "repositories": page }))
}

/// A public repository is listed only for those who have a role in it.
fn granted_to(hub: &Hub, login: &str) -> Vec<Value> {
    let repositories = hub.repositories.lock();
    let granted = repositories.iter().filter_map(|(name, repository)| {
        let repository = repository.lock();
        let has_role = repository.roles.get(login).is_some_and(|role| *role != Role::None);
        (has_role && *name == repository.full_name()).then(|| repository.to_json())
    });
    granted.collect()
}
