//! The pages in a real browser.

use insta::assert_snapshot;
use serde_json::json;
use stand_ins::model::Reply;

use super::chromium::Chromium;
use super::{OPERATOR_TOKEN, Site, second_attempt};
use crate::support::{Conversation, Ran, stats};

const HOST: &str = "http://ork.test";

async fn start(talk: Conversation) -> (Site, Chromium) {
    let site = Site::at(HOST, talk).await;
    site.talk.deployment.github.browse_as(Some("reporter"));
    let browser = Chromium::start(&site.origin);
    (site, browser)
}

#[tokio::test]
#[ignore = "needs the tools that `make test-all` installs"]
async fn a_reader_follows_a_check_run_signs_in_reads_the_evidence_and_filters_the_list() {
    let (site, mut browser) = start(Conversation::prepare(stats::FILES).await).await;
    site.run(second_attempt()).await;
    let verdict = site.talk.repo.check_runs(&site.talk.pull().head_sha).pop().unwrap();

    browser.open(&verdict.details_url.unwrap());
    browser.audit("sign-in");
    browser.click("#github");
    assert_eq!(browser.texts("h1, #verdict h2"), [stats::TITLE, "PROVEN"]);
    assert_snapshot!(browser.texts(".mark").join("\n"), @"
    Unproven: no witness fails without it lines 9–10
    Held by tests/test_even.py::EvenTest::test_even line 13
    ");
    browser.audit("run");

    for (age, row) in [
        "code-fix escalated REFUTED 1.2",
        "docs published PROVEN 0.1",
        "certify published VACUOUS 0",
        "code-fix failed UNVERIFIED 0.4",
    ]
    .iter()
    .enumerate()
    {
        site.plant(&format!("run-{age}"), &site.talk.repo, &format!("{row} {age}")).await;
    }
    browser.click(".brand");
    assert_eq!(browser.texts("#verdicts .figure"), ["5 runs, 40% proven"]);
    browser.audit("list");
    // The filter is sent just as the session lapses, and still arrives.
    site.talk.query("DELETE FROM sessions RETURNING id").await;
    browser.eval("document.querySelector('[name=verdict]').value = 'REFUTED'");
    browser.click(".filters button");
    browser.wait_until("document.querySelector('.runs')");
    assert_eq!(browser.texts(".runs .title"), ["Title of run-0"]);
    browser.click(".bar button");
    assert_eq!(browser.texts("h1"), ["Sign in"]);
}

#[tokio::test]
#[ignore = "needs the tools that `make test-all` installs"]
async fn a_page_follows_its_run_without_closing_what_the_reader_has_opened() {
    let (site, mut browser) = start(Conversation::prepare(stats::FILES).await).await;
    let (talk, model) = (&site.talk, &site.talk.deployment.model);
    stats::script(model, [Reply::stall()]);
    talk.repo.label(talk.issue, "writer", "mini-ork").await;
    talk.deployment
        .until("the implementer works", || stats::requests_of(model, stats::IMPLEMENTER).pop())
        .await;

    browser.open(&format!("{HOST}/runs/{}", site.latest_run().await));
    browser.eval(&format!("document.querySelector('[name=token]').value = '{OPERATOR_TOKEN}'"));
    browser.click("main button");
    browser.wait_until("document.querySelector('#node-implementer .running')");
    let nodes = "#node-planner, #node-implementer, #node-tests";
    assert_eq!(browser.texts(nodes), ["planner done", "implementer running", "tests pending"]);
    browser.eval("window.isSamePage = document.querySelector('#prompt-planner-1').open = true");

    talk.say("/mini-ork cancel").await;
    browser.wait_until("document.querySelector('.facts .cancelled')");

    assert_eq!(browser.texts(nodes), ["planner done", "implementer stopped", "tests not run"]);
    assert_eq!(
        browser.eval("[isSamePage, document.querySelector('#prompt-planner-1').open, trouble]"),
        json!([true, true, []])
    );
    browser.audit("cancelled");
}

#[tokio::test]
#[ignore = "needs the tools that `make test-all` installs"]
async fn what_users_models_and_tests_write_stays_text_on_every_page_and_in_the_file() {
    let hostile = |source: &str| {
        format!("'\"></title></pre><img class=injected src=x onerror=f()>{{{{1}}}}{source}")
    };
    let mut talk = Conversation::prepare(stats::FILES).await;
    let title = hostile("title");
    let body = format!(
        "Fix the bug: `median([1, 2, 3, 4])` should be 2.5.\n\n```\n{}\n```",
        hostile("kickoff")
    );
    talk.issue = talk.repo.open_issue("reporter", &title, &body).await;
    let (site, mut browser) = start(talk).await;
    let model = &site.talk.deployment.model;
    let source =
        format!("{}# {}\n# \u{202e}{}\n", stats::fixed_source(), hostile("diff"), "W".repeat(300));
    // In two parts, so that it is in the log only if the test has printed it.
    let printed = hostile("log").replace('\'', "\\'").replace("log", "lo' 'g");
    let test = format!("{}        print('{printed}')\n", stats::NEW_TEST.1);
    let path = "\"><img class=injected src=x>.txt";
    let edits = [("stats.py", source.as_str()), (stats::NEW_TEST.0, &test), (path, "x\n")];
    let finding = json!({"file": path, "line": 1, "severity": "high", "issue": hostile("finding")});
    model.script(stats::PLANNER, [stats::plan()]);
    model.script(stats::IMPLEMENTER, edits.map(|(path, text)| stats::write(path, text)));
    model.script(stats::IMPLEMENTER, vec![Reply::text(hostile("answer")); 3]);
    model.always(stats::REVIEWER, Reply::json(json!({"approved": false, "findings": [finding]})));
    site.talk.repo.label(site.talk.issue, "writer", "mini-ork:code-fix").await;
    site.talk.settle().await;
    site.talk.say("/mini-ork reject a\" onclick=\"x").await;
    let (id, file) = (site.latest_run().await, site.talk.deployment.home().join("page.html"));
    std::fs::write(
        &file,
        Ran::of(&mut site.talk.deployment.command(&["show", &id, "--html"])).stdout,
    )
    .unwrap();
    browser.open(&format!("{HOST}/sign-in/github"));

    let places = [
        ("h1", "title"),
        ("title", "title"),
        ("#kickoff", "kickoff"),
        ("#change", "diff"),
        ("#log-tests", "log"),
        (".finding", "finding"),
        ("#prompts", "answer"),
    ];
    let filter: String =
        url::form_urlencoded::byte_serialize(hostile("query").as_bytes()).collect();
    let pages: [(String, &[(&str, &str)]); 6] = [
        (format!("{HOST}/runs?recipe={filter}&repository={filter}"), &[(".filters", "query")]),
        (format!("{HOST}/runs?verdict={filter}"), &[("main", "query")]),
        (format!("{HOST}/runs"), &[(".title", "title")]),
        (format!("{HOST}/runs/{id}/files/verifier-tests.log"), &[("body", "log")]),
        (format!("{HOST}/runs/{id}"), &places),
        (format!("file://{}", file.display()), &places),
    ];
    for (url, places) in pages {
        browser.open(&url);
        for (selector, source) in places {
            let shown = browser.eval(&format!(
                "[...document.querySelectorAll({selector:?})].map(it => it.textContent).join()"
            ));
            assert!(
                shown.as_str().unwrap().contains(&hostile(source)),
                "{url}, {selector}: {shown}"
            );
        }
        assert_eq!(
            browser.eval("document.querySelectorAll('.injected, [onclick]').length"),
            0,
            "{url}"
        );
        // Were anything to slip through, the policy would stop it.
        browser.eval("document.head.append(Object.assign(document.createElement('script'), {text: 'window.hasRun = true'}))");
        assert!(browser.eval("window.hasRun").is_null(), "{url}");
    }
    browser.open(&format!("file://{}", file.display()));
    assert!(browser.texts("#change").concat().contains("# ⟨U+202E⟩WWW"));
    browser
        .eval("for (const it of document.querySelectorAll('#log-tests, #kickoff')) it.open = true");
    browser.audit("hostile");
}
