use serde_json::{Value, json};
use stand_ins::github::{CheckStatus, Conclusion, MergeMethod, State};

use crate::app::App;

/// Opens pull request 1, and returns its head.
async fn propose(app: &App) -> String {
    let head = app.repo.push("ann", "fix", &[("a.txt", "two\n")]).await;
    app.repo.open_pull("ann", "fix", "Fix", "").await;
    head
}

#[tokio::test]
async fn a_draft_is_made_ready_and_merged_and_closes_its_issue() {
    let app = App::install().await;
    let issue = app.repo.open_issue("ann", "Bug", "It breaks").await;
    let base = app.repo.branch("main").unwrap();
    let head = app.repo.push("ann", "fix", &[("a.txt", "two\n")]).await;
    let new = json!({ "title": "Fix", "head": "fix", "base": "main", "draft": true });
    let (_, pull) = app.post("/pulls", new).await;
    assert_eq!(pull["number"], 2);
    assert_eq!(app.patch("/pulls/2", json!({ "body": "Closes #1." })).await.0, 200);
    assert_eq!(app.merge(2, json!({})).await.0, 405);

    app.mutate("markPullRequestReadyForReview", &pull["node_id"]).await;
    assert_eq!(app.get("/pulls/2").await.1["mergeable_state"], "clean");
    assert_eq!(app.merge(2, json!({ "sha": head })).await.0, 200);

    assert_eq!(app.repo.parents_of("main"), [base, head]);
    assert_eq!(app.repo.issue(issue).state, State::Closed);
    assert_eq!(app.get("/pulls/2").await.1["merged"], true);
    assert_eq!(app.get("/pulls").await.1, json!([]));
    assert_eq!(app.get("/pulls?state=all&head=acme:fix").await.1[0]["number"], 2);
    assert_eq!(app.merge(2, json!({})).await.0, 405);
    app.assert_no_violations();
}

#[tokio::test]
async fn the_reasons_for_not_opening_one_can_be_told_apart() {
    let app = App::install().await;
    propose(&app).await;
    app.repo.push("ann", "other", &[("b.txt", "")]).await;
    app.repo.refuse_drafts();
    for (head, field, expected) in [
        ("fix", "message", "A pull request already exists for acme:fix."),
        ("main", "message", "No commits between main and main"),
        ("other", "message", "Draft pull requests are not supported in this repository."),
        ("missing", "field", "head"),
    ] {
        let new = json!({ "title": "Fix", "head": head, "base": "main", "draft": true });
        let (status, refusal) = app.post("/pulls", new).await;
        assert_eq!((status, &refusal["errors"][0][field]), (422, &Value::from(expected)));
    }
    app.assert_no_violations();
}

#[tokio::test]
async fn a_stale_sha_is_not_merged() {
    let app = App::install().await;
    let verified = propose(&app).await;
    app.repo.push("bob", "fix", &[("a.txt", "three\n")]).await;
    assert_eq!(app.merge(1, json!({ "sha": verified })).await.0, 409);
    assert!(!app.repo.pull(1).is_merged());
}

#[tokio::test]
async fn a_conflict_is_not_merged() {
    let app = App::install().await;
    propose(&app).await;
    app.repo.push("bob", "main", &[("a.txt", "three\n")]).await;
    assert_eq!(app.get("/pulls/1").await.1["mergeable"], false);
    assert_eq!(app.merge(1, json!({})).await.0, 405);
}

#[tokio::test]
async fn the_repositorys_rules_hold_a_merge_back() {
    let app = App::install().await;
    let head = propose(&app).await;
    let squash = json!({ "merge_method": "squash" });
    app.repo.allow_merge_methods(&[MergeMethod::Squash]);
    app.repo.require_checks(&["ci"]);
    app.repo.report_check(&head, "ci", CheckStatus::InProgress, None).await;
    assert_eq!(app.merge(1, squash.clone()).await.0, 405);

    app.repo.report_check(&head, "ci", CheckStatus::Completed, Some(Conclusion::Neutral)).await;
    assert_eq!(app.merge(1, json!({})).await.0, 405);
    assert_eq!(app.merge(1, squash).await.0, 200);
}

#[tokio::test]
async fn every_method_keeps_both_sides_of_a_moved_base() {
    for (method, rev_of_old_base) in [("merge", "main^"), ("squash", "main^"), ("rebase", "main^^")]
    {
        let app = App::install().await;
        propose(&app).await;
        app.repo.push("ann", "fix", &[("b.txt", "ours\n")]).await;
        let base = app.repo.push("bob", "main", &[("c.txt", "theirs\n")]).await;
        assert_eq!(app.merge(1, json!({ "merge_method": method })).await.0, 200);

        let files = ["a.txt", "b.txt", "c.txt"].map(|path| app.repo.file("main", path).unwrap());
        assert_eq!(files, ["two\n", "ours\n", "theirs\n"], "{method}");
        assert_eq!(app.repo.tree_of(rev_of_old_base), app.repo.tree_of(&base), "{method}");
        assert_eq!(app.repo.parents_of("main").len() == 2, method == "merge");
    }
}
