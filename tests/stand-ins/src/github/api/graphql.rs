//! The queries and mutations that REST has no equal of. They are recognised by their words, not parsed,
//! and the answer has the same fields whatever was selected.

use std::sync::Arc;

use axum::Json;
use axum::body::Bytes;
use axum::extract::State;
use axum::http::{HeaderMap, Method};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use super::{admit_installation, parse_body};
use crate::github::auth::Reach;
use crate::github::hub::Hub;
use crate::github::site::App;

pub(super) const OPERATION_ID: &str = "graphql";

/// A query is a POST too, but creates nothing.
pub(super) const QUERY_ID: &str = "graphql/query";

const MUTATIONS: [&str; 4] = [
    "markPullRequestReadyForReview",
    "convertPullRequestToDraft",
    "enqueuePullRequest",
    "dequeuePullRequest",
];

pub(super) async fn serve(
    State(hub): State<Arc<Hub>>,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let id =
        if String::from_utf8_lossy(&body).contains("mutation") { OPERATION_ID } else { QUERY_ID };
    let admitted = admit_installation(&hub, &headers).map(|reach| {
        let hub = Arc::clone(&hub);
        // GraphQL reports its failures with status 200.
        move || Json(execute(&hub, &reach, &parse_body(&body))).into_response()
    });
    hub.answer(id, Method::POST, admitted).await
}

fn execute(hub: &Hub, reach: &Reach, request: &Value) -> Value {
    let query = request["query"].as_str().unwrap_or_default();
    let text = format!("{query} {}", request["variables"]);
    let words: Vec<_> = text.split(|c: char| !c.is_alphanumeric() && c != '_').collect();

    if words.contains(&"userContentEdits") || words.contains(&"refUpdateRule") {
        return json!({ "data": { "repository": describe(hub, reach, &request["variables"]) } });
    }
    if words.contains(&"lastEditedAt") || words.contains(&"isInMergeQueue") {
        return json!({ "data": { "node": node(hub, reach, &request["variables"]["id"]) } });
    }
    // Of these mutations, one alone calls its pull request `id`.
    let is_well_formed = words.contains(&"mutation")
        && words.contains(&"pullRequestId") != words.contains(&"dequeuePullRequest");
    let known = MUTATIONS.into_iter().find(|name| is_well_formed && words.contains(name));
    let Some(mutation) = known else {
        hub.site.report("graphql request", &[format!("unknown query `{query}`")]);
        return json!({ "errors": [{ "message": "The stand-in does not know this query" }] });
    };

    let failure = |kind: &str, message: &str| {
        let error = json!({ "type": kind, "path": [mutation], "message": message });
        json!({ "data": { mutation: null }, "errors": [error] })
    };
    let repositories = hub.repositories.lock();
    for (_, repository) in repositories.iter().filter(|(name, _)| reach.includes(name)) {
        let mut repository = repository.lock();
        let mut pulls = repository.pulls.values().map(|pull| (pull.number, pull.node_id()));
        if let Some((number, id)) = pulls.find(|(_, id)| words.contains(&id.as_str())) {
            let (sender, draft) = (App::Product.login(), mutation == "convertPullRequestToDraft");
            let pull = json!({ "id": id, "number": number, "isDraft": draft });
            let done = match mutation {
                "enqueuePullRequest" => repository.enqueue(number, &sender).map(drop),
                "dequeuePullRequest" => repository.dequeue(number),
                _ => repository.set_draft(number, &sender, draft),
            };
            return match done {
                Ok(()) => {
                    json!({ "data": { mutation: { "clientMutationId": null, "pullRequest": pull } } })
                }
                Err(refusal) => failure("UNPROCESSABLE", refusal.reason()),
            };
        }
    }
    failure("NOT_FOUND", "Could not resolve to a node with that global id")
}

/// A pull request, a review or a remark.
fn node(hub: &Hub, reach: &Reach, id: &Value) -> Option<Value> {
    let (id, repositories) = (id.as_str()?, hub.repositories.lock());
    repositories.iter().filter(|(name, _)| reach.includes(name)).find_map(|(_, repository)| {
        let repository = repository.lock();
        let pull = repository.pulls.values().find(|pull| pull.node_id() == id);
        pull.map(|pull| json!({ "isInMergeQueue": repository.is_queued(pull.number) }))
            .or_else(|| repository.review_node(id))
    })
}

/// The edits of one issue's text, newest first, and a branch with no classic protection.
fn describe(hub: &Hub, reach: &Reach, variables: &Value) -> Option<Value> {
    let full_name = format!("{}/{}", variables["owner"].as_str()?, variables["name"].as_str()?);
    let repository = hub.reachable(&full_name, reach).ok()?;
    let repository = repository.lock();
    let edits = repository.history.iter().rev();
    let edits = edits.filter(|event| event.kind == "edited" && variables["number"] == event.number);
    let nodes =
        edits.map(|edit| json!({ "editedAt": edit.created_at, "editor": { "login": edit.actor } }));
    Some(json!({
        "issue": { "userContentEdits": { "nodes": nodes.collect::<Value>() } },
        "ref": { "refUpdateRule": null },
    }))
}
