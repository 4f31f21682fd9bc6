//! After an approval: the tree that lands is the tree that was verified.

use insta::assert_snapshot;
use stand_ins::github::{CheckStatus, Conclusion, Fault, MergeMethod, StatusState};

use crate::support::{Conversation, stats};

#[tokio::test]
async fn a_base_that_moved_is_merged_in_and_verified_before_it_lands() {
    let talk = Conversation::proven().await;
    let approved = talk.pull().head_sha;
    let moved = talk.repo.push("writer", "main", &[("README", "Statistics.")]).await;

    talk.say("/mini-ork approve").await;

    let head = talk.pull().head_sha;
    assert_eq!(talk.repo.parents_of(&head), [approved, moved]);
    assert!(talk.pull().is_merged() && talk.checks().contains("verdict: Success"));
    assert_eq!(talk.repo.tree_of("main"), talk.repo.tree_of(&head));
    assert_eq!(stats::requests_of(&talk.deployment.model, stats::REVIEWER).len(), 1);
    assert_eq!(talk.query("SELECT note FROM task_runs WHERE note IS NOT NULL").await, [""; 0]);
}

#[tokio::test]
async fn a_merge_whose_tree_was_never_verified_draws_a_warning() {
    let talk = Conversation::proven().await;
    talk.repo.push("writer", "main", &[("README", "Statistics.")]).await;

    talk.repo.merge_pull(2, "writer").await;
    talk.settle().await;

    let warning = talk.comments(2).pop().unwrap();
    assert_snapshot!(warning, @"The merge, `[sha]`, does not have the tree that was verified. Run its tests.");
    assert!(talk.status_comment().contains("does not have the tree that was verified"));
}

#[tokio::test]
async fn a_patch_that_breaks_the_new_base_is_not_merged() {
    let talk = Conversation::proven().await;
    let relies_on_the_bug = stats::NEW_TEST.1.replace("2.5", "3");
    let moved =
        talk.repo.push("writer", "main", &[("tests/test_upper.py", &relies_on_the_bug)]).await;

    talk.say("/mini-ork approve").await;

    assert_eq!(talk.runs().await, ["escalated REFUTED"]);
    assert_eq!(talk.repo.branch("main"), Some(moved));
}

#[tokio::test]
async fn a_conflict_is_said_and_not_resolved_by_guessing() {
    let talk = Conversation::proven().await;
    talk.repo
        .push("writer", "main", &[("stats.py", &stats::SOURCE.replace("[middle]", "[middle + 0]"))])
        .await;

    talk.say("/mini-ork approve").await;

    assert_snapshot!(talk.comments(talk.pull().number).into_iter().find(|text| text.contains("not merged")).unwrap(), @"`[sha]` is approved but not merged. It conflicts with `main`. Push a commit that resolves that, and I verify it.");
    assert_eq!(talk.runs().await, ["waiting PROVEN"]);
}

#[tokio::test]
async fn the_merge_waits_for_the_commits_other_checks() {
    let talk = Conversation::proven().await;
    talk.repo.allow_merge_methods(&[MergeMethod::Squash]);
    talk.repo.require_checks(&["mini-ork / verdict", "mini-ork / approval"]);
    let head = talk.pull().head_sha;
    talk.repo.report_status(&head, "deploy", StatusState::Pending).await;
    talk.repo.report_check(&head, "ci", CheckStatus::Completed, Some(Conclusion::Failure)).await;

    talk.say("/mini-ork approve").await;
    assert!(talk.status_comment().contains("`ci` failed"));

    talk.repo.report_check(&head, "ci", CheckStatus::Completed, Some(Conclusion::Success)).await;
    talk.settle().await;
    assert!(talk.status_comment().contains("Waiting for `deploy`") && !talk.pull().is_merged());

    talk.repo.report_status(&head, "deploy", StatusState::Success).await;
    talk.settle().await;
    assert_eq!(talk.repo.tree_of("main"), talk.repo.tree_of(&head));
}

#[tokio::test]
async fn a_push_withdraws_an_approval_that_was_still_waiting() {
    let talk = Conversation::proven().await;
    talk.repo.report_status(&talk.pull().head_sha, "deploy", StatusState::Pending).await;
    talk.say("/mini-ork approve").await;
    talk.deployment.model.script(stats::REVIEWER, [stats::approval()]);

    talk.repo.push("writer", &talk.pull().head, &[("README", "Unseen.")]).await;
    talk.settle().await;

    assert_eq!(talk.runs().await, ["waiting PROVEN"]);
    assert!(!talk.pull().is_merged() && talk.checks().contains("approval: ActionRequired"));
}

#[tokio::test]
async fn branch_rules_that_refuse_are_quoted_and_a_person_can_finish() {
    let talk = Conversation::proven().await;
    talk.repo.refuse_merges("At least 1 approving review is required.");

    talk.say("/mini-ork approve").await;
    assert_snapshot!(talk.comments(talk.pull().number).into_iter().find(|text| text.contains("not merged")).unwrap(), @"`[sha]` is approved but not merged. GitHub refused the merge: At least 1 approving review is required.");

    talk.repo.close_pull(talk.pull().number, "writer").await;
    talk.settle().await;
    assert_eq!(talk.runs().await, ["rejected PROVEN"]);
}

#[tokio::test]
async fn an_approval_does_not_come_back_with_its_commit() {
    let talk = Conversation::proven().await;
    let approved = talk.pull();
    talk.repo.report_status(&approved.head_sha, "deploy", StatusState::Pending).await;
    talk.say("/mini-ork approve").await;
    talk.repo.push("writer", &approved.head, &[("stats.py", stats::SOURCE)]).await;
    talk.settle().await;
    talk.deployment.model.script(stats::REVIEWER, [stats::approval()]);

    talk.repo.force_push("writer", &approved.head, &approved.head_sha).await;
    talk.repo.report_status(&approved.head_sha, "deploy", StatusState::Success).await;
    talk.settle().await;

    assert_eq!(talk.runs().await, ["waiting PROVEN"]);
    assert!(talk.checks().ends_with("approval: ActionRequired\nmini-ork / verdict: Success"));
}

#[tokio::test]
async fn a_rejection_during_the_merge_is_not_told_that_it_came_in_time() {
    let talk = Conversation::proven().await;
    talk.deployment.github.fail_next("pulls/merge", Fault::Stall);
    talk.repo.comment(2, "writer", "/mini-ork approve").await;
    talk.deployment.until("the merge", || talk.pull().merge_commit_sha).await;

    talk.repo.comment(2, "writer", "/mini-ork reject").await;

    let reply = talk.deployment.until("the reply", || talk.comments(2).into_iter().nth(3)).await;
    assert!(reply.starts_with("The merge had already begun."), "{reply}");
}
