//! What a writer grants on someone's pull request holds for the commit that the writer saw.

use insta::assert_snapshot;
use stand_ins::github::Pull;

use super::their_pulls::certifying;
use crate::support::{Conversation, stats};

/// A stranger's pull request, once it has its verdict.
async fn judged(talk: &Conversation, branch: &str, files: &[(&str, &str)]) -> Pull {
    let pull = talk.repo.open_pull_from_fork("stranger", branch, files).await;
    talk.settle().await;
    pull
}

fn verdict_on(talk: &Conversation, pull: &Pull) -> String {
    let verdict = talk.repo.check_runs(&pull.head_sha).pop().expect("a verdict");
    format!("{:?}", verdict.conclusion.expect("a conclusion"))
}

#[tokio::test]
async fn a_fork_that_moves_after_the_command_gains_nothing_from_an_earlier_verdict() {
    let mut talk = certifying("").await;
    let unseen = judged(&talk, "other", &[("extra.py", "x = 1\n")]).await;
    let seen = judged(&talk, "fix", &[("stats.py", &stats::fixed_source())]).await;
    talk.deployment.kill();
    let command = format!("/mini-ork waive fine\n/mini-ork accept-tests {:.11}", unseen.head_sha);
    talk.repo.comment(seen.number, "writer", &command).await;
    talk.repo.move_fork(seen.number, &unseen.head_sha).await;

    talk.sweep_again().await;

    assert_snapshot!(talk.comments(seen.number)[1..].join("\n"), @"
    Nothing was waived: the fork has had a push since you wrote this. If you mean `[sha]`, name it after the command.
    Nothing was accepted: the fork has had a push since you wrote this. If you mean `[sha]`, name it after the command.
    ");
    assert_eq!(verdict_on(&talk, &unseen), "ActionRequired");
}

#[tokio::test]
async fn a_commit_with_no_verdict_is_waived_only_by_twelve_of_its_digits() {
    let talk = Conversation::start(Vec::new()).await;
    let head = judged(&talk, "fix", &[("stats.py", &stats::fixed_source())]).await.head_sha;

    assert_snapshot!(talk.say("/mini-ork status").await, @"`[sha]` has no verdict yet.");
    for digits in [0, 11] {
        let reply = talk.say(&format!("/mini-ork waive {head:.digits$} fine")).await;
        assert!(reply.starts_with("Nothing was waived: no check run showed"), "{reply}");
    }
    assert_eq!(talk.say(&format!("/mini-ork waive {head:.12} fine")).await, "Waived `[sha]`.");
}

#[tokio::test]
async fn another_bot_that_repeats_a_strangers_words_binds_no_waiver() {
    let talk = certifying("").await;
    let pull = judged(&talk, "fix", &[("stats.py", &stats::fixed_source())]).await;
    talk.repo.comment(pull.number, "writer", "/mini-ork waive whatever it is").await;
    talk.settle().await;
    assert_eq!(verdict_on(&talk, &pull), "Neutral");
    let unseen = judged(&talk, "other", &[("extra.py", "x = 1\n")]).await;

    let command = talk.repo.comments(pull.number)[0].id;
    let marker = mini_ork::text::digest(format!("comment/{command}/0/binds/{}", unseen.head_sha));
    let echo = format!("The tests printed:\n\n<!-- mini-ork {marker:.24} -->");
    talk.repo.comment_as_bot(pull.number, "coverage[bot]", &echo).await;
    talk.repo.move_fork(pull.number, &unseen.head_sha).await;
    talk.settle().await;

    assert_eq!(talk.runs().await.len(), 3);
    assert_eq!(verdict_on(&talk, &unseen), "ActionRequired");
}

#[tokio::test]
async fn a_deleted_test_cannot_be_waived_but_can_be_accepted() {
    let talk = certifying("").await;
    let breaking = stats::SOURCE.replace("ordered[middle]", "sum(ordered[middle - 1 :][:2]) / 2");
    let change = [("stats.py", &*breaking), ("tests/test_stats.py", ""), stats::NEW_TEST];
    let pull = judged(&talk, "fix", &change).await;

    assert_snapshot!(talk.say("/mini-ork waive fine").await, @"Nothing was waived: `[sha]` is REFUTED, which cannot be waived.");
    assert_eq!(verdict_on(&talk, &pull), "Failure");

    talk.say("/mini-ork accept-tests").await;
    assert_eq!(verdict_on(&talk, &pull), "Success");
}

#[tokio::test]
async fn pull_requests_that_are_judged_together_do_not_share_a_waiver() {
    let mut talk = certifying("").await;
    talk.deployment.kill();
    talk.deployment.serve(&["--workers", "0"]).await;
    let untested = [("stats.py", &*stats::fixed_source())];
    let untested = talk.repo.open_pull_from_fork("stranger", "fix", &untested).await;
    let exempt = talk.repo.open_pull_from_fork("stranger", "bump", &[("yarn.lock", "# 2")]).await;

    talk.sweep_again().await;

    assert_eq!(verdict_on(&talk, &untested), "ActionRequired");
    assert_eq!(verdict_on(&talk, &exempt), "Neutral");
}
