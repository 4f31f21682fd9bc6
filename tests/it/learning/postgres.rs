//! The same SQL on a real PostgreSQL.

use serde_json::json;
use sqlx::{AnyConnection, Connection};

use super::shop;
use crate::support::{Postgres, Ran};

#[tokio::test]
#[ignore = "needs the tools that `make test-all` installs"]
async fn from_a_failure_to_a_promoted_version_and_a_revert() {
    let postgres = Postgres::start();
    let shop = shop("case $prompt in *'take care'*) echo done ;; *) echo DONE ;; esac >state.txt");
    shop.file("probes/finish.md", "# Finish it\n");
    let agents = shop.project.outside("home/config/agents.yaml");
    let one = std::fs::read_to_string(&agents).unwrap();
    let two = one.replace("{sh:", "{spare: {kind: executable, command: [cat]}, sh:");
    std::fs::write(agents, format!("{two}\nlanes: {{default: [sh, spare]}}")).unwrap();
    let ask = |args: &[&str]| {
        let ran = Ran::of(shop.command(args).arg("--json").env("MINI_ORK_DB", &postgres.url));
        assert!(!ran.stderr.to_lowercase().contains("warn"), "{}", ran.stderr);
        ran.json()
    };
    let run = || ask(&["run", "own", "../kickoff.md"]);
    run();
    let lesson = run()["lessons"][0]["lessons"][0]["id"].clone();

    let promoted = ask(&["improve", "--trials", "7"])["candidates"][0]["id"].clone();

    let report = run();
    assert_eq!((&report["verdict"], &report["version"]), (&json!("PROVEN"), &promoted));
    assert_eq!(report["routes"][0]["why"], "it is listed first, and has had 2 runs so far");
    shop.project.git(&["merge", report["branch"].as_str().unwrap()]);
    assert_eq!(ask(&["memory", "search", "task", "finish"])["entries"][0]["run"], report["run_id"]);
    shop.project.git(&["revert", "--no-edit", "HEAD"]);
    let record = ask(&["memory", "record"]);
    assert_eq!([&record["runs"], &record["merged"], &record["reverted"]], [3, 1, 1]);
    assert_eq!(ask(&["memory", "forget", lesson.as_str().unwrap()])["forgotten"], json!([lesson]));

    sqlx::any::install_default_drivers();
    let mut database = AnyConnection::connect(&postgres.url).await.unwrap();
    for change in ["UPDATE audit_log SET actor = ''", "DELETE FROM audit_log", "TRUNCATE audit_log"]
    {
        let refusal = sqlx::query(change).execute(&mut database).await.unwrap_err();
        assert!(refusal.to_string().contains("append-only"), "{refusal}");
    }
}
