//! Having GitHub create the App, from a description of it.

use axum::http::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use super::client::{encoded, send};
use super::{Error, Server, User, webhook};
use crate::config::PublicUrl;

/// What GitHub hands over, once.
#[derive(Deserialize)]
pub struct CreatedApp {
    pub id: u64,
    pub pem: String,
    pub webhook_secret: String,
    pub client_id: String,
    pub client_secret: String,
    pub owner: User,
    pub html_url: String,
}

/// `public_url` is where GitHub reaches the service, and `return_to` where the browser does.
pub fn manifest(public_url: &PublicUrl, return_to: &str) -> Value {
    json!({
        "name": "mini-ork",
        "url": public_url,
        "hook_attributes": {"url": public_url.at("/webhook")},
        "callback_urls": [public_url.at(PublicUrl::CALLBACK)],
        "redirect_url": return_to,
        "public": false,
        "default_events": webhook::EVENTS,
        "default_permissions": {
            "actions": "read",
            "checks": "write",
            "contents": "write",
            "issues": "write",
            "merge_queues": "read",
            "metadata": "read",
            "pull_requests": "write",
            "statuses": "read",
        },
    })
}

/// Where a browser posts the manifest: for an organisation, or else for the user's own account.
pub fn form_url(server: &Server, organisation: Option<&str>, state: &str) -> String {
    let owner = organisation.map(|name| format!("/organizations/{}", encoded(name)));
    server.web_url(&format!("{}/settings/apps/new?state={state}", owner.unwrap_or_default()))
}

pub async fn convert(server: &Server, code: &str) -> Result<CreatedApp, Error> {
    let crab = server.crab(server.api.as_str(), |anonymous| anonymous)?;
    let route = format!("/app-manifests/{}/conversions", encoded(code));
    send(&crab, Method::POST, &route, Some(json!({}))).await
}
