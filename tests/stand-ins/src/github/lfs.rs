//! Git LFS: the batch API's downloads, and the links that it hands out.

use std::sync::Arc;

use axum::extract::{Path, State};
use axum::http::HeaderMap;
use axum::routing::{get, post};
use axum::{Json, Router};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::Repo;
use super::hub::Hub;
use super::refusal::Refusal;
use super::smart_http::password;
use crate::loopback::header;

const LINK_SECRET: &str = "RemoteAuth made-up";

impl Repo {
    /// Stores `content` in LFS, and returns the pointer to commit in its place.
    pub fn store_in_lfs(&self, content: &str) -> String {
        let oid = hex::encode(Sha256::digest(content));
        self.0.lock().site.lfs.lock().insert(oid.clone(), content.to_owned());
        format!(
            "version https://git-lfs.github.com/spec/v1\noid sha256:{oid}\nsize {}\n",
            content.len()
        )
    }
}

pub(super) fn routes() -> Router<Arc<Hub>> {
    Router::new()
        .route("/{owner}/{repo}/info/lfs/objects/batch", post(batch))
        .route("/lfs-objects/{oid}", get(download))
}

async fn batch(
    State(hub): State<Arc<Hub>>,
    headers: HeaderMap,
    Json(request): Json<Value>,
) -> Result<Json<Value>, Refusal> {
    hub.auth.verify_token(password(&headers).as_deref())?;
    let answer = |object: &Value| {
        let oid = object["oid"].as_str().unwrap_or_default();
        if !hub.site.lfs.lock().contains_key(oid) {
            return json!({ "oid": oid, "error": { "code": 404, "message": "Object does not exist" } });
        }
        let href = format!("{}/lfs-objects/{oid}", hub.site.server_url);
        json!({ "oid": oid, "actions": { "download": { "href": href, "header": { "Authorization": LINK_SECRET } } } })
    };
    let objects: Value = request["objects"].as_array().into_iter().flatten().map(answer).collect();
    Ok(Json(json!({ "objects": objects })))
}

async fn download(
    State(hub): State<Arc<Hub>>,
    Path(oid): Path<String>,
    headers: HeaderMap,
) -> Result<String, Refusal> {
    let content = hub.site.lfs.lock().get(&oid).cloned();
    content
        .filter(|_| header(&headers, "authorization") == Some(LINK_SECRET))
        .ok_or_else(Refusal::not_found)
}
