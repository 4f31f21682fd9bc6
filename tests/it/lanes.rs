//! The providers, through whole runs: their tools, their failures and their budget.

use insta::assert_snapshot;
use serde_json::json;
use stand_ins::model::Reply;

use crate::support::{Ran, Terminal, stats};

fn gives_up() -> Reply {
    Reply::text("GIVE UP: enough")
}

#[tokio::test]
async fn an_openai_key_alone_is_enough() {
    let user = Terminal::new().await;
    stats::script(&user.model, stats::fix_with_test());

    let ran = Ran::of(
        user.keyless()
            .env("OPENAI_API_KEY", user.model.api_key())
            .env("OPENAI_BASE_URL", user.model.base_url()),
    );

    assert_eq!((ran.code, user.model.violations()), (0, Vec::new()), "{}", ran.stderr);
    assert!(user.model.requests().iter().all(|request| request.model == "gpt-5"));
}

#[tokio::test]
async fn the_tools_explain_their_failures_and_reach_nothing_outside() {
    let user = Terminal::new().await;
    let secret = user.project.write_outside("secret", "made-up-secret");
    user.project.write(&[(".env", "made-up-stash")]);
    user.project.git(&["stash", "-qu"]);
    let calls = [
        ("read", json!({"path": "stats.py", "first_line": 10})),
        ("search", json!({"pattern": "def me(an|dian)\\("})),
        ("edit", json!({"path": "stats.py", "old": "values", "new": "x"})),
        ("edit", json!({"path": "stats.py"})),
        ("shell", json!({"command": "git log --format=%s; env | grep -c API_KEY; ls -A"})),
        (
            "shell",
            json!({"command": "git cat-file --batch-all-objects --batch | grep -ac made-up"}),
        ),
        ("read", json!({"path": secret})),
        ("read", json!({"path": ".mini-ork/state.db"})),
        ("edit", json!({"path": secret, "new": "overwritten"})),
    ];
    stats::script(
        &user.model,
        calls.map(|(name, arguments)| Reply::tool(name, arguments)).into_iter().chain([gives_up()]),
    );

    user.run();

    let conversation = stats::requests_of(&user.model, stats::IMPLEMENTER).pop().unwrap();
    assert_snapshot!(crate::support::redacted(&conversation.tool_results().join("\n---\n")), @"
    10	    middle = len(ordered) // 2
    11	    return ordered[middle]
    ---
    ./stats.py:4:def mean(values: list[float]) -> float:
    ./stats.py:8:def median(values: list[float]) -> float:
    ---
    Error: `old` stands in 5 places; add neighbouring lines to single one out
    ---
    Error: missing field `new`
    ---
    Update
    0
    .git
    .github
    stats.py
    tests

    [The command exited with 0.]
    ---
    0

    [The command exited with 1.]
    ---
    Error: head: cannot open '[tmp]/secret' for reading: No such file or directory

    ---
    Error: head: cannot open '.mini-ork/state.db' for reading: No such file or directory

    ---
    Wrote [tmp]/secret.
    ");
    assert_eq!(std::fs::read_to_string(secret).unwrap(), "made-up-secret");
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
async fn passing_faults_are_retried_and_a_failed_provider_falls_back() {
    let user = Terminal::new().await;
    user.configure(
        "lanes: {default: [crashes, api]}\nproviders:\n  crashes: {kind: executable, command: [sh, -c, 'touch junk; false']}\n  \
         api: {kind: anthropic, model: claude-haiku-4-5, base_url: $URL}",
    );
    user.model.script(
        stats::PLANNER,
        [
            Reply::error_with_retry_after(429, 0),
            Reply::error_with_retry_after(529, 0),
            Reply::text("No JSON."),
        ],
    );
    stats::script(&user.model, [Reply::malformed(), stats::done()]);

    assert_eq!(
        user.run().1["reasons"],
        json!(["The implementer finished without changing any file."])
    );
}

#[tokio::test]
async fn a_message_that_was_cut_off_is_neither_acted_on_nor_taken_for_the_answer() {
    let user = Terminal::new().await;
    let half = [stats::write("stats.py", "def me"), Reply::text("Let me now")]
        .map(|reply| Reply::CutOff(reply.into()));
    stats::script(&user.model, half.into_iter().chain([stats::done()]));

    assert_eq!(
        user.run().1["reasons"],
        json!(["The implementer finished without changing any file."])
    );
    assert_eq!(stats::requests_of(&user.model, stats::IMPLEMENTER).len(), 3);
}

#[tokio::test]
async fn a_review_that_cannot_be_read_is_never_a_pass() {
    let user = Terminal::new().await;
    user.model
        .script(stats::REVIEWER, ["APPROVED", "", r#"{"approved": "true"}"#].map(Reply::text));
    stats::script(&user.model, stats::fix_with_test());

    let (code, report) = user.run();

    assert_eq!((code, &report["status"], &report["rounds"]), (2, &json!("escalated"), &json!(1)));
    assert_snapshot!(report["reasons"][0], @r#""The reviewer could not finish: `claude-sonnet-4-5` failed: its answer was still not in the required form after 2 repairs: invalid type: string \"true\", expected a boolean.""#);
}

#[tokio::test]
async fn a_wrong_key_is_named_and_not_retried() {
    let user = Terminal::new().await;
    stats::script(&user.model, []);
    user.model.script(stats::IMPLEMENTER, [Reply::error(401)]);

    let (code, report) = user.run();

    assert_eq!((code, user.model.requests().len()), (2, 2));
    assert_snapshot!(report["reasons"][0], @r#""The implementer could not finish: `claude-sonnet-4-5` failed: the API answered 401 Unauthorized; check ANTHROPIC_API_KEY.""#);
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
