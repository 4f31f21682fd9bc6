//! What a script has to do to prove a change.

use insta::assert_snapshot;

use super::simple;
use crate::support::Workshop;

#[test]
fn a_script_proves_only_what_would_not_pass_without_the_change() {
    let scripts = [
        "grep -q done state.txt",
        "\u{feff}#!/bin/sh\r\ngrep -q done state.txt\r\n",
        "exit 0",
        "exit 3",
        "no-such-program",
        r#"grep -q done state.txt; echo '{"pass": false, "summary": "Two are left."}'; echo noise >&2"#,
        r#"echo '{"pass": true, "status": "unverified"}'; exit 1"#,
        r#"grep -q done state.txt && echo '{"verdict": "vacuous"}'"#,
        "grep -q done state.txt || no-such-program",
        "echo >>$OUTSIDE/count; [ $(wc -l <$OUTSIDE/count) != 2 ]",
        "[ -e ~/seen -o -e seen ] && exit 1; touch ~/seen seen",
        "#!/usr/bin/env no-such-interpreter",
    ];
    let verdicts = scripts.map(|script| {
        let shop = Workshop::new(&simple(""));
        shop.file("done.sh", script);
        let report = shop.run().1;
        format!(
            "{} {}",
            report["verdict"].as_str().unwrap(),
            report["reasons"][0].as_str().unwrap()
        )
    });
    assert_snapshot!(verdicts.join("\n"), @"
    PROVEN `done.sh` fails without the change and passes with it.
    PROVEN `done.sh` fails without the change and passes with it.
    VACUOUS No verifier passes with the change and fails without it.
    REFUTED `done.sh` exited with 3.
    UNVERIFIED `done.sh` could not run: it exited with 127.
    REFUTED `done.sh` reports a failure: Two are left.
    REFUTED `done.sh` exited with 1.
    VACUOUS `done.sh` says that it had nothing to check.
    VACUOUS `done.sh` passes with the change, but on the base it could not run: it exited with 127, which proves nothing.
    UNVERIFIED `done.sh` gives different results on the same tree.
    VACUOUS No verifier passes with the change and fails without it.
    UNVERIFIED The run cannot start: done.sh needs `no-such-interpreter`, which is not installed.
    ");
}

#[test]
fn a_script_that_hangs_is_unmeasured() {
    let shop = Workshop::new(&simple("").replace("done.sh", "done.sh, timeout_minutes: 0.002"));
    shop.file("done.sh", "sleep 60");
    assert_eq!(
        shop.run().1["reasons"][0],
        "`done.sh` could not run: it was stopped at the time limit."
    );
}

#[test]
fn in_the_sandbox_a_script_has_its_recipe_and_kickoff_and_what_it_writes_is_discarded() {
    let shop = Workshop::new(&simple("").replace("done.sh", "check.py, env: {WORD: done}"));
    shop.safety("");
    shop.file("helper.py", "import os\nWORD = os.environ['WORD']\n");
    shop.file(
        "check.py",
        r#"import json, os
from helper import WORD
assert "Finish it" in open(os.environ["MINI_ORK_KICKOFF_PATH"]).read()
assert not os.path.exists("$OUTSIDE/home") and not os.access(os.environ["MINI_ORK_RECIPE_DIR"], os.W_OK)
found = open("state.txt").read().strip()
open("state.txt", "w").write("spoilt")
print(json.dumps({"pass": found == WORD, "findings": [{"file": "state.txt", "line": 1, "issue": f"It is {found}."}]}))
"#,
    );
    let (code, report) = shop.run();
    assert_eq!(code, 0, "{report}");
    assert!(shop.read("change.patch").ends_with("+done\n"));

    shop.agent("worker:*) echo shut >state.txt ;;");
    let finding = shop.run().1["gates"][1]["findings"][0].to_string();
    assert_eq!(
        finding,
        r#"{"level":"failure","file":"state.txt","line":1,"message":"It is shut."}"#
    );
}

#[test]
fn the_recipe_that_is_committed_judges_and_not_the_one_in_the_patch_or_on_disk() {
    let shop = Workshop::new(&simple(""));
    let (workflow, script) =
        (".mini-ork/recipes/own/workflow.yaml", ".mini-ork/recipes/own/done.sh");
    shop.project.commit(&[
        (workflow, &simple("")),
        (script, "exit 1"),
        (".github/mini-ork.yml", "protected: []"),
    ]);
    shop.project.write(&[(script, "grep -q done state.txt")]);
    shop.agent(&format!(
        "worker:*) echo done >state.txt; echo 'grep -q done state.txt' >{script} ;;"
    ));

    let ran = shop.cli(&["run", "own", "../kickoff.md"]);

    assert_eq!(ran.code, 1, "{}", ran.stderr);
    assert!(ran.stderr.contains("follows .mini-ork/recipes/own as it is committed"));
    assert_eq!(shop.cli(&["run", ".mini-ork/recipes/own", "../kickoff.md"]).code, 0);
}
