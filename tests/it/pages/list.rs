//! `/runs`

use insta::assert_snapshot;
use mini_ork::config::Home;
use mini_ork::store::{Database, Dispatch, ModelCall, Store};
use serde_json::json;

use super::Site;
use super::visitor::each;
use crate::support::{Postgres, stats};

#[tokio::test]
async fn filters_narrow_the_list_and_its_charts_alike() {
    try_each_filter(&Site::start().await).await;
}

#[tokio::test]
#[ignore = "needs the tools that `make test-all` installs"]
async fn filters_do_the_same_on_postgres() {
    let postgres = Postgres::start();
    try_each_filter(&Site::on(&postgres).await).await;
}

async fn try_each_filter(site: &Site) {
    let (stats, other) = (
        &site.talk.repo,
        &site.talk.deployment.github.create_repo("acme/web", "main", stats::FILES),
    );
    for (id, repo, row) in [
        ("a", stats, "code-fix published PROVEN 0.5 0"),
        ("b", other, "docs waiting PROVEN 0.25 1"),
        ("c", stats, "code-fix escalated REFUTED 2 2"),
        ("d", stats, "docs cancelled - 0 10"),
        ("e", other, "certify published VACUOUS 4 40"),
    ] {
        site.plant(id, repo, row).await;
    }
    site.plant_record(stats, "3, 1, 1, 0, 0, 1, 2.5").await;
    site.plant_record(other, "2, 1, 0, 1, 0, 0, 4.25").await;
    let mut operator = site.operator().await;

    let mut answers = Vec::new();
    for query in [
        "",
        "days=90",
        "days=7&verdict=&status=",
        "repository=ACME/stats",
        "verdict=proven",
        "status=published&days=90",
        "recipe=docs&repository=acme/stats",
        "number=%23102",
        "recipe=%27+OR+1%3D1+--%00",
        "verdict=maybe",
        "days=100000",
        "before=x",
    ] {
        let seen = operator.get(&format!("/runs.json?{query}")).await;
        assert_eq!(operator.get(&format!("/runs?{query}")).await.status, seen.status);
        let page: serde_json::Value = serde_json::from_str(&seen.body).expect("JSON");
        let answer = page["error"].as_str().map_or_else(
            || {
                let total =
                    each(&json!([page["total"]]), &["runs", "proven", "refuted", "cost_usd"]);
                let record = each(
                    &json!([page["track_record"]]),
                    &["proven", "merged", "cost_per_merge_usd"],
                );
                format!(
                    "{} [{}] [{}]",
                    each(&page["runs"], &["run_id"]).concat(),
                    total[0],
                    record[0]
                )
            },
            str::to_owned,
        );
        answers.push(format!("?{query}: {} {answer}", seen.status));
    }

    insta::allow_duplicates! { assert_snapshot!(answers.join("\n"), @"
    ?: 200 abcde [4 2 1 2.75] [2 1 6.75]
    ?days=90: 200 abcde [5 2 1 6.75] [2 1 6.75]
    ?days=7&verdict=&status=: 200 abcde [3 2 1 2.75] [2 1 6.75]
    ?repository=ACME/stats: 200 acd [3 1 1 2.5] [1 1 2.5]
    ?verdict=proven: 200 ab [2 2 0 0.75] [2 1 6.75]
    ?status=published&days=90: 200 ae [2 1 0 4.5] [2 1 6.75]
    ?recipe=docs&repository=acme/stats: 200 d [1 0 0 0.0] [1 1 2.5]
    ?number=%23102: 200 c [1 0 1 2.0] [2 1 6.75]
    ?recipe=%27+OR+1%3D1+--%00: 200  [0 0 0 0.0] [2 1 6.75]
    ?verdict=maybe: 400 `verdict` must be PROVEN, REFUTED, VACUOUS or UNVERIFIED, not `maybe`.
    ?days=100000: 400 `days` must be from 1 to 366, not `100000`.
    ?before=x: 400 `before` must be as the link to older runs has it, not `x`.
    "); }
}

#[tokio::test]
async fn paging_gives_each_run_once_though_many_began_in_one_millisecond() {
    let site = Site::start().await;
    let ids: Vec<_> = (0..60).rev().map(|number| format!("run-{number:02}")).collect();
    for id in &ids {
        site.plant(id, &site.talk.repo, "docs published PROVEN 0 1").await;
    }
    let mut reader = site.person("reporter").await;

    let first = reader.json("/runs.json?recipe=docs").await;
    site.plant("newer", &site.talk.repo, "docs published PROVEN 0 0").await;
    site.plant("other", &site.talk.repo, "certify published PROVEN 0 2").await;
    let second = reader.json(&format!("/runs.json?{}", first["older"].as_str().unwrap())).await;

    assert_eq!([&first, &second].map(|page| each(&page["runs"], &["run_id"])).concat(), ids);
    assert!(second["older"].is_null());
}

#[tokio::test]
async fn what_a_child_spends_counts_for_the_run_at_its_top() {
    let site = Site::start().await;
    site.plant("top", &site.talk.repo, "docs published PROVEN 1 0").await;
    site.plant_child("top").await;
    let home = Home::at(&site.talk.deployment.home()).unwrap();
    let store = Store::open(&Database::Sqlite(home.database()), &home).await.unwrap();
    let call = ModelCall {
        repository: "",
        node: "a",
        round: 1,
        dispatch: &Dispatch::default(),
        model: "m",
        input_tokens: 1,
        cached_tokens: 0,
        cache_write_tokens: 0,
        output_tokens: 1,
        cost_usd: Some(0.5),
    };

    store.record_call(&"top-child".parse().unwrap(), &call).await.unwrap();

    let page = site.operator().await.json("/runs.json").await;
    assert_eq!(each(&page["runs"], &["run_id", "cost_usd"]), ["top 1.5"]);
}

#[tokio::test]
async fn runs_from_before_the_pages_get_their_repository_and_their_cost() {
    use sqlx::{AssertSqlSafe, Connection};
    let mut database = sqlx::SqliteConnection::connect("sqlite::memory:").await.unwrap();
    let earlier_runs = "
        INSERT INTO task_runs (id, recipe, status, created_at, updated_at, request, parent_id, root_id) VALUES
            ('top', '', '', 1, 0, '', NULL, NULL), ('child', '', '', 2, 0, '', 'top', 'top'), ('local', '', '', 3, 0, '', NULL, NULL);
        INSERT INTO issue_runs (run_id, webhook_id, repository_id, repository, issue, base_branch) VALUES ('top', '', 7, '', 1, '');
        INSERT INTO model_costs (run_id, node_id, lane, provider, model, input_tokens, cached_tokens, output_tokens, cost_usd, created_at)
        VALUES ('top', '', '', '', '', 0, 0, 0, 1, 0), ('child', '', '', '', '', 0, 0, 0, 0.5, 0);";
    for migration in sqlx::migrate!().iter() {
        let before = if migration.description == "pages" { earlier_runs } else { "" };
        let sql = AssertSqlSafe(format!("{before}{}", migration.sql.as_str()));
        sqlx::raw_sql(sql).execute(&mut database).await.unwrap();
    }

    let query =
        sqlx::query_as("SELECT on_repository, spent_usd FROM task_runs ORDER BY created_at");
    let rows: Vec<(i64, f64)> = query.fetch_all(&mut database).await.unwrap();

    assert_eq!(rows, [(7, 1.5), (0, 0.0), (0, 0.0)]);
}
