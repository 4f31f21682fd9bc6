//! `backup` and `restore`, which also move state from one kind of storage to another.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use insta::assert_snapshot;

use super::Machine;
use crate::support::{Conversation, Postgres, Ran, stats};

const COUNTS: &str = "SELECT (SELECT COUNT(*) FROM run_events) || ' ' || (SELECT COUNT(*) FROM node_checkpoints)
    || ' ' || (SELECT COUNT(*) FROM outbox) || ' ' || CAST(ROUND(1e8 * (SELECT SUM(cost_usd) FROM model_costs)) AS BIGINT)";

/// Backs a waiting run up to `backup` while the service runs, and then loses the service's disk.
async fn backed_up_and_lost() -> (Conversation, Vec<String>) {
    let mut talk = Conversation::proven().await;
    fs::create_dir_all(talk.deployment.home().join("config")).unwrap();
    fs::write(talk.deployment.home().join("config/safety.yaml"), "allowed_owners: [acme]").unwrap();
    fs::create_dir(talk.deployment.home().with_file_name("backup")).unwrap();
    let counts = talk.query(COUNTS).await;
    assert_eq!(
        Ran::of(&mut talk.deployment.command(&["backup", "backup", "--json"])).json()["runs"],
        1
    );
    let backup = fs::metadata(talk.deployment.home().with_file_name("backup")).unwrap();
    assert_eq!(backup.permissions().mode() & 0o777, 0o700);
    talk.deployment.kill();
    fs::remove_dir_all(talk.deployment.home()).unwrap();
    (talk, counts)
}

async fn assert_merged_with_no_model(talk: &Conversation) {
    assert_eq!(talk.runs().await, ["published PROVEN"], "{}", talk.deployment.log());
    assert_eq!(talk.repo.tree_of("main"), talk.repo.tree_of(&talk.pull().head_sha));
    let asked = |role| stats::requests_of(&talk.deployment.model, role).len();
    assert_eq!([stats::PLANNER, stats::IMPLEMENTER, stats::REVIEWER].map(asked), [1, 3, 1]);
    assert_eq!(talk.comments(talk.issue).len(), 1);
}

#[tokio::test]
async fn a_run_that_waits_is_approved_after_a_restore() {
    let (mut talk, counts) = backed_up_and_lost().await;
    let ran = |args: &[&str]| Ran::of(&mut talk.deployment.command(args));
    let mut refusals =
        vec![ran(&["backup", "other"]).refusal(), ran(&["restore", "nowhere"]).refusal()];

    assert_eq!(ran(&["restore", "backup"]).stdout, "Restored 1 run.\n");

    refusals.extend([ran(&["restore", "backup"]).refusal(), ran(&["backup", "backup"]).refusal()]);
    assert_snapshot!(refusals.join("\n"), @"
    error: there is no [tmp]/home/state.db to back up; set MINI_ORK_HOME or MINI_ORK_DB as the service has them
    error: [tmp]/nowhere is not a whole backup, since its state.db cannot be read: No such file or directory (os error 2)
    error: the database is in use (task_runs has rows); restore into a new run home or an empty database
    error: [tmp]/backup is not empty, or is in the run home; name a new directory
    ");
    assert_eq!(talk.query(COUNTS).await, counts);
    assert!(talk.deployment.home().join("config/safety.yaml").exists());
    talk.deployment.serve(&[]).await;
    talk.say("/mini-ork approve").await;
    assert_merged_with_no_model(&talk).await;
}

#[tokio::test]
#[ignore = "needs the tools that `make test-all` installs"]
async fn one_machine_moves_to_postgres_and_an_object_store_and_back() {
    let (postgres, (mut talk, counts)) = (Postgres::start(), backed_up_and_lost().await);
    talk.share_files();
    talk.set("MINI_ORK_DB", &postgres.url);

    Machine::new().run(&talk, &["restore", "backup"]);
    assert_eq!(talk.query(COUNTS).await, counts);
    talk.deployment.serve(&["--workers", "0"]).await;
    talk.repo.comment(talk.pull().number, "writer", "/mini-ork approve").await;
    talk.work_on_new_machines().await;
    assert_merged_with_no_model(&talk).await;

    let counts = talk.query(COUNTS).await;
    Machine::new().run(&talk, &["backup", "second"]);
    talk.deployment.kill();
    talk.deployment
        .env
        .retain(|name, _| !["MINI_ORK_DB", "MINI_ORK_EVIDENCE_URL"].contains(&&**name));
    assert_eq!(Ran::of(&mut talk.deployment.command(&["restore", "second"])).code, 0);
    assert_eq!(talk.query(COUNTS).await, counts);
    let report = fs::read_to_string(talk.run_dir().await.join("run-verdict.json")).unwrap();
    assert!(report.contains(r#""status": "published""#), "{report}");
}
