//! The operator's own program, and the gateway that stands between it and the key.

use insta::assert_snapshot;
use serde_json::json;
use stand_ins::model::Reply;

use super::{query, reason};
use crate::support::{Terminal, stats};

/// Has `script` play the implementer, with a function `call PATH JSON` that asks the gateway.
fn implementer(user: &Terminal, script: &str, more_settings: &str) {
    let call = r#"call() {
        curl -s -w ' %{http_code}\n' "$ANTHROPIC_BASE_URL$1" -H "x-api-key: $ANTHROPIC_API_KEY" \
            -H 'anthropic-version: 2023-06-01' -d "$2"
    }
    ask='"model": "claude-fable-5", "max_tokens": 9, "messages": [{"role": "user", "content": "Mine"}]'
    "#;
    let command = json!(["sh", "-c", format!("{call}{script}")]);
    user.configure(&format!(
        "lanes: {{default: free, worker: mine}}
providers:
  free: {{kind: anthropic, model: free, price: {{input: 0, output: 0}}}}
  api: {{kind: anthropic, model: named}}
  mine: {{kind: executable, command: {command}, gateway: api}}
{more_settings}"
    ));
    stats::script(&user.model, []);
}

/// Each answer costs $1.
const PRICE: &str = "prices: {named: {input: 0, output: 1000000}}\n";

fn calls_of(user: &Terminal) -> usize {
    stats::requests_of(&user.model, "Mine").len()
}

#[tokio::test]
async fn an_executable_gets_the_prompt_and_its_node_and_is_judged_like_any_agent() {
    let user = Terminal::new().await;
    let agent = r#"
        prompt=$(cat)
        case "$MINI_ORK_NODE_TYPE/$MINI_ORK_NODE/$MINI_ORK_ROUND" in
        planner/planner/1) echo '{"objective": "o", "verifier_contract": {"checks": [{"id": "a", "description": "d"}]}}' ;;
        implementer/implementer/1) echo "$prompt" | grep -q 'should be 2.5' && cp "$1/stats.py" . ;;
        implementer/implementer/2) cp "$1/test_even.py" tests ;;
        reviewer/reviewer/2) echo "$prompt" | grep -q 'cannot be used' && echo '{"approved": true}' || echo Fine. ;;
        *) exit 9 ;;
        esac"#;
    let script = user.project.write_outside("agent.sh", agent);
    user.project.write_outside("answers/stats.py", &stats::fixed_source());
    user.project.write_outside("answers/test_even.py", stats::NEW_TEST.1);
    let command = json!(["sh", script, user.project.outside("answers")]);
    user.configure(&format!("providers:\n  mine: {{kind: executable, command: {command}}}"));

    let (code, report) = user.run();

    assert_eq!(
        (code, &report["rounds"], &report["cost_usd"]),
        (0, &json!(2), &json!(0.0)),
        "{report}"
    );
}

#[tokio::test]
async fn a_program_can_call_the_operators_model_and_do_nothing_else_with_the_key() {
    let user = Terminal::new().await;
    let script = r#"{
        env | grep -c made-up
        call /v1/messages "{$ask, \"stream\": true, \"service_tier\": \"auto\"}" | grep -c message_st
        call /v1/files "{}"
        call /v1/messages "{$ask, \"tools\": [{\"type\": \"web_fetch_20250910\"}]}"
        call /v1/messages "[]"
        ANTHROPIC_API_KEY=guessed call /v1/messages "{$ask}"
    } | sed 's/.*gateway: //; s/"}}//' | tr '\n' '|' | sed 's/^/GIVE UP: /'"#;
    implementer(&user, script, PRICE);
    user.model.script("Mine", [Reply::BrokenOff(Reply::text("Hi").into()), Reply::text("Hi")]);

    let (_, report) = user.run();

    assert_snapshot!(reason(&report).replace('|', "\n"), @"
    The implementer gave up: 0
    4
    POST /v1/files is not a call to the model 404
    `web_fetch_20250910` would run outside the sandbox 400
    the request is not a JSON object 400
    this is not the token of a running agent 401
    ");
    let request = &stats::requests_of(&user.model, "Mine")[1];
    assert_eq!((request.model.as_str(), request.raw.body.get("service_tier")), ("named", None));
    assert_eq!(report["cost_usd"], 2.0, "the stream that broke off is paid for too");
}

#[tokio::test]
async fn neither_calling_in_parallel_nor_ignoring_refusals_gets_past_a_budget() {
    let script = r#"echo edit >> stats.py; for i in 1 2 3 4 5 6; do call /v1/messages "{$ask, \"stream\": true}" & done; wait; sleep $NAP"#;
    for (settings, calls, nap, cause) in [
        (
            format!("{PRICE}budget: {{per_run_usd: 1.5}}"),
            2,
            600,
            "budget of $1.50 (budget.per_run_usd",
        ),
        (format!("{PRICE}budget: {{max_turns: 3}}"), 3, 0, "after 3 turns (budget.max_turns)"),
        ("budget: {unpriced_tokens: 10}".to_owned(), 1, 0, "(budget.unpriced_tokens)"),
    ] {
        let user = Terminal::new().await;
        implementer(&user, &script.replace("$NAP", &nap.to_string()), &settings);
        user.model.script("Mine", vec![Reply::text("Hi"); 6]);

        let (code, report) = user.run();

        assert_eq!((code, calls_of(&user)), (2, calls), "{report}");
        assert!(reason(&report).contains(cause), "{report}");
    }
}

#[tokio::test]
async fn a_repositorys_and_a_days_budget_hold_across_runs() {
    let user = Terminal::new().await;
    let other = crate::support::Project::new(stats::FILES);
    user.model.script("Mine", vec![Reply::text("Hi"); 6]);
    let run = |repository: &std::path::Path| {
        let budget = "budget: {per_repository_daily_usd: 2, daily_cap_usd: 3}";
        implementer(
            &user,
            r#"for i in 1 2 3; do call /v1/messages "{$ask}"; done"#,
            &format!("{PRICE}{budget}"),
        );
        let mut command = user.command();
        command
            .env("MINI_ORK_HOME", user.project.dir.join(".mini-ork"))
            .args(["--json", "--repo"])
            .arg(repository);
        (reason(&crate::support::Ran::of(&mut command).json()).to_owned(), calls_of(&user))
    };

    for (repository, calls, key) in [
        (&user.project.dir, 2, "per_repository_daily_usd"),
        (&user.project.dir, 2, "per_repository_daily_usd"),
        (&other.dir, 3, "daily_cap_usd"),
    ] {
        let (reason, made) = run(repository);
        assert!(reason.contains(key) && made == calls, "{made} calls: {reason}");
    }
    assert_eq!(query(&user, "SELECT DISTINCT repository FROM model_costs").await.len(), 2);
}

#[tokio::test]
async fn a_repository_can_lower_the_budget_but_not_raise_it() {
    for (operator, repository) in [("0.01", "900"), ("900", "0.01")] {
        let user = Terminal::new().await;
        user.project.commit(&[(
            ".github/mini-ork.yml",
            &format!("{}budget_usd: {repository}\n", stats::SETTINGS),
        )]);
        user.configure(&format!(
            "providers: {{dear: {{kind: anthropic, model: m, price: {{input: 1000, output: 1000}}}}}}\nbudget: {{per_run_usd: {operator}}}"
        ));
        stats::script(&user.model, stats::fix_with_test());

        let (code, report) = user.run();

        assert_eq!((code, user.model.requests().len()), (2, 1));
        assert!(report["reasons"][0].as_str().unwrap().contains("budget of $0.01"), "{report}");
    }
}
