//! Candidates, their benchmarks, and the versions that come of them.

use std::process::Command;

use insta::assert_snapshot;
use serde_json::{Value, json};
use stand_ins::model::{ModelServer, Reply};

use super::{said, without_ids};
use crate::support::{Ran, Workshop, stats};

/// With a probe that is like the repository itself.
fn shop(commands: &str) -> Workshop {
    let shop = super::shop(commands);
    shop.file("probes/finish.md", "# Finish it\n");
    shop.file("probes/fixtures/finish/state.txt", "open\n");
    shop
}

/// Benchmarks a copy of the recipe with one file of its own, and gives that candidate.
fn try_edit(shop: &Workshop, path: &str, content: &str, flags: &[&str]) -> Value {
    let mut copy = Command::new("sh");
    copy.args(["-c", "rm -rf edited; cp -r home/recipes/own edited"]);
    assert_eq!(Ran::of(copy.current_dir(shop.project.outside(""))).code, 0);
    shop.project.write_outside(&format!("edited/{path}"), content);
    let args = [&["improve", "own", "--candidate", "../edited"], flags].concat();
    shop.json(&args).1["candidates"][0].clone()
}

fn ruling(candidate: &Value) -> String {
    without_ids(&format!("{}: {}", candidate["status"], candidate["reason"]).replace('"', ""))
}

fn try_prompt(shop: &Workshop, prompt: &str, trials: &str) -> String {
    ruling(&try_edit(shop, "prompts/implementer.md", prompt, &["--trials", trials]))
}

