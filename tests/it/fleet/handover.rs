//! A run goes from one machine to the next, though no two share a run home.

use std::fs;

use stand_ins::model::Reply;

use super::Machine;
use crate::support::{Conversation, Postgres, Ran, Seaweed, stats};

/// One machine plans, patches and is lost. Others judge, take the approval, merge a moved base in,
/// and merge. `objects` counts what the object store holds.
async fn begin_here_and_merge_there(talk: &mut Conversation, objects: impl Fn() -> usize) {
    talk.deployment.model.script(stats::REVIEWER, [Reply::stall()]);
    stats::script(&talk.deployment.model, stats::fix_with_test());
    talk.deployment.serve(&["--workers", "0"]).await;
    assert_eq!(talk.repo.label(talk.issue, "writer", "mini-ork").await.status, Some(202));
    let asked = |role| stats::requests_of(&talk.deployment.model, role).len();

    let first = Machine::with_worker(talk, &[]).await;
    talk.deployment.until("the review", || (asked(stats::REVIEWER) == 1).then_some(())).await;
    drop(first);
    talk.expire_leases().await;
    talk.work_on_new_machines().await;
    assert_eq!(talk.runs().await, ["waiting PROVEN"]);

    talk.repo.push("writer", "main", &[("README", "Statistics.")]).await;
    talk.repo.comment(talk.pull().number, "writer", "/mini-ork approve").await;
    talk.work_on_new_machines().await;

    assert_eq!(talk.runs().await, ["published PROVEN"]);
    assert_eq!(talk.repo.file("main", "stats.py"), Some(stats::fixed_source()));
    assert_eq!(talk.repo.tree_of("main"), talk.repo.tree_of(&talk.pull().head_sha));
    assert_eq!([stats::PLANNER, stats::IMPLEMENTER, stats::REVIEWER].map(asked), [1, 3, 2]);
    assert_eq!((talk.repo.pulls().len(), talk.comments(talk.issue).len()), (1, 1));

    let (desk, id) = (Machine::new(), talk.query("SELECT id FROM task_runs").await.remove(0));
    desk.run(talk, &["show", &id]);
    let evidence = |path| fs::read_to_string(desk.home().join("runs").join(&id).join(path));
    assert!(evidence("change.patch").unwrap().contains("+    return (ordered[middle]"));
    assert!(evidence("nodes/planner/round-1/prompt.md").unwrap().contains(stats::TITLE));

    assert!(objects() > 10);
    desk.run(talk, &["gc", "--older-than", "0s"]);
    assert_eq!((objects(), evidence("change.patch").is_ok()), (0, false));
    assert_eq!(talk.runs().await, ["published PROVEN"]);
    assert_eq!(talk.query("SELECT DISTINCT action FROM audit_log").await, ["approve"]);
    let track_record = "SELECT runs || ' run, ' || merged || ' merged' FROM track_records";
    assert_eq!(talk.query(track_record).await, ["1 run, 1 merged"]);
}

#[tokio::test]
async fn through_sqlite_and_a_directory() {
    let mut talk = Conversation::prepare(stats::FILES).await;
    let evidence = talk.share_files();
    let is_file = |entry: &ignore::DirEntry| entry.path().is_file();
    let objects = || ignore::Walk::new(&evidence).flatten().filter(is_file).count();
    begin_here_and_merge_there(&mut talk, objects).await;
}

#[tokio::test]
#[ignore = "needs the tools that `make test-all` installs"]
async fn through_postgres_and_s3() {
    let (postgres, s3) = (Postgres::start(), Seaweed::start());
    let mut talk = Conversation::prepare(stats::FILES).await;
    talk.set("MINI_ORK_DB", &postgres.url);
    talk.deployment.env.extend(s3.env());
    begin_here_and_merge_there(&mut talk, || s3.objects()).await;

    let mut worker = talk.deployment.command(&["worker", "--once"]);
    let refusal = Ran::of(worker.env("AWS_SECRET_ACCESS_KEY", "another-made-up-key")).refusal();
    assert!(
        refusal.contains("cannot use MINI_ORK_EVIDENCE_URL") && refusal.contains("403"),
        "{refusal}"
    );
}

#[tokio::test]
async fn a_child_run_moves_with_its_parent() {
    const WORKFLOW: &str = "nodes: [{name: fix, type: subgraph, recipe: code-fix}, \
        {name: second_opinion, type: reviewer, prompt_ref: opinion.md}]\n\
        edges: [{from: fix, to: second_opinion}]";
    let recipe = [
        (".mini-ork/recipes/twice/workflow.yaml", WORKFLOW),
        (".mini-ork/recipes/twice/opinion.md", "Give a second opinion."),
    ];
    let mut talk = Conversation::prepare(&[stats::FILES, &recipe].concat()).await;
    talk.share_files();
    talk.deployment.serve(&["--workers", "0"]).await;
    let model = &talk.deployment.model;
    model.script("Give a second opinion", [Reply::stall(), stats::approval()]);
    model.script(stats::REVIEWER, [Reply::stall()]);
    stats::script(model, stats::fix_with_test());
    talk.repo.label(talk.issue, "writer", "mini-ork:twice").await;

    // One machine is lost within the child, and one after it.
    for role in [stats::REVIEWER, "Give a second opinion"] {
        let machine = Machine::with_worker(&talk, &[]).await;
        talk.deployment.until(role, || stats::requests_of(model, role).pop()).await;
        drop(machine);
        talk.expire_leases().await;
    }
    talk.work_on_new_machines().await;

    assert_eq!(talk.runs().await[0], "waiting PROVEN");
    assert_eq!(talk.repo.file(&talk.pull().head_sha, "stats.py"), Some(stats::fixed_source()));
    let endings =
        r#"SELECT run_id FROM run_events WHERE kind = 'gate' AND detail LIKE '%"name":"fix"%'"#;
    assert_eq!(talk.query(endings).await.len(), 1);
    assert_eq!(stats::requests_of(model, stats::IMPLEMENTER).len(), 3);
}
