use std::time::Duration;

use reqwest::Method;
use serde_json::json;
use stand_ins::github::{CheckStatus, Fault, Role, StatusState};

use crate::app::App;

#[tokio::test]
async fn a_misspelt_field_and_an_unknown_route_are_violations() {
    let app = App::install().await;
    let run = json!({ "name": "x", "head_sha": app.repo.branch("main"), "externalId": "1" });
    assert_eq!(app.post("/check-runs", run).await.0, 422);
    assert_eq!(app.get("/pulls?status=open").await.0, 422);
    assert_eq!(app.get("/pull/1").await.0, 404);

    let violations = app.github.violations();
    assert_eq!(violations.len(), 3, "{violations:?}");
    for (violation, culprit) in violations.iter().zip(["externalId", "status", "/pull/1"]) {
        assert!(violation.contains(culprit), "{violation}");
    }
}

#[tokio::test]
async fn roles_fold_into_permissions() {
    let app = App::install().await;
    for (role, expected) in
        [(Role::Maintain, "write"), (Role::Triage, "read"), (Role::None, "none")]
    {
        app.repo.grant("ann", role);
        assert_eq!(app.get("/collaborators/ann/permission").await.1["permission"], expected);
    }
    assert_eq!(app.get("/collaborators/nobody/permission").await.0, 404);
    app.assert_no_violations();
}

#[tokio::test]
async fn comments_are_limited_edited_and_paged() {
    let app = App::install().await;
    app.repo.open_issue("ann", "Bug", "").await;
    app.repo.comment(1, "ann", "first").await;
    let path = "/issues/1/comments";
    assert_eq!(app.post(path, json!({ "body": "x".repeat(65_537) })).await.0, 422);
    let (_, comment) = app.post(path, json!({ "body": "second" })).await;
    app.patch(&format!("/issues/comments/{}", comment["id"]), json!({ "body": "edited" })).await;

    let first = app.request(Method::GET, &format!("{path}?per_page=1")).send().await.unwrap();
    let link = first.headers()["link"].to_str().unwrap();
    assert!(link.contains(r#"comments?page=2&per_page=1>; rel="next""#), "{link}");
    assert_eq!(app.get(&format!("{path}?page=2&per_page=1")).await.1[0]["body"], "edited");
    assert_eq!(app.get(&format!("{path}?since=2999-01-01T00:00:00Z")).await.1, json!([]));
    assert_eq!(app.get("/issues/1").await.1["comments"], 2);
    app.assert_no_violations();
}

#[tokio::test]
async fn check_runs_are_limited_in_bytes_and_filtered() {
    let app = App::install().await;
    let sha = app.repo.branch("main").unwrap();
    let run = json!({ "name": "verdict", "head_sha": sha, "external_id": "run-1" });
    app.post("/check-runs", run.clone()).await;
    let path = format!("/check-runs/{}", app.post("/check-runs", run).await.1["id"]);
    app.repo.report_check(&sha, "ci", CheckStatus::Queued, None).await;

    let output = json!({ "title": "Proven", "summary": "é".repeat(40_000) });
    assert_eq!(app.patch(&path, json!({ "output": output })).await.0, 422);
    assert_eq!(app.patch(&path, json!({ "conclusion": "success" })).await.1["status"], "completed");

    let ours = format!("app_id={}", app.github.app_id());
    for (query, expected) in [("", 2), ("filter=all", 3), ("check_name=ci", 1), (&ours, 1)] {
        let (_, list) = app.get(&format!("/commits/{sha}/check-runs?{query}")).await;
        assert_eq!(list["total_count"], expected, "{query}");
    }
    app.assert_no_violations();
}

#[tokio::test]
async fn a_commit_without_statuses_is_pending() {
    let app = App::install().await;
    assert_eq!(app.get("/commits/main/status").await.1["state"], "pending");
    app.repo.report_status("main", "ci", StatusState::Error).await;
    assert_eq!(app.get("/commits/main/status").await.1["state"], "failure");
    app.repo.report_status("main", "ci", StatusState::Success).await;
    assert_eq!(app.get("/commits/main/status").await.1["state"], "success");
    app.assert_no_violations();
}

#[tokio::test]
async fn a_fault_decides_whether_the_write_lands() {
    let app = App::install().await;
    app.repo.open_issue("ann", "Bug", "").await;
    let comment = || app.request(Method::POST, "/issues/1/comments").json(&json!({ "body": "hi" }));
    for (fault, status, comments) in [
        (Fault::Before(500), 500, 0),
        (Fault::RateLimited { retry_after_seconds: 3 }, 403, 0),
        (Fault::After(502), 502, 1),
    ] {
        app.github.fail_next("issues/create-comment", fault);
        assert_eq!(comment().send().await.unwrap().status(), status);
        assert_eq!(app.repo.comments(1).len(), comments);
    }

    app.github.fail_next("issues/create-comment", Fault::Stall);
    let stalled = tokio::spawn(comment().send());
    while !stalled.is_finished() && app.github.calls().iter().all(|call| call.status.is_some()) {
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    assert!(!stalled.is_finished());
    assert_eq!(app.repo.comments(1).len(), 2);
}
