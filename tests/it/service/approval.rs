//! Who may start and approve, and what an approval is bound to.

use insta::assert_snapshot;
use serde_json::json;
use stand_ins::github::{Fault, Role};
use stand_ins::model::Reply;

use crate::support::{Conversation, stats};

#[tokio::test]
async fn a_label_from_someone_without_write_access_starts_nothing() {
    let talk = Conversation::start(Vec::new()).await;
    talk.repo.grant("helper[bot]", Role::Write);
    for user in ["reporter", "triager", "stranger", "helper[bot]"] {
        talk.repo.label(talk.issue, user, "mini-ork").await;
    }
    talk.repo.label(talk.issue, "writer", "bug").await;
    talk.settle().await;

    assert!(talk.runs().await.is_empty() && talk.comments(talk.issue).is_empty());
    assert_eq!(talk.deployment.model.requests(), []);
}

#[tokio::test]
async fn only_a_writers_own_new_words_approve() {
    let talk = Conversation::proven().await;
    let number = talk.pull().number;
    for user in ["reporter", "triager", "stranger"] {
        talk.repo.comment(number, user, "/mini-ork approve\n/mini-ork reject").await;
    }
    talk.repo.grant("helper[bot]", Role::Write);
    talk.repo.comment_as_bot(number, "helper[bot]", "/mini-ork approve").await;
    talk.repo
        .comment(number, "writer", "> /mini-ork approve\n\n<!--\n/mini-ork approve\n-->")
        .await;
    talk.repo
        .edit_comment(talk.repo.comments(number).last().unwrap().id, "writer", "/mini-ork approve")
        .await;
    talk.settle().await;

    assert_eq!(talk.runs().await, ["waiting PROVEN"]);
    let replies = talk
        .repo
        .comments(number)
        .into_iter()
        .filter(|comment| comment.author == talk.deployment.github.bot_login());
    assert_eq!(replies.count(), 1, "strangers get one answer in all");
    assert_snapshot!(talk.say("/mini-ork approve 0000000").await, @"Nothing was approved: you named `[sha]`, and the last verdict is on `[sha]`.");
    assert_snapshot!(talk.say("/mini-ork approve if CI agrees").await, @"Nothing was approved: `if CI agrees` is not a commit. Put `/mini-ork approve` on a line of its own.");
    assert_snapshot!(talk.say("/mini-ork aprove").await, @"I do not know `aprove`. Did you mean `/mini-ork approve`? Nothing was done.");
    let status = talk.status_comment() + "\n\nIt has been given no lessons from earlier runs.";
    assert_eq!(talk.say("/mini-ork status").await, status);
    assert!(!talk.pull().is_merged());

    talk.repo
        .comment(talk.issue, "writer", &format!("/mini-ork approve {:.7}", talk.pull().head_sha))
        .await;
    talk.settle().await;
    assert!(talk.pull().is_merged());
    assert_snapshot!(talk.say("/mini-ork reject").await, @"Nothing was rejected: this is delivered already.");
}

#[tokio::test]
async fn a_remark_is_no_answer_and_an_issue_has_one_run_until_that_is_stopped() {
    let talk = Conversation::proven().await;
    let last_word_after = async |text| {
        talk.repo.comment(talk.issue, "writer", text).await;
        talk.settle().await;
        talk.comments(talk.issue).pop().unwrap()
    };

    assert_eq!(last_word_after("Looks fine.").await, "Looks fine.");
    assert!(last_word_after("/mini-ork run").await.starts_with("This issue already has a run."));
    assert!(talk.say("/mini-ork run").await.starts_with("A run starts from an issue."));

    talk.deployment.model.script(stats::PLANNER, [Reply::error(400)]);
    last_word_after("/mini-ork cancel\n/mini-ork run").await;
    assert_eq!(talk.runs().await, ["cancelled PROVEN", "failed UNVERIFIED"]);
}

#[tokio::test]
async fn a_push_does_not_inherit_the_review_of_the_commit_before_it() {
    let talk = Conversation::proven().await;
    let veto = json!({"approved": false, "findings": [{"issue": "It calls home."}]});
    talk.deployment.model.script(stats::REVIEWER, [Reply::json(veto)]);

    talk.repo.push("writer", &talk.pull().head, &[("README", "Out of the scope.")]).await;
    talk.settle().await;

    assert_eq!(talk.runs().await, ["escalated REFUTED"]);
    assert!(talk.checks().contains("reviewer: Failure"), "{}", talk.checks());
}

#[tokio::test]
async fn neither_a_waiver_nor_an_approval_releases_what_a_moved_base_refutes() {
    let talk = Conversation::start(stats::fix_without_test()).await;
    talk.label().await;
    talk.say("/mini-ork waive too small to test").await;
    let relies_on_the_bug = stats::NEW_TEST.1.replace("2.5", "3");
    talk.repo.push("writer", "main", &[("tests/test_upper.py", &relies_on_the_bug)]).await;

    talk.say("/mini-ork approve").await;

    assert_eq!(talk.runs().await, ["escalated REFUTED"]);
    assert!(talk.checks().ends_with("verdict: Failure") && talk.pull().draft);
    assert_snapshot!(talk.say("/mini-ork approve").await, @"Nothing was approved: `[sha]` is REFUTED. Comment `/mini-ork revise <what>`, or push a commit that mends it.");
}

