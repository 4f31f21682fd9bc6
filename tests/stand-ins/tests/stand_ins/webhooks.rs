use std::collections::BTreeSet;

use axum::Router;
use axum::body::Bytes;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::routing::post;
use hmac::{Hmac, KeyInit, Mac};
use serde_json::{Value, json};
use sha2::Sha256;
use stand_ins::github::{
    CheckStatus, Conclusion, Delivery, Signature, StatusState, example_payloads,
};
use tokio::net::TcpListener;

use crate::app::App;

/// Starts a receiver that checks signatures, and returns its URL.
async fn receiver(secret: String) -> String {
    let receive = async |State(secret): State<String>, headers: HeaderMap, body: Bytes| {
        let mac = Hmac::<Sha256>::new_from_slice(secret.as_bytes()).expect("HMAC takes any key");
        let expected =
            format!("sha256={}", hex::encode(mac.chain_update(body).finalize().into_bytes()));
        match headers.get("x-hub-signature-256") {
            Some(signature) if *signature == expected => StatusCode::ACCEPTED,
            _ => StatusCode::UNAUTHORIZED,
        }
    };
    let listener = TcpListener::bind("127.0.0.1:0").await.expect("a free port");
    let url = format!("http://{}", listener.local_addr().expect("a bound address"));
    let routes = Router::new().route("/", post(receive)).with_state(secret);
    tokio::spawn(axum::serve(listener, routes).into_future());
    url
}

#[tokio::test]
async fn webhooks_are_signed_lost_and_redelivered() {
    let App { github, repo, .. } = App::install().await;
    let issue = repo.open_issue("ann", "Bug", "").await;
    let lost = repo.label(issue, "ann", "mini-ork").await;
    assert_eq!(lost.status, None);

    github.send_webhooks_to(receiver(github.webhook_secret()).await);
    let again = github.redeliver(&lost).await;
    assert_eq!((&again.guid, again.status), (&lost.guid, Some(202)));
    assert_ne!(github.redeliver_as_new(&lost).await.guid, lost.guid);
    for signature in [Signature::Wrong, Signature::Missing] {
        assert_eq!(github.deliver_raw("ping", "{}", signature).await.status, Some(401));
    }

    github.drop_webhooks(true);
    assert_eq!(repo.comment(issue, "ann", "hello").await.status, None);
}

#[tokio::test]
async fn every_webhook_passes_its_schema() {
    let app = App::install().await;
    let repo = &app.repo;
    let issue = repo.open_issue("ann", "Bug", "").await;
    repo.label(issue, "ann", "bug").await;
    repo.unlabel(issue, "ann", "bug").await;
    repo.edit_issue(issue, "ann", "Bug", "It breaks").await;
    repo.push("ann", "fix", &[("a.txt", "two\n")]).await;
    let pull = repo.open_pull("ann", "fix", "Fix", "Fixes #1").await;
    repo.comment_as_bot(pull, "coverage", "100%").await;
    repo.edit_comment(repo.comments(pull)[0].id, "ann", "99%").await;
    let head = repo.push("ann", "fix", &[("a.txt", "three\n")]).await;
    repo.report_check(&head, "ci", CheckStatus::Completed, Some(Conclusion::Success)).await;
    repo.report_status(&head, "lint", StatusState::Pending).await;
    let button = json!({ "label": "Retry", "description": "Tries again", "identifier": "retry" });
    app.post("/check-runs", json!({ "name": "own", "head_sha": head, "actions": [button] })).await;
    repo.press(&head, "own", "ann", Some("retry")).await;
    repo.press(&head, "own", "ann", None).await;
    repo.label(pull, "ann", "bug").await;
    repo.review(pull, "bob", "Fine.", &[("a.txt", 1, "Why?")]).await;
    repo.close_pull(pull, "ann").await;
    let (_, reopened) = app.patch("/pulls/2", json!({ "state": "open", "title": "Mend" })).await;
    app.mutate("convertPullRequestToDraft", &reopened["node_id"]).await;
    app.mutate("markPullRequestReadyForReview", &reopened["node_id"]).await;
    repo.enqueue(pull, "ann").await;
    repo.merge_pull(pull, "ann").await;

    let schemas: Value = serde_json::from_str(include_str!("../../data/schemas.json")).unwrap();
    let known: BTreeSet<_> = schemas["webhooks"].as_object().unwrap().keys().cloned().collect();
    let sent: BTreeSet<_> = app.github.deliveries().await.iter().map(Delivery::name).collect();
    assert_eq!(sent, known);
    app.assert_no_violations();
}

#[test]
fn the_examples_include_a_labelled_issue() {
    let is_labelled =
        |(event, payload): &(_, Value)| event == "issues" && payload["action"] == "labeled";
    assert!(example_payloads().iter().any(is_labelled));
}
