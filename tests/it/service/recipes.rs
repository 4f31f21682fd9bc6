//! Recipes other than `code-fix`, on GitHub.

use insta::assert_snapshot;
use stand_ins::model::Reply;

use crate::support::{Conversation, stats};

#[tokio::test]
async fn a_writer_chooses_an_option_on_the_issue_and_must_still_approve_its_patch() {
    for command in ["approve B", "answer B"] {
        let talk = Conversation::start(stats::fix_with_test()).await;
        let model = &talk.deployment.model;
        model.always("You lay out the options", Reply::text("A: The lower one. B: Their mean."));
        model.always("You are a researcher", Reply::text("Nothing of note."));
        talk.say("/mini-ork run post-mvp-delivery").await;
        assert!(talk.comments(talk.issue).concat().contains("B: Their mean."));
        assert_eq!(talk.repo.pulls(), []);

        talk.say(&format!("/mini-ork {command}")).await;

        let brief = stats::requests_of(model, stats::PLANNER)[0].text();
        assert!(brief.contains("<answer>\nB\n</answer>"), "{command}: {brief}");
        assert_eq!(talk.runs().await, ["waiting PROVEN"]);
        assert!(talk.checks().contains("approval: ActionRequired") && !talk.pull().is_merged());
    }
}

#[tokio::test]
async fn a_question_gets_a_report_as_a_pull_request() {
    const REPORT: &str = "It sorts first.[^1]\n\n[^1]: stats.py \"ordered = sorted(values)\"\n";
    let mut talk = Conversation::start(Vec::new()).await;
    let model = &talk.deployment.model;
    model.always("You are one of several researchers", Reply::text("It sorts."));
    model.script("You are the author", [stats::write("docs/median.md", REPORT), stats::done()]);
    let question = "Investigate and compare the alternatives, and write up a report with sources.";
    talk.issue =
        talk.repo.open_issue("reporter", "Research: how are medians found?", question).await;

    talk.label().await;

    assert_eq!(talk.runs().await, ["waiting PROVEN"], "{}", talk.status_comment());
    assert_snapshot!(talk.checks(), @"
    mini-ork / scope: Success
    mini-ork / contract: Success
    mini-ork / links: Success
    mini-ork / citations: Success
    mini-ork / reviewer: Success
    mini-ork / approval: ActionRequired
    mini-ork / verdict: Success
    ");
}
