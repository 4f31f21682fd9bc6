//! The App and its installation tokens.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::{Value, json};

use super::exchange::{Answer, Outcome, Request};
use crate::github::auth::Reach;
use crate::github::hub::Hub;
use crate::github::refusal::Refusal;
use crate::github::repository::{Repository, render};
use crate::github::site::{App, INSTALLATION_ID};
use crate::github::{courier, oauth};

#[expect(clippy::unnecessary_wraps, reason = "all handlers have one signature")]
pub(super) fn get(_: &Hub, _: &Request) -> Outcome {
    Ok(Answer::ok(render::app(App::Product)))
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Narrowing {
    /// Names without their owner.
    repositories: Vec<String>,
    repository_ids: Vec<u64>,
}

pub(super) fn create_token(hub: &Hub, request: &Request) -> Outcome {
    if request.number("installation_id")? != INSTALLATION_ID {
        return Err(Refusal::not_found());
    }
    let Narrowing { repositories, repository_ids } = request.body()?;
    let by_name = repositories.iter().map(|name| installed(hub, |each| each.name == *name));
    let by_id = repository_ids.iter().map(|id| installed(hub, |each| each.id == *id));
    let selected: BTreeSet<_> = by_name.chain(by_id).collect::<Result<_, _>>()?;

    let (selection, reach) =
        if selected.is_empty() { ("all", Reach::All) } else { ("selected", Reach::Only(selected)) };
    let (token, expires_at) = hub.auth.mint(reach);
    Ok(Answer::created(json!({
        "token": token,
        "expires_at": expires_at,
        "permissions": render::permissions(),
        "repository_selection": selection,
    })))
}

/// The full name of the repository that is `wanted`.
fn installed(hub: &Hub, wanted: impl Fn(&Repository) -> bool) -> Result<String, Refusal> {
    let repositories = hub.repositories.lock();
    let found = repositories.iter().find(|(_, repository)| wanted(&repository.lock()));
    found.map(|(full_name, _)| full_name.clone()).ok_or_else(|| {
        Refusal::new(422, "A repository does not exist or is not accessible to the installation.")
    })
}

#[expect(clippy::unnecessary_wraps, reason = "all handlers have one signature")]
pub(super) fn installation(hub: &Hub, _: &Request) -> Outcome {
    let mut permissions = render::permissions();
    for name in hub.site.withheld.lock().iter() {
        permissions.as_object_mut().and_then(|all| all.remove(name));
    }
    Ok(Answer::ok(json!({ "id": INSTALLATION_ID, "permissions": permissions })))
}

pub(super) fn list_installations(hub: &Hub, request: &Request) -> Outcome {
    request.page(vec![installation(hub, request)?.body], Value::Array)
}

pub(super) fn list_repositories(hub: &Hub, request: &Request) -> Outcome {
    let repositories = hub.repositories.lock();
    let current = repositories.iter().filter(|(name, it)| **name == it.lock().full_name());
    let all: Vec<_> = current.map(|(_, repository)| repository.lock().to_json()).collect();
    let total_count = all.len();
    request.page(all, |page| json!({ "total_count": total_count, "repositories": page }))
}

/// A code works once.
pub(super) fn convert_manifest(hub: &Hub, request: &Request) -> Outcome {
    let mut codes = hub.site.manifest_codes.lock();
    let position = codes.iter().position(|code| *code == request.path["code"]);
    codes.remove(position.ok_or_else(Refusal::not_found)?);
    let mut app = render::app(App::Product);
    (app["pem"], app["webhook_secret"]) = (json!(hub.auth.private_key_pem), json!(courier::SECRET));
    app["client_secret"] = json!(oauth::CLIENT_SECRET);
    Ok(Answer::created(app))
}
