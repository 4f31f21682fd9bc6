//! What must hold a merge back, however the base, the queue and other pull requests move.

use insta::assert_snapshot;
use stand_ins::github::{CheckStatus, Conclusion, Fault, StatusState};

use crate::support::{Conversation, stats};

#[tokio::test]
async fn a_moved_base_leaves_no_check_behind() {
    let talk = Conversation::proven().await;
    let report = async |name, state| {
        talk.repo.report_status(&talk.pull().head_sha, name, state).await;
        talk.settle().await;
    };
    let approved = talk.pull().head_sha;
    report("ci", StatusState::Failure).await;
    talk.repo.push("writer", "main", &[("README", "Statistics.")]).await;

    talk.say("/mini-ork approve").await;
    assert!(talk.status_comment().contains("`ci` failed") && talk.pull().head_sha == approved);

    report("ci", StatusState::Success).await;
    assert!(talk.status_comment().contains("Waiting for `ci` to start"));

    talk.repo.hold_workflow(&talk.pull().head_sha);
    report("ci", StatusState::Success).await;
    assert!(!talk.pull().is_merged());
    assert_snapshot!(talk.comments(2).pop().unwrap(), @"`[sha]` is approved but not merged. Waiting for workflows that need approval to run. Approve them on the pull request, and I merge once they pass.");

    talk.repo.approve_workflows();
    report("lint", StatusState::Success).await;
    assert!(talk.pull().is_merged());
}

#[tokio::test]
async fn a_merge_of_the_base_whose_answer_was_lost_keeps_its_approval() {
    let talk = Conversation::proven().await;
    talk.repo.push("writer", "main", &[("README", "Statistics.")]).await;
    talk.deployment.github.fail_next("git/push", Fault::After(502));

    talk.say("/mini-ork approve").await;

    assert!(talk.pull().is_merged(), "{}", talk.deployment.log());
    assert_eq!(stats::requests_of(&talk.deployment.model, stats::REVIEWER).len(), 1);
}

#[tokio::test]
async fn stopping_or_revising_takes_the_pull_request_out_of_the_merge_queue() {
    let talk = in_the_merge_queue().await;
    let is_queued = || talk.repo.queued().is_some();

    let reply = talk.say("/mini-ork cancel").await;
    assert!(reply.starts_with("Cancelled.") && !is_queued(), "{reply}");
    talk.say("/mini-ork retry").await;
    assert!(is_queued(), "{}", talk.status_comment());

    talk.repo.unlabel(talk.issue, "writer", "mini-ork").await;
    talk.settle().await;
    assert!(!is_queued());
    talk.say("/mini-ork retry").await;
    assert!(is_queued());

    talk.deployment.model.script(stats::IMPLEMENTER, [stand_ins::model::Reply::stall()]);
    talk.repo.comment(2, "writer", "/mini-ork revise the name").await;
    talk.deployment.until("it leaves the queue", || (!is_queued()).then_some(())).await;
}

async fn in_the_merge_queue() -> Conversation {
    let talk = Conversation::proven().await;
    talk.repo.require_merge_queue();
    talk.say("/mini-ork approve").await;
    assert!(talk.repo.queued().is_some());
    talk
}

#[tokio::test]
async fn a_queued_commit_that_loses_its_proof_leaves_the_queue() {
    let talk = in_the_merge_queue().await;
    let settings = "commands: {test: no-such-runner}\n";
    talk.repo.push("writer", "main", &[(".github/mini-ork.yml", settings)]).await;

    talk.say("/mini-ork verify").await;

    assert!(talk.runs().await[0].ends_with("UNVERIFIED"), "{}", talk.status_comment());
    assert_eq!(talk.repo.queued(), None);
}

#[tokio::test]
async fn people_are_told_if_a_stopped_pull_request_cannot_be_taken_out_of_the_queue() {
    let talk = in_the_merge_queue().await;
    (0..5).for_each(|_| talk.deployment.github.fail_next("graphql", Fault::Before(403)));

    talk.say("/mini-ork cancel").await;

    let warns = |comment: &String| comment.starts_with("Take this out of the merge queue");
    assert_eq!(talk.comments(2).into_iter().filter(warns).count(), 1);
}

