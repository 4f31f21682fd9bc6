//! Whatever fails or dies, the work goes on and nothing appears twice.

use std::time::{Duration, Instant};

use stand_ins::github::Fault;
use stand_ins::model::Reply;

use crate::support::{Conversation, stats};

async fn assert_merged_with_nothing_twice(talk: &Conversation) {
    assert_eq!(talk.runs().await, ["published PROVEN"], "{}", talk.deployment.log());
    assert_eq!(
        (talk.repo.pulls().len(), talk.comments(talk.issue).len(), talk.comments(2).len()),
        (1, 1, 2)
    );
    assert_eq!(talk.checks().lines().count(), 5, "{}", talk.checks());
    assert_eq!(talk.repo.tree_of("main"), talk.repo.tree_of(&talk.pull().head_sha));
}

#[tokio::test]
async fn writes_that_land_but_answer_502_are_not_repeated() {
    let talk = Conversation::start(stats::fix_with_test()).await;
    let github = &talk.deployment.github;
    for operation in
        ["issues/create-comment", "git/push", "pulls/create", "checks/create", "pulls/merge"]
    {
        github.fail_next(operation, Fault::After(502));
    }
    github.fail_next("repos/get-collaborator-permission-level", Fault::Before(500));
    talk.label().await;

    github.expire_tokens();
    github.fail_next("issues/create-comment", Fault::After(502));
    talk.say("/mini-ork approve").await;

    assert_merged_with_nothing_twice(&talk).await;
    assert_eq!(talk.deployment.model.requests().len(), 6);
}

#[tokio::test]
async fn one_event_delivered_three_times_is_one_event() {
    let talk = Conversation::start(stats::fix_with_test()).await;
    let github = &talk.deployment.github;
    let label = talk.repo.label(talk.issue, "writer", "mini-ork").await;
    github.redeliver(&label).await;
    talk.settle().await;
    let approval = talk.repo.comment(2, "writer", "/mini-ork approve").await;
    talk.settle().await;

    for delivery in [label, approval] {
        assert_eq!(github.redeliver_as_new(&delivery).await.status, Some(202));
    }
    talk.settle().await;

    assert_merged_with_nothing_twice(&talk).await;
}

#[tokio::test]
async fn a_slow_run_shows_its_progress() {
    let talk = Conversation::start(vec![Reply::stall()]).await;
    talk.repo.label(talk.issue, "writer", "mini-ork").await;

    let progress = || talk.comments(talk.issue).pop().filter(|status| status.contains("At work"));
    talk.deployment.until("the progress", progress).await;
}

#[tokio::test]
async fn progress_says_nothing_of_a_verdict_whose_pull_request_is_still_being_opened() {
    let talk = Conversation::start(stats::fix_with_test()).await;
    talk.deployment.github.fail_next("pulls/create", Fault::Stall);
    talk.repo.label(talk.issue, "writer", "mini-ork").await;
    talk.deployment.until("the pull request", || talk.repo.pulls().pop()).await;

    // Progress is first shown after 10 s.
    tokio::time::sleep(Duration::from_secs(11)).await;

    let status = talk.status_comment();
    assert!(!status.contains("PROVEN") || status.contains("#2 is ready"), "{status}");
}

#[tokio::test]
async fn a_service_that_is_killed_at_every_stage_still_finishes() {
    let mut talk = Conversation::prepare(stats::FILES).await;
    stats::script(&talk.deployment.model, [vec![Reply::stall()], stats::fix_with_test()].concat());
    let stalls = ["issues/create-comment", "pulls/create", "checks/create", "pulls/merge"];
    for operation in stalls {
        talk.deployment.github.fail_next(operation, Fault::Stall);
    }
    talk.deployment.serve(&["--workers", "0"]).await;
    assert_eq!(talk.repo.label(talk.issue, "writer", "mini-ork").await.status, Some(202));

    let stages: [fn(&Conversation) -> bool; 5] = [
        |_| true,
        |talk| !talk.comments(talk.issue).is_empty(),
        |talk| !stats::requests_of(&talk.deployment.model, stats::IMPLEMENTER).is_empty(),
        |talk| !talk.repo.pulls().is_empty(),
        |talk| !talk.checks().is_empty(),
    ];
    for has_reached in stages {
        talk.deployment.until("the next stage", || has_reached(&talk).then_some(())).await;
        talk.deployment.kill();
        talk.deployment.serve(&[]).await;
    }
    talk.settle().await;
    talk.repo.comment(2, "writer", "/mini-ork approve").await;
    talk.deployment.until("the merge", || talk.pull().merge_commit_sha).await;
    talk.deployment.kill();
    talk.deployment.serve(&[]).await;
    talk.settle().await;

    assert_merged_with_nothing_twice(&talk).await;
    for finished_once in [stats::PLANNER, stats::REVIEWER] {
        assert_eq!(stats::requests_of(&talk.deployment.model, finished_once).len(), 1);
    }
}

#[tokio::test]
async fn a_rate_limit_is_waited_out() {
    let talk = Conversation::start(Vec::new()).await;
    talk.deployment
        .github
        .fail_next("issues/create-comment", Fault::RateLimited { retry_after_seconds: 2 });
    let started = Instant::now();

    assert!(talk.say("/mini-ork help").await.contains("/mini-ork approve"));
    assert!(started.elapsed() >= Duration::from_secs(2));
}

#[tokio::test]
async fn a_refused_push_is_reported_and_the_verified_work_is_kept() {
    let talk = Conversation::start(stats::fix_with_test()).await;
    talk.repo.refuse_pushes("Commits must be signed.");
    talk.label().await;

    assert_eq!(talk.runs().await, ["failed PROVEN"]);
    assert!(talk.status_comment().contains("Commits must be signed."), "{}", talk.status_comment());
    assert!(talk.run_dir().await.join("change.patch").exists());
}

#[tokio::test]
async fn a_repository_without_drafts_gets_an_ordinary_pull_request() {
    let talk = Conversation::start(stats::fix_without_test()).await;
    talk.repo.refuse_drafts();
    talk.label().await;

    assert!(!talk.pull().draft && talk.checks().contains("verdict: ActionRequired"));
}

#[tokio::test]
async fn a_webhook_that_github_would_not_let_us_answer_can_be_redelivered() {
    let talk = Conversation::start(Vec::new()).await;
    let github = &talk.deployment.github;
    github.fail_next("repos/get-collaborator-permission-level", Fault::Before(403));
    github.fail_next("issues/create-comment", Fault::Before(403));
    let command = talk.repo.comment(talk.issue, "writer", "/mini-ork help").await;
    talk.settle().await;
    assert_eq!(talk.comments(talk.issue).len(), 1);

    github.redeliver(&command).await;
    talk.settle().await;

    assert_eq!(talk.comments(talk.issue).len(), 2);
}

#[tokio::test]
async fn an_empty_commit_gets_a_new_measurement_after_a_passing_fault() {
    let mut talk = Conversation::prepare(stats::FILES).await;
    talk.deployment.model.script(stats::REVIEWER, [Reply::error(400), Reply::error(400)]);
    stats::script(&talk.deployment.model, stats::fix_with_test());
    talk.deployment.serve(&[]).await;
    talk.label().await;

    for expected in ["escalated UNVERIFIED", "waiting PROVEN"] {
        talk.repo.push("writer", &talk.pull().head, &[]).await;
        talk.settle().await;
        assert_eq!(talk.runs().await, [expected]);
    }
}
