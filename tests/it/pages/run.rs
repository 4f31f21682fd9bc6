//! A run's page, as JSON.

use insta::assert_snapshot;
use serde_json::Value;

use super::visitor::each;
use super::{PUBLIC_URL, Site, second_attempt};
use crate::support::{Postgres, Ran, redacted, stats};

fn outline(page: &Value) -> String {
    let edges = each(&page["graph"]["edges"], &["is_taken", "from", "to"]);
    let retries = edges.iter().filter_map(|edge| edge.strip_prefix("true ")).map(str::to_owned);
    let mut timeline = page["timeline"].clone();
    // The first says how the recipe was chosen, which is the classifier's business.
    let entries = timeline.as_array_mut().expect("a list");
    entries.remove(0);
    entries.retain(|entry| entry["node"].is_null());
    let parts = [
        ("graph", each(&page["graph"]["nodes"], &["name", "round", "state"])),
        ("retried", retries.collect()),
        ("remarks", each(&timeline, &["text"])),
        ("logs", each(&page["logs"], &["gate"])),
        ("prompts", each(&page["prompts"], &["node", "round"])),
        ("costs", each(&page["costs"], &["node", "round", "calls"])),
        ("stats.py", each(&page["diff"]["files"][0]["lines"], &["kind", "status", "text"])),
    ];
    redacted(&parts.map(|(name, lines)| format!("{name}:\n  {}", lines.join("\n  "))).join("\n"))
}

#[tokio::test]
async fn every_check_run_leads_to_a_page_with_the_whole_story() {
    let site = Site::start().await;
    let id = site.run(second_attempt()).await;
    site.talk.say("/mini-ork approve").await;
    let (mut reader, address) = (site.person("reporter").await, format!("{PUBLIC_URL}/runs/{id}"));

    let html = reader.get(&format!("/runs/{id}")).await;
    for check in site.talk.repo.check_runs(&site.talk.pull().head_sha) {
        let url = check.details_url.unwrap_or_else(|| panic!("{} has no link", check.name));
        let (page, anchor) = url.split_once('#').unwrap_or((&url, "verdict"));
        assert!(page == address && html.body.contains(&format!(" id=\"{anchor}\"")), "{url}");
    }
    assert!(site.talk.status_comment().contains(&redacted(&address)));
    assert!(
        html.headers["content-security-policy"]
            .to_str()
            .unwrap()
            .starts_with("default-src 'none';")
    );

    reader.headers.insert("accept", "application/json".parse().unwrap());
    let page = reader.json(&format!("/runs/{id}")).await;
    assert_snapshot!(outline(&page), @r#"
    graph:
      preflight 1 done
      planner 1 done
      reproducer 1 done
      implementer 2 done
      scope 2 passed
      lint 2 not_applicable
      typecheck 2 not_applicable
      variations 0 not_run
      tests 2 proves
      plan 2 not_applicable
      metamorphic 2 not_applicable
      reviewer 2 passed
      publisher 0 done
      rollback 0 not_run
    retried:
      tests implementer
    remarks:
      verdict: PROVEN
      waiting
      writer approved [sha]
      published
    logs:
      tests
      preflight
    prompts:
      planner 1
      reproducer 1
      implementer 1
      implementer 2
      reviewer 2
    costs:
      planner 1 1
      reproducer 1 1
      implementer 1 3
      implementer 2 2
      reviewer 2 1
    stats.py:
      header @@ -6,6 +6,8 @@ def mean(values: list[float]) -> float:
      context 
      context 
      context def median(values: list[float]) -> float:
      added unproven     if not values:
      added unproven         raise ValueError("no values")
      context     ordered = sorted(values)
      context     middle = len(ordered) // 2
      removed held     return ordered[middle]
      added held     return (ordered[middle] + ordered[~middle]) / 2
    "#);
    let list = reader.json("/runs").await;
    let listed = &list["runs"][0];
    assert_eq!(list["track_record"]["merged"], 1);
    let cost = |of: &Value| format!("{:.9}", of["cost_usd"].as_f64().unwrap());
    assert!(page["cost_usd"].as_f64() > Some(0.0) && cost(listed) == cost(&page), "{listed}");
    assert_eq!((&listed["issue"], &listed["pull"]), (&1.into(), &2.into()));

    let patch = reader.get(&format!("/runs/{id}/files/change.patch")).await;
    assert!(
        patch.body.starts_with("diff --git")
            && patch.headers["content-type"] == "text/plain; charset=utf-8"
    );
    for path in [
        "..%2F..%2Fstate.db",
        "workspace/system/objects.git/HEAD",
        "nodes/planner/round-1/transcript.jsonl",
    ] {
        assert_eq!(reader.get(&format!("/runs/{id}/files/{path}")).await.status, 404);
    }

    let collected = Ran::of(&mut site.talk.deployment.command(&["gc", "--older-than", "0s"]));
    assert_eq!(collected.code, 0, "{}", collected.stderr);
    reader.headers.clear();
    let page = reader.get(&format!("/runs/{id}")).await.body;
    assert!(page.contains("PROVEN") && page.contains("files have been removed"), "{page}");
}

#[tokio::test]
#[ignore = "needs the tools that `make test-all` installs"]
async fn a_person_signs_in_and_reads_a_run_on_postgres() {
    let postgres = Postgres::start();
    let site = Site::on(&postgres).await;
    let id = site.run(stats::fix_with_test()).await;
    let mut reader = site.person("reporter").await;

    let page = reader.json(&format!("/runs/{id}.json")).await;

    assert_eq!(each(&page["costs"], &["node"]), each(&page["prompts"], &["node"]));
    assert_eq!((&page["verdict"], &page["hunks"]["held"]), (&"PROVEN".into(), &1.into()));
    assert!(reader.json("/runs.json").await["total"]["cost_usd"].as_f64() > Some(0.0));
    assert_eq!(reader.post("/sign-out", "").await.status, 200);
}

#[tokio::test]
async fn a_patch_that_the_scope_gate_refused_is_shown_to_the_operator_alone() {
    let site = Site::start().await;
    let trespass =
        [stats::write("notes.txt", "not for readers"), stats::done(), stats::done(), stats::done()];
    let id = site.run(trespass.to_vec()).await;

    for (mut visitor, is_shown) in
        [(site.person("writer").await, false), (site.operator().await, true)]
    {
        for path in ["", ".json", "/files/change.patch"] {
            let body = visitor.get(&format!("/runs/{id}{path}")).await.body;
            assert_eq!(body.contains("not for readers"), is_shown, "{body}");
        }
    }
}