#[tokio::test]
async fn nobody_is_warned_of_a_pull_request_that_has_just_left_the_queue() {
    let talk = in_the_merge_queue().await;
    // As when another worker takes it out between our look and our request.
    talk.deployment.github.fail_next("graphql", Fault::After(403));

    talk.say("/mini-ork cancel").await;

    let comments = talk.comments(2);
    assert!(comments.last().unwrap().starts_with("Cancelled."), "{comments:#?}");
    assert!(!comments.concat().contains("merge queue"), "{comments:#?}");
}

#[tokio::test]
async fn another_pull_request_at_the_bots_commit_does_not_approve_it() {
    let talk = Conversation::proven().await;
    let settings = format!("{}certify: {{enabled: true}}\n", stats::SETTINGS);
    talk.repo.push("writer", "main", &[(".github/mini-ork.yml", &settings)]).await;
    let checks = talk.checks();

    talk.repo.force_push("reporter", "copy", &talk.pull().head_sha).await;
    talk.repo.open_pull("reporter", "copy", "The same", "").await;
    talk.settle().await;

    assert_eq!(talk.runs().await, ["waiting PROVEN", "published PROVEN"]);
    assert_eq!(talk.checks(), checks);
}

#[tokio::test]
async fn a_merge_waits_for_a_workflows_last_job_and_forgets_its_earlier_run() {
    let talk = Conversation::proven().await;
    let head = talk.pull().head_sha;
    let report = async |name, conclusion| {
        talk.repo.report_check(&head, name, CheckStatus::Completed, Some(conclusion)).await;
        talk.settle().await;
    };
    report("build", Conclusion::Failure).await;
    talk.say("/mini-ork approve").await;
    assert!(talk.status_comment().contains("`build` failed"));

    talk.repo.start_workflow(&head);
    report("build", Conclusion::Success).await;
    assert!(talk.status_comment().contains("Waiting for the jobs that follow `build`"));

    talk.repo.queue_last_jobs();
    report("test", Conclusion::Success).await;
    assert!(talk.pull().is_merged(), "{}", talk.status_comment());
}

#[tokio::test]
async fn a_branch_that_takes_no_merge_commit_gets_a_squash() {
    let talk = Conversation::proven().await;
    talk.repo.require_linear_history();

    talk.say("/mini-ork approve").await;

    assert!(talk.pull().is_merged() && talk.repo.parents_of("main").len() == 1);
}

#[tokio::test]
async fn a_pull_request_is_queued_once_and_another_run_does_not_take_over_its_place() {
    let talk = in_the_merge_queue().await;
    talk.repo.report_status(&talk.pull().head_sha, "ci", StatusState::Success).await;
    talk.settle().await;
    let calls = talk.deployment.github.calls();
    assert_eq!(calls.iter().filter(|call| call.operation_id == "pulls/merge").count(), 1);

    talk.deployment.model.script(stats::PLANNER, [stand_ins::model::Reply::error(400)]);
    let other = talk.repo.open_issue("reporter", "Another", "Another.").await;
    for command in ["/mini-ork run", "/mini-ork reject"] {
        talk.repo.comment(other, "writer", command).await;
        talk.settle().await;
    }

    assert!(talk.comments(other).pop().unwrap().starts_with("Rejected."));
    assert!(talk.repo.queued().is_some());
}

#[tokio::test]
async fn a_revision_whose_push_was_not_answered_is_still_the_agents() {
    let talk = Conversation::proven().await;
    let edit = stats::write("stats.py", &format!("# Statistics.\n{}", stats::fixed_source()));
    talk.deployment.model.script(stats::IMPLEMENTER, [edit, stats::done()]);
    talk.deployment.model.script(stats::REVIEWER, [stats::approval()]);
    talk.deployment.github.fail_next("git/push", Fault::After(502));

    talk.say("/mini-ork revise Add a heading.").await;

    assert_eq!(talk.runs().await, ["waiting PROVEN"]);
    assert!(talk.checks().contains("scope: Success"), "a person's commit has no scope gate");
}
