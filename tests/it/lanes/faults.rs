//! A provider that fails ends in a retry, a fallback, or UNVERIFIED with the cause.

use std::time::{Duration, Instant};

use insta::assert_snapshot;
use serde_json::json;
use stand_ins::model::Reply;

use super::{gives_up, reason};
use crate::support::{Terminal, stats};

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
async fn a_review_that_cannot_be_read_is_never_a_pass() {
    let user = Terminal::new().await;
    user.model
        .script(stats::REVIEWER, ["APPROVED", "", r#"{"approved": "true"}"#].map(Reply::text));
    stats::script(&user.model, stats::fix_with_test());

    let (code, report) = user.run();

    assert_eq!((code, &report["status"], &report["rounds"]), (2, &json!("escalated"), &json!(1)));
    assert_snapshot!(report["reasons"][0], @r#""The reviewer could not finish: `claude-sonnet-5-6` failed: its answer was still not in the required form after 2 repairs: invalid type: string \"true\", expected a boolean.""#);
}

#[tokio::test]
async fn a_wrong_key_is_named_and_not_retried() {
    let user = Terminal::new().await;
    stats::script(&user.model, []);
    user.model.script(stats::IMPLEMENTER, [Reply::error(401)]);

    let (code, report) = user.run();

    assert_eq!((code, stats::requests_of(&user.model, stats::IMPLEMENTER).len()), (2, 1));
    assert_snapshot!(report["reasons"][0], @r#""The implementer could not finish: `claude-sonnet-5-6` failed: the API answered 401 Unauthorized; check ANTHROPIC_API_KEY.""#);
}

#[tokio::test]
async fn the_wait_that_a_provider_asks_for_is_kept() {
    let user = Terminal::new().await;
    user.model.script(stats::PLANNER, [Reply::error_with_retry_after(429, 3)]);
    stats::script(&user.model, [gives_up()]);

    let started = Instant::now();
    assert!(reason(&user.run().1).ends_with("gave up: enough"));
    assert!(started.elapsed() > Duration::from_secs(3));
}

#[tokio::test]
async fn each_way_of_failing_is_named_and_none_is_a_verdict_on_the_patch() {
    let user = Terminal::new().await;
    let failures = [
        ("busy", Reply::error(503)),
        ("patient", Reply::error_with_retry_after(429, 3600)),
        ("broke", Reply::ErrorOfType { status: 429, kind: "insufficient_quota".into() }),
        ("picky", Reply::error(400)),
        ("silent", Reply::stall()),
        ("garbled", Reply::malformed()),
        ("abrupt", Reply::BrokenOff(stats::approval().into())),
    ];
    let names = failures.each_ref().map(|(name, _)| *name);
    let provider = |name| {
        let retries = if matches!(name, "patient" | "broke" | "picky") { 3 } else { 0 };
        let timeout = if name == "silent" { "1s" } else { "1m" };
        format!(
            "  {name}: {{kind: anthropic, model: claude-haiku-4-5, retries: {retries}, timeout: {timeout}}}\n"
        )
    };
    user.configure(&format!(
        "lanes: {{default: busy, reviewer: {names:?}}}\nproviders:\n{}",
        names.map(provider).concat()
    ));
    user.model.script(stats::REVIEWER, failures.map(|(_, reply)| reply));
    stats::script(&user.model, stats::fix_with_test());

    let (code, report) = user.run();

    assert_eq!((code, &report["verdict"], &report["rounds"]), (2, &json!("UNVERIFIED"), &json!(1)));
    assert_snapshot!(reason(&report).replace("; then ", "\n"), @"
    The reviewer could not finish: `busy` failed: the API answered 503 Service Unavailable: scripted failure
    `patient` failed: the API answered 429 Too Many Requests: scripted failure; it asks for a wait of 3600 s
    `broke` failed: the API answered 429 Too Many Requests: the account has no credit left
    `picky` failed: the API answered 400 Bad Request: scripted failure
    `silent` failed: the API sent nothing for 1 s
    `garbled` failed: the API's answer was not in the API's form
    `abrupt` failed: the API's answer was not in the API's form.
    ");
}
