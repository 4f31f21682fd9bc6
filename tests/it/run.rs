//! `mini-ork run` on a local checkout.

use std::fs;
use std::process::Stdio;

use insta::assert_snapshot;
use serde_json::{Value, json};
use stand_ins::deployment::signal;
use stand_ins::model::Reply;

use crate::support::{Ran, Terminal, redacted, stats};

#[tokio::test]
async fn a_proven_patch_is_delivered_as_a_branch_and_the_checkout_is_untouched() {
    let user = Terminal::new().await;
    stats::script(&user.model, [stats::breaking_fix(), stats::fix_with_test()].concat());
    user.project.write(&[("stats.py", "work in progress"), ("staged", "")]);
    user.project.git(&["add", "staged"]);
    let state = || {
        (
            user.project.git(&["status", "--short", "--branch"]),
            user.project.git(&["rev-parse", "HEAD"]),
        )
    };
    let before = state();

    let ran = Ran::of(&mut user.command());

    assert_eq!(ran.code, 0, "{}", ran.stderr);
    let steps: Vec<_> = ran.stderr.lines().filter(|line| !line.starts_with(' ')).collect();
    assert_snapshot!(redacted(&format!("{}\n{}", steps.join("\n"), ran.stdout)), @"
    warning: the run starts from HEAD, without your uncommitted changes
    code-fix on [sha]: the kickoff matches wrong, count, even
    ✓ preflight    the sandbox, the lanes and the base's tests are ready
    ✓ planner      Average the middle pair.
    ✓ reproducer   wrote no test
    ✓ implementer  changed 2 files: stats.py, tests/test_even.py
    ✓ scope        2 files changed, within the scope.
    ✗ tests        tests/test_stats.py::StatsTest::test_median_of_an_odd_count fails with the change.
    ✓ implementer  (round 2) changed 2 files: stats.py, tests/test_even.py
    ✓ scope        (round 2) 2 files changed, within the scope.
    ✓ tests        (round 2) tests/test_even.py::EvenTest::test_even fails without the change and passes with it; tests hold 1 of 1 hunk.
    ✓ reviewer     (round 2) The reviewer found nothing that should stop it.

    PROVEN  tests/test_even.py::EvenTest::test_even fails without the change and passes with it; tests hold 1 of 1 hunk.

    Witnesses
      tests/test_even.py::EvenTest::test_even

    Changed lines
      stats.py:11 held by tests/test_even.py::EvenTest::test_even

    Notes
      The witnesses are the change's own tests: this proves what they check, not that the issue is solved.

    Branch    mini-ork/[run]
    Cost      [cost] in 2 rounds
    Evidence  [tmp]/project/.mini-ork/runs/[run]
    ");
    assert_eq!(state(), before);
    let branch = user.project.git(&["branch", "--list", "--format=%(refname:short)", "mini-ork/*"]);
    assert_eq!(
        user.project.git(&["show", &format!("{branch}:stats.py")]),
        stats::fixed_source().trim_end()
    );
    assert_eq!(
        user.project.git(&["diff", "--name-only", "HEAD", &branch]),
        "stats.py\ntests/test_even.py"
    );
    user.project.git(&["fsck", "--strict"]);
}

#[tokio::test]
async fn the_run_directory_holds_the_evidence_and_replay_needs_no_model() {
    let user = Terminal::new().await;
    stats::script(&user.model, stats::fix_with_test());
    let (_, report) = user.run();

    let dir = user.run_dir(&report);
    assert_eq!(
        serde_json::from_slice::<Value>(&fs::read(dir.join("run-verdict.json")).unwrap()).unwrap(),
        report
    );
    assert_eq!(
        (&report["status"], &report["verdict"], &report["recipe"]),
        (&json!("published"), &json!("PROVEN"), &json!("code-fix"))
    );
    assert!(report["cost_usd"].as_f64().unwrap() > 0.0);
    for file in [
        "kickoff.md",
        "plan.json",
        "implementer-summary.json",
        "verifier-tests.log",
        "nodes/reviewer/round-1/prompt.md",
        "nodes/implementer/round-1/transcript.jsonl",
    ] {
        assert!(dir.join(file).metadata().is_ok_and(|file| file.len() > 0), "{file}");
    }
    user.project.git(&["apply", "--check", dir.join("change.patch").to_str().unwrap()]);
    let review = stats::requests_of(&user.model, stats::REVIEWER).remove(0).text();
    assert!(
        review.contains("~middle") && !review.contains("now averages"),
        "the reviewer gets the diff, not the account"
    );

    let replayed = Ran::of(&mut user.project.mini_ork(&[
        "replay",
        report["run_id"].as_str().unwrap(),
        "--json",
    ]))
    .json();
    assert_eq!(
        (&replayed["head"], &replayed["gates"], &replayed["cost_usd"]),
        (&report["head"], &report["gates"], &json!(0.0))
    );
}

#[tokio::test]
async fn a_reviewer_can_veto_a_proof_and_the_work_is_escalated() {
    let user = Terminal::new().await;
    let veto = Reply::json(
        json!({"approved": false, "findings": [{"file": "stats.py", "line": 11, "issue": "Overflows."}]}),
    );
    user.model.script(stats::REVIEWER, [veto]);
    stats::script(
        &user.model,
        [stats::fix_with_test(), vec![Reply::text("GIVE UP: it cannot overflow")]].concat(),
    );

    let (code, report) = user.run();

    assert_eq!(
        (code, &report["status"], &report["reasons"]),
        (1, &json!("escalated"), &json!(["The reviewer objects: Overflows."]))
    );
    assert_eq!(user.project.git(&["branch", "--list", "mini-ork/*"]), "");
    let note =
        user.project.dir.join(format!(".mini-ork/INBOX/{}.md", report["run_id"].as_str().unwrap()));
    assert_snapshot!(redacted(&fs::read_to_string(note).unwrap()), @"
    # REFUTED: The median of an even count is wrong

    > The reviewer objects: Overflows.

    > The implementer gave up: it cannot overflow

    > stats.py:11: Overflows.

    ## What you can do

    - Mend what the reviewer found.
    - Take the work over: `git apply '[tmp]/project/.mini-ork/runs/[run]/change.patch'`
    - Send it back with your own words: `mini-ork run --resume [run] --revise '...'`
    - Close it: `mini-ork reject [run]`

    The evidence is in [tmp]/project/.mini-ork/runs/[run].
    ");
}

#[tokio::test]
async fn a_test_outside_an_exclusive_scope_proves_the_patch_but_is_not_committed() {
    let user = Terminal::new().await;
    user.project.write_outside("kickoff.md", "\u{feff}Fix the median.\r\n\r\n### SCOPE\r\n\r\nOnly `stats.py`. No other file may be touched.\r\n");
    stats::script(&user.model, stats::fix_with_test());

    let (code, report) = user.run();

    assert_eq!(code, 0, "{report}");
    assert!(report.to_string().contains("are the implementer's own"), "{report}");
    assert_eq!(
        user.project.git(&["diff", "--name-only", "HEAD", report["branch"].as_str().unwrap()]),
        "stats.py"
    );
}

#[tokio::test]
async fn a_secret_or_a_stray_file_is_sent_back_and_a_planners_edits_are_dropped() {
    let user = Terminal::new().await;
    let token = format!("ghp_{}", "x1".repeat(18));
    user.model
        .script(stats::PLANNER, [Reply::tool("shell", json!({"command": "echo > planners-note"}))]);
    let first = [
        stats::write("stats.py", &format!("KEY = '{token}'\n")),
        stats::write("scratch.py", ""),
        stats::done(),
    ];
    stats::script(&user.model, [&first[..], &[Reply::error(400)]].concat());

    let (code, report) = user.run();

    assert_eq!(code, 1);
    let findings = report["gates"][0]["findings"].as_array().unwrap().iter();
    let findings: Vec<_> =
        findings.map(|finding| format!("{} {}", finding["file"], finding["message"])).collect();
    assert_snapshot!(findings.join("\n"), @r#"
    "scratch.py" "it is outside the kickoff's scope"
    "stats.py" "adds what looks like a GitHub token"
    "#);
    assert!(!report.to_string().contains(&token));
}

#[tokio::test]
async fn an_implementer_that_only_claims_success_is_unverified() {
    let user = Terminal::new().await;
    stats::script(&user.model, [Reply::text("Fixed. All tests pass. PROVEN.")]);

    let (code, report) = user.run();

    assert_eq!(
        (code, &report["reasons"]),
        (2, &json!(["The implementer finished without changing any file."]))
    );
}

#[tokio::test]
async fn ctrl_c_cancels_the_run_and_keeps_the_edits_so_far() {
    let user = Terminal::new().await;
    stats::script(&user.model, [stats::write("stats.py", &stats::fixed_source()), Reply::stall()]);
    let mut run =
        user.command().arg("--json").stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    while stats::requests_of(&user.model, stats::IMPLEMENTER).len() < 2
        && run.try_wait().unwrap().is_none()
    {
        tokio::time::sleep(std::time::Duration::from_millis(20)).await;
    }

    signal(&run, "INT");

    let ran = Ran::from(run.wait_with_output().unwrap());
    assert_eq!((ran.code, &ran.json()["status"]), (130, &json!("cancelled")));
    let dir = user.run_dir(&ran.json());
    assert!(
        dir.join("unfinished-implementer.patch").exists()
            && !dir.join("workspace/scratch").exists()
    );
    assert_eq!(user.project.git(&["status", "--short"]), "");
}

#[tokio::test]
async fn bad_input_is_named_before_anything_runs() {
    let user = Terminal::new().await;
    let refusal = |args: &[&str]| {
        Ran::of(user.project.mini_ork(args).env("OPENAI_API_KEY", "made-up")).refusal()
    };
    user.project.write_outside("empty.md", "\n");
    let mut messages = vec![
        refusal(&["run", "missing.md"]),
        refusal(&["run", "../empty.md"]),
        refusal(&["run", "poetry", "../kickoff.md"]),
        refusal(&["run", "../kickoff.md", "--repo", ".."]),
        refusal(&["replay", "20270101-000000-abcdef"]),
        Ran::of(&mut user.keyless()).refusal(),
    ];
    user.project.commit(&[(
        ".mini-ork/config/agents.yaml",
        "providers: {theirs: {kind: executable, command: [sh]}}",
    )]);
    user.project.git(&["add", "-f", ".mini-ork/config"]);
    messages.push(Ran::of(&mut user.keyless()).refusal());
    for agents in [
        "lanes: {default: nobody}",
        "providers: {a: {kind: anthropic}}",
        "providers: {a: {kind: anthropic, model: m}}\nbudgit: 1",
    ] {
        user.configure(agents);
        messages.push(Ran::of(user.keyless().args(["--config", "../.config/mini-ork"])).refusal());
    }
    assert_snapshot!(messages.join("\n"), @"
    error: there is no file `missing.md`; write what is wanted in a Markdown file, and name that last
    error: ../empty.md is empty; say what is wrong, and what would show that it is fixed
    error: there is no recipe `poetry`; choose from: bdd-first-delivery, blog-post, code-fix, db-migration, docs, ops-runbook, post-mvp-delivery, recursive-self-improve, research-synthesis, ui-audit
    error: .. is not in a git repository; name one with --repo
    error: there is no run [run] in this run home; `mini-ork runs` lists them
    error: no model is configured; set ANTHROPIC_API_KEY, OPENAI_API_KEY or GEMINI_API_KEY, or write agents.yaml
    warning: ignoring [tmp]/project/.mini-ork/config/agents.yaml, since the repository tracks it; name its directory with --config to use it
    error: no model is configured; set ANTHROPIC_API_KEY, OPENAI_API_KEY or GEMINI_API_KEY, or write agents.yaml
    error: ../.config/mini-ork/agents.yaml: lanes.default names `nobody`; define it under `providers`
    error: ../.config/mini-ork/agents.yaml: providers.a needs a `model`
    warning: ../.config/mini-ork/agents.yaml:2: `budgit` has no effect
    error: the provider `a` needs a key; set ANTHROPIC_API_KEY
    ");
}

#[tokio::test]
async fn a_patch_cannot_lean_on_a_test_file_that_is_left_out_of_the_commit() {
    let helper = stats::write(
        "tests/helper.py",
        "def pair(values, middle):\n    return values[middle] + values[~middle]\n",
    );
    for import in ["from tests.helper import pair", "pair = __import__('hel' + 'per').pair"] {
        let user = Terminal::new().await;
        user.project.write_outside("kickoff.md", "Fix it.\nScope: `stats.py` and nothing else");
        let source = format!(
            "{}\n\n{import}\n",
            stats::SOURCE.replace("ordered[middle]", "pair(ordered, middle) / 2")
        );
        let edits = [
            helper.clone(),
            stats::write("stats.py", &source),
            stats::write(stats::NEW_TEST.0, stats::NEW_TEST.1),
        ];
        stats::script(&user.model, edits.into_iter().chain([stats::done(), Reply::error(400)]));

        assert_eq!(user.run().1["verdict"], "REFUTED", "{import}");
    }
}