#[tokio::test]
async fn an_approval_given_before_the_verdict_does_not_wait_for_it() {
    let talk = Conversation::start(stats::fix_with_test()).await;
    talk.deployment.github.drop_webhooks(true);
    let early = talk.repo.comment(talk.issue, "writer", "/mini-ork approve").await;
    talk.deployment.github.drop_webhooks(false);
    // GitHub dates comments to the second.
    tokio::time::sleep(std::time::Duration::from_secs(1)).await;
    talk.label().await;

    talk.deployment.github.redeliver(&early).await;
    talk.settle().await;

    assert_eq!(talk.runs().await, ["waiting PROVEN"]);
    assert_snapshot!(talk.comments(talk.issue).pop().unwrap(), @"Nothing was approved: there was no verdict on a pull request when you wrote this.");
}

#[tokio::test]
async fn an_approval_counts_from_when_the_verdict_showed_though_githubs_answer_was_lost() {
    let talk = Conversation::start(stats::fix_with_test()).await;
    let github = &talk.deployment.github;
    (0..3).for_each(|_| github.fail_next("issues/update-comment", Fault::After(502)));
    talk.repo.label(talk.issue, "writer", "mini-ork").await;
    let ready = || talk.comments(talk.issue).pop().filter(|status| status.contains("is ready"));
    talk.deployment.until("the verdict", ready).await;
    github.drop_webhooks(true);
    let approval = talk.repo.comment(talk.issue, "writer", "/mini-ork approve").await;
    github.drop_webhooks(false);
    // So that the edit which gets an answer has a later date than the approval.
    tokio::time::sleep(std::time::Duration::from_secs(1)).await;
    talk.settle().await;

    github.redeliver(&approval).await;
    talk.settle().await;

    assert_eq!(talk.runs().await, ["published PROVEN"]);
}

#[tokio::test]
async fn an_approval_given_before_a_later_verdict_does_not_count_for_it() {
    let talk = Conversation::proven().await;
    talk.deployment.github.drop_webhooks(true);
    let early = talk.repo.comment(talk.issue, "writer", "/mini-ork approve").await;
    talk.deployment.github.drop_webhooks(false);
    tokio::time::sleep(std::time::Duration::from_secs(1)).await;
    talk.deployment.model.script(stats::REVIEWER, [stats::approval()]);
    talk.repo.push("writer", &talk.pull().head, &[("NOTES.md", "Unseen.\n")]).await;
    talk.settle().await;

    talk.deployment.github.redeliver(&early).await;
    talk.settle().await;

    assert_eq!(talk.runs().await, ["waiting PROVEN"]);
    assert_snapshot!(talk.comments(talk.issue).pop().unwrap(), @"Nothing was approved: the verdict is on `[sha]`, and the pull request is now at `[sha]`. Say it again once that has its own.");
}

#[tokio::test]
async fn a_push_that_nobody_told_us_of_is_not_approved_unseen() {
    let talk = Conversation::proven().await;
    talk.deployment.github.drop_webhooks(true);
    talk.repo.push("writer", &talk.pull().head, &[("stats.py", stats::SOURCE)]).await;
    talk.deployment.github.drop_webhooks(false);

    assert_snapshot!(talk.say("/mini-ork approve").await, @"Nothing was approved: the verdict is on `[sha]`, and the pull request is now at `[sha]`. Say it again once that has its own.");

    assert_eq!(talk.runs().await, ["escalated REFUTED"]);
    assert!(talk.pull().draft && !talk.pull().is_merged());
    assert!(talk.checks().contains("verdict: Failure"));
}

#[tokio::test]
async fn a_person_who_pushes_the_missing_test_turns_vacuous_into_proven() {
    let talk = Conversation::start(stats::fix_without_test()).await;
    talk.label().await;
    talk.deployment.model.script(stats::REVIEWER, [stats::approval()]);

    let head = talk.repo.push("writer", &talk.pull().head, &[stats::NEW_TEST]).await;
    talk.settle().await;

    assert!(!talk.pull().draft && talk.pull().body.contains("### PROVEN"));
    talk.say("/mini-ork approve").await;
    assert_eq!(talk.repo.tree_of("main"), talk.repo.tree_of(&head));
}

#[tokio::test]
async fn a_label_that_cannot_be_followed_gets_one_reply_with_the_cause() {
    let talk = Conversation::start(Vec::new()).await;
    talk.repo.label(talk.issue, "writer", "mini-ork:poetry").await;
    talk.settle().await;
    talk.repo.push("writer", "main", &[(".github/mini-ork.yml", "commands:\n  test: [\n")]).await;
    talk.repo.label(talk.issue, "writer", "bug").await;
    talk.label().await;

    assert_snapshot!(talk.comments(talk.issue).join("\n\n---\n\n"), @"
    I cannot start on this issue. Once this is mended, comment `/mini-ork run`.

    ```text
    there is no recipe `poetry`; choose from: bdd-first-delivery, blog-post, code-fix, db-migration, docs, ops-runbook, post-mvp-delivery, recursive-self-improve, research-synthesis, ui-audit
    ```

    ---

    I cannot start on this issue. Once this is mended, comment `/mini-ork run`.

    ```text
    .github/mini-ork.yml: line 2 column 9: expected string scalar
     --> .github/mini-ork.yml:2:9
      |
    1 | commands:
    2 |   test: [
      |         ^ expected string scalar
    ```
    ");
    assert_eq!(talk.runs().await, [""; 0]);
}
