//! The reproduction and its hidden variations, in `code-fix`.

use serde_json::{Value, json};
use stand_ins::deployment::REPRODUCER;
use stand_ins::model::Reply;

use super::reason;
use crate::support::{Ran, Terminal, stats};

const VARIER: &str = "You write hidden variations";
const LOOK_AROUND: &str = "grep -rhs 'ordered.~\\|40, 1[0]' . ~; git stash list";

fn test_of(values: &str, median: &str) -> String {
    stats::NEW_TEST.1.replace("[1, 2, 3, 4]), 2.5", &format!("{values}), {median}"))
}

fn shell(command: &str) -> Reply {
    Reply::tool("shell", json!({"command": command}))
}

fn witnesses(report: &Value) -> String {
    let gates = report["gates"].as_array().expect("gates");
    gates.iter().find(|gate| gate["name"] == "tests").expect("a gate")["evidence"]["witnesses"]
        .to_string()
}

#[tokio::test]
async fn a_patch_that_fits_only_the_example_is_sent_back_and_never_shown_why() {
    let user = Terminal::new().await;
    let reproduction = stats::write("tests/test_issue.py", &test_of("[4, 3, 2, 1]", "2.5"));
    user.model
        .script(REPRODUCER, [reproduction, stats::write("stats.py", "not kept"), stats::done()]);
    let variation = stats::write("tests/test_hidden.py", &test_of("[40, 10]", "25"));
    user.model.script(
        VARIER,
        [shell(LOOK_AROUND), variation, shell("cp tests/test_hidden.py ~"), stats::done()],
    );
    let narrow = stats::SOURCE
        .replace("ordered[middle]", "ordered[middle] - (ordered[~middle] < ordered[middle]) / 2");
    let first = [stats::write("stats.py", &narrow), shell("cp stats.py ~"), stats::done()];
    let second = [
        shell(&LOOK_AROUND.replace("ordered.~\\|", "")),
        stats::write("stats.py", &stats::fixed_source()),
        stats::done(),
    ];
    stats::script(&user.model, first.into_iter().chain(second));

    let (code, report) = user.run();

    assert_eq!((code, &report["rounds"]), (0, &json!(2)), "{report}");
    assert!(
        witnesses(&report).contains("(the reproduction)")
            && witnesses(&report).contains("hidden variation")
    );
    let branch = report["branch"].as_str().unwrap();
    assert_eq!(user.project.git(&["diff", "--name-only", "HEAD", branch]), "stats.py");
    let last = |role| stats::requests_of(&user.model, role).pop().unwrap().raw.body.to_string();
    assert!(!last(REPRODUCER).contains("Average the middle pair"), "it has the kickoff alone");
    assert!(last(VARIER).contains("[4, 3, 2, 1]") && !last(VARIER).contains("~middle"));
    let mending = last(stats::IMPLEMENTER);
    assert!(mending.contains("[4, 3, 2, 1]") && mending.contains("hidden variation"));
    assert!(!mending.contains("[40, 10]") && !mending.contains("test_hidden"));
}

#[tokio::test]
async fn a_wrong_reproduction_cannot_be_edited_away_and_never_refutes() {
    let user = Terminal::new().await;
    user.model.script(
        REPRODUCER,
        [stats::write(stats::NEW_TEST.0, &test_of("[1, 2, 3, 4]", "2")), stats::done()],
    );
    user.model.script(VARIER, [Reply::error(401)]);
    stats::script(
        &user.model,
        stats::fix_with_test().into_iter().chain([stats::done(), stats::done()]),
    );

    let (code, report) = user.run();

    assert_eq!((code, &report["rounds"]), (2, &json!(3)), "{report}");
    assert!(reason(&report).contains("reproduction"), "{report}");
}

#[tokio::test]
async fn a_script_that_knows_only_three_types_of_node_is_judged_as_ever() {
    for (otherwise, lanes) in [
        (":", "{}"),
        ("exit 9", "{}"),
        ("head -c 99 /dev/urandom | tee junk tests/test_junk.py", "{}"),
        ("exit 9", "{planner: mine, worker: mine, reviewer: mine}"),
    ] {
        let user = Terminal::new().await;
        user.project.write_outside("answers/stats.py", &stats::fixed_source());
        user.project.write_outside("answers/test_even.py", stats::NEW_TEST.1);
        let Reply::Json(plan) = stats::plan() else { unreachable!() };
        let agent = format!(
            r#"case $MINI_ORK_NODE_TYPE in
            planner) echo '{plan}' ;;
            implementer) mkdir ~/only-once && cp "$0/stats.py" . && cp "$0/test_even.py" tests ;;
            reviewer) echo '{{"approved": true}}' ;;
            *) {otherwise} ;;
            esac"#
        );
        let mine = json!({"kind": "executable", "command": ["sh", "-c", agent, user.project.outside("answers")]});
        let spare =
            if lanes == "{}" { "" } else { ", spare: {kind: executable, command: ['false']}" };
        user.configure(&format!("lanes: {lanes}\nproviders: {{mine: {mine}{spare}}}"));

        let (code, report) = user.run();

        assert_eq!((code, &report["rounds"]), (0, &json!(1)), "{otherwise}: {report}");
        assert!(!witnesses(&report).contains("reproduction"));
    }
}

#[tokio::test]
async fn a_replay_runs_the_variations_and_losing_one_that_fails_proves_nothing() {
    let user = Terminal::new().await;
    user.model.script(
        REPRODUCER,
        [stats::write("tests/test_issue.py", stats::NEW_TEST.1), stats::done()],
    );
    let wrong = stats::write("tests/test_hidden.py", &test_of("[40, 10]", "0"));
    user.model.script(VARIER, [wrong, stats::done()]);
    stats::script(&user.model, stats::fix_without_test());
    let (_, report) = user.run();
    let replay = || {
        let ran = Ran::of(&mut user.project.mini_ork(&[
            "replay",
            "--json",
            report["run_id"].as_str().unwrap(),
        ]));
        (ran.code, reason(&ran.json()).to_owned())
    };

    assert_eq!(replay(), (2, reason(&report).to_owned()));
    std::fs::remove_dir_all(user.run_dir(&report).join("nodes/variations")).unwrap();
    let (code, reason) = replay();
    assert!(code == 2 && reason.contains("its file is not here"), "{reason}");
}
