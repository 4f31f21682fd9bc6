//! A job acts on a world that has moved since its event, and beside other jobs.

use insta::assert_snapshot;
use serde_json::json;
use stand_ins::deployment::signal;
use stand_ins::github::{Fault, StatusState};
use stand_ins::model::Reply;

use super::bot::{labelled, proven, say, schedule};
use super::propose;
use crate::support::{BOT_PERMISSIONS, CERTIFY_PERMISSIONS, Conversation, stats};

#[test]
fn the_job_that_certifies_sees_a_new_base_and_has_its_required_name_only_when_it_runs() {
    let workflow = include_str!("../../../src/cli/init/workflow.yml");
    let words = workflow.split_whitespace().collect::<Vec<_>>().join(" ");
    let between = |from, to| words.split_once(from).unwrap().1.split_once(to).unwrap().0;

    assert!(between("pull_request: types: [", "]").contains("edited"));
    let runs = between("if: >- ", " runs-on:");
    assert_eq!(between("mini-ork / ${{ ", " }}"), format!("({runs}) && 'certify' || 'skipped'"));
}

#[tokio::test]
async fn a_waiver_holds_for_the_commit_that_is_judged_and_never_from_an_edit() {
    let talk = Conversation::prepare(stats::FILES).await;
    let for_the_first = propose(&talk, &[("stats.py", &stats::fixed_source())]).await;
    let second = talk.repo.push("reporter", &talk.pull().head, &[("other.py", "x = 1\n")]).await;
    let for_the_second = async || talk.job_for_last("pull_request", &CERTIFY_PERMISSIONS).await;
    let waive = format!("/mini-ork waive {second} covered by hand");

    talk.repo.review(2, "writer", "Hm.", &[("stats.py", 1, "Why?")]).await;
    talk.repo.edit_reviews(2, &waive);
    for_the_second().await.exits_with(3);

    talk.repo.review(2, "writer", &waive, &[]).await;
    for_the_second().await.exits_with(0);
    for_the_first.exits_with(3);
}

#[tokio::test]
async fn neither_an_edited_review_nor_another_pull_request_approves_the_bots_commit() {
    let talk = proven().await;
    let (ours, checks) = (talk.pull(), talk.checks());

    talk.repo.review(2, "writer", "Hm.", &[("stats.py", 1, "Why?")]).await;
    talk.repo.edit_reviews(2, "/mini-ork approve");
    schedule(&talk).exits_with(0);
    assert!(!talk.pull().is_merged());

    talk.repo.force_push("reporter", "copy", &ours.head_sha).await;
    talk.repo.open_pull("reporter", "copy", "The same", "").await;
    talk.job_for_last("pull_request", &CERTIFY_PERMISSIONS).await.exits_with(0);
    assert_eq!(talk.checks(), checks);
}

#[tokio::test]
async fn a_job_asks_for_a_check_that_it_cannot_start_and_hears_a_cancel_before_it_merges() {
    let talk = proven().await;
    talk.repo.report_status(&talk.pull().head_sha, "ci", StatusState::Success).await;
    talk.repo.push("writer", "main", &[("NEWS", "Moved.")]).await;
    let job = say(&talk, "/mini-ork approve").await;
    let process = job.start();
    let asked = || talk.comments(2).into_iter().find(|text| text.contains("not merged"));
    assert_snapshot!(talk.deployment.until("it asks", asked).await, @"`[sha]` is approved but not merged. Waiting for `ci` to start, as on `[sha]`. Start that on this commit, or merge the pull request yourself.");

    // The listener's next looks fail, so the check is seen to pass before the command is.
    for _ in 0..3 {
        talk.deployment.github.fail_next("issues/list-events", Fault::Before(502));
    }
    talk.repo.comment(2, "writer", "/mini-ork cancel").await;
    talk.repo.report_status(&talk.pull().head_sha, "ci", StatusState::Success).await;

    assert_eq!(job.finish(process).code, Some(0));
    assert!(!talk.pull().is_merged() && talk.comments(2).pop().unwrap().starts_with("Cancelled."));
}

#[tokio::test]
async fn a_job_at_work_shares_its_spending_and_leaves_evidence_though_it_cannot_save() {
    let (talk, job) = labelled(vec![Reply::stall()]).await;
    let process = job.start();
    let is_shared = || talk.repo.refs("refs/mini-ork/shared").pop();
    talk.deployment.until("the planner's cost is shared", is_shared).await;

    talk.repo.refuse_pushes("Closed for the night.");
    signal(&process, "INT");

    let job = job.finish(process);
    assert!(job.code != Some(0) && job.outputs.contains_key("evidence"), "{}", job.log);
    assert!(job.error().contains("Closed for the night."), "{}", job.log);
}

#[tokio::test]
async fn a_job_started_by_hand_on_enterprise_server_takes_up_a_labelled_issue() {
    let (talk, _dropped) = labelled(stats::fix_with_test()).await;
    let job = talk.job("workflow_dispatch", json!({"inputs": null}), &BOT_PERMISSIONS);
    let api = talk.deployment.github.enterprise_api_url();
    let mut job = talk.with_key(job).set("GITHUB_API_URL", api);
    job.env.remove("GITHUB_GRAPHQL_URL");

    assert_eq!(job.exits_with(0).outputs["verdict"], "PROVEN");
    assert!(talk.checks().ends_with("verdict: Success"));
}

#[tokio::test]
async fn the_job_that_certifies_posts_nothing_on_a_push_that_the_bot_has_yet_to_see() {
    let talk = proven().await;
    talk.repo.push("writer", &talk.pull().head, &[("README", "Unseen.")]).await;

    talk.job_for_last("pull_request", &CERTIFY_PERMISSIONS).await.exits_with(0);

    assert_eq!(talk.checks(), "", "it would say that no approval is needed");
}

#[tokio::test]
async fn the_settings_are_the_tips_and_an_exempt_change_needs_a_suite_that_runs() {
    let talk = Conversation::prepare(stats::FILES).await;
    let job = propose(&talk, &[("yarn.lock", "# 2\n")]).await;
    let settings = (".github/mini-ork.yml", "commands: {test: no-such-runner}\n");
    talk.repo.push("writer", "main", &[settings]).await;

    job.exits_with(2);

    assert!(talk.checks().ends_with("verdict: ActionRequired"));
}

#[tokio::test]
async fn a_merge_group_does_not_pass_for_a_pull_request_that_did_not() {
    let talk = Conversation::prepare(stats::FILES).await;
    propose(&talk, &[("stats.py", &stats::fixed_source())]).await.exits_with(3);
    talk.repo.enqueue(2, "writer").await;

    talk.job_for_last("merge_group", &CERTIFY_PERMISSIONS).await.exits_with(3);
}
