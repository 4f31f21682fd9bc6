//! The same SQL on a real PostgreSQL.

use stand_ins::github::{Fault, StatusState};

use crate::support::{Conversation, Postgres, stats};

#[tokio::test]
#[ignore = "needs the tools that `make test-all` installs"]
async fn the_main_job_with_a_crash_a_fault_and_a_moved_base() {
    let postgres = Postgres::start();
    let mut talk = Conversation::prepare(stats::FILES).await;
    talk.deployment.env.insert("MINI_ORK_DB".into(), postgres.url.clone());
    // With these, each call is checked against every kind of budget.
    let agents =
        "providers: {p: {kind: anthropic, model: unpriced}}\nbudget: {per_repository_daily_usd: 1}";
    let config = talk.deployment.home().join("config");
    std::fs::create_dir_all(&config).unwrap();
    std::fs::write(config.join("agents.yaml"), agents).unwrap();
    stats::script(&talk.deployment.model, stats::fix_with_test());
    talk.deployment.github.fail_next("issues/create-comment", Fault::After(502));
    talk.deployment.github.fail_next("pulls/create", Fault::Stall);
    talk.deployment.serve(&[]).await;

    talk.repo.label(talk.issue, "writer", "mini-ork").await;
    let pull = talk.deployment.until("the pull request", || talk.repo.pulls().pop()).await;
    talk.deployment.kill();
    talk.deployment.serve(&[]).await;
    talk.deployment.until("the verdict", || talk.checks().contains("verdict").then_some(())).await;
    talk.repo.report_status(&pull.head_sha, "ci", StatusState::Success).await;
    talk.repo.push("writer", "main", &[("README", "Statistics.")]).await;
    talk.repo.comment(pull.number, "writer", "/mini-ork approve").await;
    let moved = || Some(talk.pull().head_sha).filter(|head| *head != pull.head_sha);
    let head = talk.deployment.until("the base is merged in", moved).await;
    talk.repo.report_status(&head, "ci", StatusState::Success).await;
    talk.deployment
        .until("the merge", || talk.status_comment().contains("Merged").then_some(()))
        .await;

    assert_eq!(talk.repo.tree_of("main"), talk.repo.tree_of(&talk.pull().head_sha));
    assert_eq!((talk.repo.pulls().len(), talk.comments(talk.issue).len()), (1, 1));
    assert!(!talk.deployment.log().contains("ERROR"), "{}", talk.deployment.log());
    assert!(!talk.deployment.home().join("state.db").exists());
}
