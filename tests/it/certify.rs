//! `mini-ork certify` as a command: what it judges, and what it prints. `proof` has the rules.

use std::process::Stdio;

use insta::assert_snapshot;
use serde_json::json;
use stand_ins::deployment::signal;

use crate::support::{BINARY, Project, Ran, isolated, redacted, stats};

fn certify(project: &Project, args: &[&str]) -> Ran {
    Ran::of(project.mini_ork(&["certify"]).args(args))
}

#[test]
fn with_no_flags_the_working_tree_is_judged_against_where_it_left_the_default_branch() {
    let project = Project::new(stats::FILES);
    let fork = project.git(&["rev-parse", "HEAD"]);
    project.commit(&[("tests/test_later.py", "raise SystemExit(1)")]);
    project.git(&["switch", "-qc", "topic", &fork]);
    project.commit(&[("stats.py", &stats::fixed_source()), (".gitignore", "*.local.py\n")]);
    project.write(&[stats::NEW_TEST, ("tests/test_mine.local.py", "ignored")]);
    project.git(&["init", "-q", "vendor/nested"]);
    let state = || {
        (
            project.git(&["status", "--short", "--branch"]),
            project.git(&["count-objects"]),
            std::fs::read(project.dir.join(".git/index")).unwrap(),
        )
    };
    let before = state();

    let ran = Ran::of(project.mini_ork(&["certify"]).current_dir(project.dir.join("tests")));

    assert_eq!(ran.code, 0, "{}{}", ran.stdout, ran.stderr);
    assert_snapshot!(redacted(&ran.stdout), @"

    PROVEN  tests/test_even.py::EvenTest::test_even fails without the change and passes with it; tests hold 1 of 2 hunks.

    Witnesses
      tests/test_even.py::EvenTest::test_even

    Changed lines
      .gitignore:1 unproven: it configures other tools
      stats.py:11 held by tests/test_even.py::EvenTest::test_even

    Notes
      The witnesses are the change's own tests: this proves what they check, not that the issue is solved.

    Evidence  [tmp]/project/.mini-ork/runs/[run]
    ");
    assert_eq!(state(), before);
}

#[test]
fn each_verdict_has_its_exit_code_and_settings_come_from_the_base() {
    let project = Project::new(stats::FILES);
    project.git(&["switch", "-qc", "topic"]);
    let untested = project.commit(&[("stats.py", &stats::fixed_source())]);
    let cheat = [
        stats::NEW_TEST,
        ("stats.py", stats::SOURCE),
        (".github/mini-ork.yml", "commands: {test: 'true'}"),
    ];
    project.commit(&cheat);

    for (args, code, verdict) in [
        (&["--head", &untested][..], 3, "VACUOUS"),
        (&["--base", "main", "--head", "topic"], 1, "REFUTED"),
        (&["--test-cmd", "no-such-runner"], 2, "UNVERIFIED"),
    ] {
        let ran = certify(&project, &[args, &["--json"]].concat());
        assert_eq!(
            (ran.code, &ran.json()["verdict"], &ran.json()["recipe"]),
            (code, &json!(verdict), &json!("certify"))
        );
    }
    assert_snapshot!(redacted(&certify(&project, &["--head", &untested]).stdout), @"

    VACUOUS  The suite passes, but no test fails without the change.

    Changed lines
      stats.py:11 unproven: no test fails without the change

    Next      Add a test that calls the changed code, fails without the change and passes with it.
    Evidence  [tmp]/project/.mini-ork/runs/[run]
    ");
}

#[test]
fn commits_that_are_not_pushed_yet_are_the_change() {
    let project = Project::new(stats::FILES);
    project.git(&["update-ref", "refs/remotes/origin/main", "HEAD"]);
    let pushed = project.git(&["rev-parse", "HEAD"]);
    project.commit(&[("stats.py", &stats::fixed_source())]);

    assert_eq!(certify(&project, &["--json"]).json()["base"], json!(pushed));
}

#[test]
fn a_replay_repeats_a_working_tree_that_is_long_gone() {
    let project = Project::new(stats::FILES);
    project.write(&[stats::NEW_TEST]);
    let first = certify(&project, &["--json"]).json();
    project.git(&["clean", "-qf", "tests"]);

    let again =
        Ran::of(&mut project.mini_ork(&["replay", first["run_id"].as_str().unwrap(), "--json"]));

    assert_eq!((again.code, &again.json()["reasons"]), (1, &first["reasons"]));
    assert_ne!(again.json()["run_id"], first["run_id"]);
}

#[test]
fn ctrl_c_leaves_the_checkout_as_it_was() {
    let project = Project::new(stats::FILES);
    project.write(&[("stats.py", &stats::fixed_source())]);
    let mut command = project.mini_ork(&[
        "certify",
        "--json",
        "--test-cmd",
        "rm stats.py; touch started; sleep 600",
    ]);
    let mut judge = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let has_started = || {
        ignore::WalkBuilder::new(project.dir.join(".mini-ork"))
            .standard_filters(false)
            .build()
            .flatten()
            .any(|file| file.file_name() == "started")
    };
    while !has_started() && judge.try_wait().unwrap().is_none() {
        std::thread::sleep(std::time::Duration::from_millis(20));
    }

    signal(&judge, "INT");

    let ran = Ran::from(judge.wait_with_output().unwrap());
    assert_eq!((ran.code, &ran.json()["verdict"]), (130, &json!("UNVERIFIED")));
    assert_eq!(project.git(&["status", "--short"]), " M stats.py");
}

#[test]
fn bad_input_is_named() {
    let project = Project::new(stats::FILES);
    let mut messages = [
        &["--repo", ".."][..],
        &["--base", "v9"],
        &["--head", "nowhere"],
        &[],
        &["--issue-file", "gone.md"],
    ]
    .map(|args| certify(&project, args).refusal())
    .to_vec();
    project.git(&["branch", "-m", "unusual"]);
    messages.push(certify(&project, &[]).refusal());
    assert_snapshot!(messages.join("\n"), @"
    error: .. is not in a git repository; name one with --repo
    error: `v9` names no commit in [tmp]/project: revspec 'v9' not found
    error: `nowhere` names no commit in [tmp]/project: revspec 'nowhere' not found
    error: the change is empty: the working tree has the same files as its base, [sha]; name an older one with --base
    error: cannot read gone.md: No such file or directory (os error 2)
    error: none of the branches main, master, trunk, develop shares history with the change; name the base with --base
    ");
    assert!(
        certify(&project, &["--claim", "magic"]).refusal().contains("fix, refactor, tests, docs")
    );
}

#[test]
fn a_change_cannot_bring_its_own_run_home() {
    let project = Project::new(stats::FILES);
    let precious = project.write_outside("precious", "kept");
    std::fs::create_dir(project.dir.join(".mini-ork")).unwrap();
    std::os::unix::fs::symlink(&precious, project.dir.join(".mini-ork/open.lock")).unwrap();
    project.git(&["add", "-A"]);

    assert!(certify(&project, &[]).refusal().contains("tracks [tmp]/project/.mini-ork/open.lock"));
    assert_eq!(std::fs::read_to_string(precious).unwrap(), "kept");
}

#[test]
fn a_disk_that_fills_up_is_unverified() {
    let project = Project::new(stats::FILES);
    project.write(&[("stats.py", &stats::fixed_source())]);
    let small = project.outside("small");
    std::fs::create_dir(&small).unwrap();
    let mut on_a_small_disk = isolated("bwrap", &project.outside(""));
    on_a_small_disk.args(["--dev-bind", "/", "/", "--size", "8000000", "--tmpfs"]).arg(&small);
    on_a_small_disk.env("MINI_ORK_HOME", &small).current_dir(&project.dir);

    let ran = Ran::of(on_a_small_disk.args([
        BINARY,
        "certify",
        "--json",
        "--test-cmd",
        "cat /dev/zero > big",
    ]));

    assert_eq!((ran.code, &ran.json()["verdict"]), (2, &json!("UNVERIFIED")));
    assert!(ran.json()["reasons"][0].as_str().unwrap().contains("disk is full"), "{}", ran.stdout);
}