#[test]
fn a_pattern_becomes_a_version_that_the_next_run_follows_until_it_is_rolled_back() {
    let shop = shop(
        "case $prompt in *'take care'*'lower case'*) echo done ;; *) echo DONE ;; esac >state.txt",
    );
    shop.run();
    shop.run();
    assert_snapshot!(said(&shop, &["improve", "--budget", "0"]), @"
    [id]  own, candidate: tell `worker`: `done` refused a patch: `done.sh` exited with 1. The state must be in lower case.
              The lesson [id] has come up in 2 runs.
    [id]  own, candidate: put a researcher before `worker`
              The lesson [id] has come up in 2 runs.

    It spent [cost] of [cost]. It stopped early: The budget of [cost] is spent.
    ");
    assert_eq!(shop.trace().len(), 2, "nothing is tried unasked");

    assert_snapshot!(said(&shop, &["improve", "--trials", "7"]), @"
    [id]  own, promoted: tell `worker`: `done` refused a patch: `done.sh` exited with 1. The state must be in lower case.
              It did better: it solved 7 of 7 trials, and the current version 0 (p = 0.008).
    [id]  own, quarantined: put a researcher before `worker`
              It did no better: it solved 1 of 1 trials, and the current version 1. The remaining trials could not have promoted it.

    It spent [cost] of [cost].
    ");

    let versions = shop.json(&["versions"]).1["versions"].clone();
    let promoted =
        versions.as_array().unwrap().iter().find(|it| it["status"] == "promoted").unwrap();
    let (code, report) = shop.run();
    assert_eq!((code, &report["version"]), (0, &promoted["id"]));
    assert_eq!(shop.json(&["memory", "record"]).1["runs"], 3, "a trial is not on the record");

    assert_snapshot!(said(&shop, &["versions", "rollback", "own"]), @"Rolled back [id]. Runs that are under way keep their version.");
    let before = shop.trace().len();
    assert_eq!((shop.resume(&[]).code, shop.trace().len()), (0, before), "a run keeps its version");
    let (code, report) = shop.run();
    assert_eq!((code, &report["version"]), (1, &json!(null)));
    assert_snapshot!(said(&shop, &["improve"]), @"No candidate waits for a benchmark, so nothing was spent.");

    said(&shop, &["versions", "clear", promoted["id"].as_str().unwrap()]);
    let log = shop.json(&["versions", "log"]).1["decisions"].clone();
    let log: Vec<_> = log
        .as_array()
        .unwrap()
        .iter()
        .map(|it| format!("{} {}", it["actor"], it["action"]))
        .collect();
    assert_snapshot!(log.join("\n").replace('"', ""), @"
    ada promote
    ada quarantine
    ada rollback
    ada clear
    ");
}

#[test]
fn a_worse_an_equal_and_a_merely_lucky_candidate_are_quarantined() {
    let shop = shop("case $prompt in *Shout*) echo DONE ;; *) echo done ;; esac >state.txt");
    let (worse, equal) = (try_prompt(&shop, "Shout.", "7"), try_prompt(&shop, "Be kind.", "7"));
    // Three tries fail whatever the prompt, and all three fall to the current version.
    shop.agent(
        "worker:*) echo >>$OUTSIDE/tries
         case $(wc -l <$OUTSIDE/tries) in 1|3|5) echo DONE ;; *) echo done ;; esac >state.txt ;;",
    );
    let lucky = try_prompt(&shop, "Cross your fingers.", "8");

    assert_snapshot!([worse, equal, lucky].join("\n"), @"
    quarantined: It did worse: it solved 0 of 1 trials, and the current version 1. The remaining trials could not have promoted it.
    quarantined: It did no better: it solved 1 of 1 trials, and the current version 1. The remaining trials could not have promoted it.
    quarantined: Its lead may be luck: it solved 5 of 5 trials, and the current version 2 (p = 0.125, and 0.01 is needed). The remaining trials could not have promoted it.
    ");
    let tried = shop.trace().len();
    assert!(try_prompt(&shop, "Shout.", "7").starts_with("quarantined"));
    assert_eq!((shop.trace().len(), &shop.run().1["version"]), (tried, &json!(null)));
}

#[test]
fn a_candidate_that_weakens_a_gate_or_cannot_be_measured_is_quarantined() {
    let shop = shop("case $prompt in *Crash*) exit 1 ;; *) echo DONE ;; esac >state.txt");
    let without_gate = "nodes: [{name: worker, type: implementer}]";
    let mut rulings = [
        ("done.sh", "grep -qi done state.txt"),
        ("workflow.yaml", without_gate),
        ("workflow.yaml", "nodes: []"),
    ]
    .map(|(path, content)| ruling(&try_edit(&shop, path, content, &[])))
    .to_vec();
    assert_eq!(shop.trace(), [""; 0]);

    rulings.push(try_prompt(&shop, "Crash.", "7"));
    std::fs::remove_dir_all(shop.project.outside("home/recipes/own/probes")).unwrap();
    rulings.push(try_prompt(&shop, "Be kind.", "7"));

    assert_snapshot!(rulings.join("\n"), @"
    quarantined: It weakens a gate: it changes `done`, which has a say in the verdict.
    quarantined: It weakens a gate: it removes `done`.
    quarantined: It does not load: [tmp]/home/recipes/own/workflow.yaml:1: the workflow is missing or has no `nodes`; list at least one
    quarantined: Its benchmark could not run. In the run [run]: The worker could not finish: `sh` failed: the program exited with 1.
    quarantined: Its benchmark could not run. The recipe has no probe, and there is no merged run that it can be tried on.
    ");
    let refusals = [
        &["improve", "--trials", "3"][..],
        &["improve", "--budget", "-1"],
        &["improve", "nope"],
        &["versions", "rollback", "own"],
        &["versions", "clear", "x"],
    ];
    let first_line = |args| {
        shop.cli(args).refusal().lines().next().unwrap().chars().take(130).collect::<String>()
    };
    assert_snapshot!(refusals.map(first_line).join("\n"), @"
    error: invalid value '3' for '--trials <N>': write a number from 7 to 1000; fewer could never rule out luck
    error: invalid value '-1' for '--budget <USD>': write an amount of 0 or more, such as 12.50
    error: there is no recipe `nope`; choose from: bdd-first-delivery, blog-post, code-fix, db-migration, docs, ops-runbook, own, post
    error: `own` is no promoted version, nor a recipe with one; `mini-ork versions` lists them
    error: there is no version `x`; `mini-ork versions` lists them
    ");
}

#[test]
fn a_promotion_lapses_when_its_recipe_is_edited() {
    let shop = shop("case $prompt in *Whisper*) echo done ;; *) echo DONE ;; esac >state.txt");
    assert!(try_prompt(&shop, "Whisper.", "7").starts_with("promoted"));
    shop.file("probes/another.md", "# Finish this too\n");
    assert_eq!(shop.run().0, 0);

    shop.file("prompts/implementer.md", "Do it my way.");

    assert_eq!(shop.run().0, 1);
    assert_eq!(shop.json(&["versions"]).1["versions"][0]["status"], "candidate");
}

#[tokio::test]
async fn a_benchmark_stops_at_its_budget() {
    let (shop, model) = (shop(""), ModelServer::start().await);
    model.always("implementer", Reply::text("GIVE UP: no."));
    let agents = format!(
        "providers: {{dear: {{kind: openai-chat, model: m, base_url: '{}', api_key_command: [echo, {}], price: {{input: 1000, output: 1000}}}}}}",
        model.base_url(),
        model.api_key()
    );
    shop.project.write_outside("home/config/agents.yaml", &agents);

    let candidate =
        try_edit(&shop, "prompts/implementer.md", "You are an implementer.", &["--budget", "0.01"]);

    assert_snapshot!(ruling(&candidate), @"quarantined: Its benchmark could not run. The budget of [cost] is spent.");
    assert_eq!(model.requests().len(), 1);
}

#[test]
fn a_merged_run_is_replayed_from_its_base_and_judged_by_tests_that_no_agent_sees() {
    let shop = Workshop::new(
        "nodes: [{name: worker, type: implementer}, {name: tests, type: verifier, verifier_ref: 'builtin:tests'}]",
    );
    shop.project.commit(stats::FILES);
    // This one stops the median from being the upper value, and tests no more than that.
    let half = stats::SOURCE.replace("ordered[middle]", "ordered[(len(ordered) - 1) // 2]");
    let loose = stats::NEW_TEST.1.replace("assertEqual", "assertLess").replace("2.5", "3");
    for (name, source, test) in
        [("whole", &stats::fixed_source(), stats::NEW_TEST.1), ("half", &half, &loose)]
    {
        shop.project.write_outside(&format!("{name}/stats.py"), source);
        shop.project.write_outside(&format!("{name}/{}", stats::NEW_TEST.0), test);
    }
    shop.agent(
        "worker:*) { ls tests/test_even.py; git log --all --format=%s -- tests/test_even.py; } >>$OUTSIDE/seen 2>/dev/null
         case $prompt in *Hurry*) cp -r $OUTSIDE/half/* . ;; *) cp -r $OUTSIDE/whole/* . ;; esac ;;",
    );
    let branch = shop.run().1["branch"].as_str().unwrap().to_owned();
    shop.project.git(&["merge", &branch]);

    let ruling = try_prompt(&shop, "Hurry.", "7");

    assert_snapshot!(ruling, @"quarantined: It did worse: it solved 0 of 1 trials, and the current version 1. The remaining trials could not have promoted it.");
    let runs = shop.json(&["runs"]).1["runs"].clone();
    let runs: Vec<_> = runs
        .as_array()
        .unwrap()
        .iter()
        .rev()
        .map(|it| format!("{} {}", it["verdict"], it["title"]))
        .collect();
    assert_snapshot!(without_ids(&runs.join("\n").replace('"', "")), @"
    PROVEN Finish it
    PROVEN Benchmark: Finish it
    PROVEN The merged tests of [run] on [run]
    PROVEN Benchmark: Finish it
    REFUTED The merged tests of [run] on [run]
    ");
    assert_eq!(std::fs::read_to_string(shop.project.outside("seen")).unwrap(), "");
}
