//! No query may come to read the whole history unnoticed. SQLite's plans say which do, at any size.

use std::fs;

use mini_ork::config::{Environment, Home};
use mini_ork::store::{Database, Store};
use regex::Regex;
use sqlx::{AssertSqlSafe, Connection, Row, SqliteConnection};

/// The tables that grow with every run.
const GROWING: &str = "task_runs|run|root|issue_runs|issue|posted_verdicts|run_events|checkpoints|\
    node_checkpoints|model_costs|audit_log|webhooks|outbox|run_outcomes|outcome|agent_run_stats|stats|\
    memory_evidence|evidence";
/// These hold only work that is still to be done.
const SMALL_INDEXES: &str = "task_runs_due|task_runs_uncollected|webhooks_\\w+";

#[tokio::test]
async fn only_totals_listings_and_the_actions_small_databases_read_every_run() {
    let dir = tempfile::tempdir().unwrap();
    let home = Home::locate(&Environment::default(), dir.path()).unwrap();
    Store::open(&Database::Sqlite(home.database()), &home).await.unwrap().close().await;
    let mut sqlite = SqliteConnection::connect(&home.database().to_string_lossy()).await.unwrap();
    let statement = Regex::new(r#""((?:SELECT|UPDATE|DELETE|WITH) [^"{\\]*)""#).unwrap();
    let reads_all = format!(r"^SCAN ({GROWING})\b|^SEARCH ({GROWING}) .*\(repository(_id)?=\?\)");
    let [reads_all, is_small] = [&reads_all, SMALL_INDEXES].map(|it| Regex::new(it).unwrap());

    let mut found = Vec::new();
    for file in ignore::Walk::new("src/store").map(|entry| entry.unwrap().into_path()) {
        let code = if file.is_file() { fs::read_to_string(file).unwrap() } else { continue };
        let code = code.split_once("#[cfg(test)]").map_or(code.as_str(), |(product, _)| product);
        for (_, [sql]) in statement.captures_iter(code).map(|found| found.extract()) {
            let sql = sql.split_whitespace().collect::<Vec<_>>().join(" ");
            // It is only the start of a statement.
            if sql.ends_with('(') {
                continue;
            }
            let explain = sqlx::query(AssertSqlSafe(format!("EXPLAIN QUERY PLAN {sql}")));
            let plan = explain.fetch_all(&mut sqlite).await.expect(&sql);
            let mut steps = plan.iter().map(|step| step.get::<&str, _>("detail"));
            if steps.any(|step| reads_all.is_match(step) && !is_small.is_match(step)) {
                found.push(format!("{sql:.70}").trim_end().to_owned());
            }
        }
    }

    found.sort();
    insta::assert_snapshot!(found.join("\n"), @"
    SELECT (SELECT COUNT(*) FROM node_checkpoints) + (SELECT COUNT(*) FROM
    SELECT * FROM task_runs WHERE $1 IN ('', status) ORDER BY created_at D
    SELECT COALESCE(SUM(spent_usd), 0.0) FROM task_runs
    SELECT id FROM task_runs
    SELECT id FROM task_runs JOIN issue_runs ON run_id = id ORDER BY creat
    SELECT repository FROM issue_runs GROUP BY repository ORDER BY MAX(run
    SELECT stats.recipe, role, provider, model, COUNT(*) AS runs, MAX(stat
    SELECT status, verdict, COUNT(*) FROM task_runs WHERE parent_id IS NUL
    WITH RECURSIVE seen (id) AS ( SELECT MIN(repository_id) FROM issue_run
    ");
}
