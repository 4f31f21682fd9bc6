//! `mini-ork validate`, and the limits on what users write.

use std::fmt::Write;

use insta::assert_snapshot;
use serde_json::Value;

use super::simple;
use crate::support::{Ran, Workshop, redacted};

fn validate(shop: &Workshop) -> String {
    let ran = Ran::of(
        shop.command(&["validate", "./own"]).current_dir(shop.project.outside("home/recipes")),
    );
    format!("{}{}exit {}", ran.stderr, ran.stdout, ran.code).replace("./own/", "")
}

#[test]
fn every_fault_has_its_file_line_and_fix() {
    let shop = Workshop::new(
        "nodes:
  - name: planner
    type: planner
    prompt_ref: prompts/gone.md
  - {name: worker, type: implementer, prompt_ref: prompts/bad.md, inputs: [notes], gates: [nonesuch]}
  - {name: check, type: verifier, verifier_ref: ../other/check.sh}
  - {name: bare, type: verifier}
  - {name: a/b, type: verifier, verifier_ref: 'builtin:magic'}
  - {name: oracle, type: researcher, outputs: [{name: key, path: key.md, visibility: system_only}, {name: up, path: ../x}]}
edges:
  - {from: planner, to: worker}
  - {from: worker, to: check}
  - {from: check, to: planner}
  - {from: worker, to: nobody}
  - {from: bare, to: worker, edge_type: retries}
  - {from: oracle, to: worker, from_output: key, to_input: notes}
  - {from: check, to: oracle, edge_type: escalates_to}",
    );
    shop.file("prompts/bad.md", "Fine.\n{{ unclosed");

    assert_snapshot!(validate(&shop), @"
    error: workflow.yaml:4: `prompts/gone.md` is missing; write it in the recipe
    error: prompts/bad.md:2: unexpected end of input, expected end of variable block; put braces that are meant as text between {% raw %} and {% endraw %}
    error: workflow.yaml:6: `../other/check.sh` leaves the recipe; copy the file into it
    error: workflow.yaml:7: `bare` needs a `verifier_ref`: a script in the recipe, or `builtin:tests`
    error: workflow.yaml:8: `a/b` cannot be a name; use up to 64 letters, digits, `_` and `-`
    error: workflow.yaml:8: there is no `builtin:magic`; choose from builtin:tests, builtin:refactor, builtin:scenarios, builtin:typecheck, builtin:lint, builtin:metamorphic, builtin:plan, builtin:links, builtin:examples, builtin:samples, builtin:citations, builtin:benchmark
    error: workflow.yaml:9: `../x` leaves the run's directory; make it relative
    error: workflow.yaml:14: `nobody` is not a node; declare it under `nodes`
    error: workflow.yaml:16: `key` is system_only, and `worker` is no script; give it to a verifier
    error: workflow.yaml:17: a run cannot escalate to `oracle`; name a rollback node, or `human_gate`
    error: workflow.yaml:5: the input `notes` of `worker` is unbound; add an edge with `from_output` and `to_input: notes`, or mark it `required: false`
    error: workflow.yaml:13: this edge closes a cycle through `planner`, `worker`, `check`; remove it, or make it `edge_type: retries`
    error: workflow.yaml:15: `bare` retries `worker`, which does not come before it; add a depends_on edge
    error: workflow.yaml:5: there is no gate `nonesuch`; write gates/nonesuch.sh, or name one of deterministic_verifier, reviewer_gate, scope_gate, budget_gate, liveness_gate, deployment_gate, human_gate
    ./own: 14 errors
    exit 64
    ");
    assert_eq!(shop.cli(&["run", "own", "../kickoff.md"]).code, 64);
    assert_eq!(shop.find_id(), None);
}

/// The forms that recipes of the Python mini-ork take, saved on Windows.
#[test]
fn older_forms_load_and_each_key_that_has_no_effect_draws_a_warning() {
    let workflow = "version: 0.1
task_class: own
nodes:
  - name: worker
    type: implementer
    prompt_ref: prompts/worker.md
    tools: {native: [Read]}
  - {name: done, type: verifier, prompt_ref: null, verifier_ref: done.sh, dispatch_mode: partitioned, model_lane: x}
  - {name: more, type: verifier, verifier_ref: pass.sh}
  - {name: publisher, type: publisher}
edges:
  - {from: worker, to: done, edge_type: verifies, condition: pass}
  - {from: worker, to: more, edge_type: supplies_context_to, max_rounds: 1}
  - {from: done, to: more, edge_type: blocks}
  - {from: done, to: publisher, edge_type: human_decision_gate}
  - {from: more, to: publisher, edge_type: verifies_user_choice}
rollback_strategy: keep_lens_reports_discard_plan
recursion: {max_iterations: 3, convergence_check: none}
";
    let shop = Workshop::new(&format!("\u{feff}{}", workflow.replace('\n', "\r\n")));
    shop.file(
        "prompts/worker.md",
        "{{KICKOFF_CONTENT}}\r\nSee {{PREFETCH_DIR}} and ${MINI_ORK_RUN_DIR}.",
    );
    shop.file("task_class.yaml", "name: own\ncost_model: {max_usd: 3}\nmatches:\n  regex: ['(']");
    shop.file(
        "artifact_contract.yaml",
        "outputs:\n  - path: ${MINI_ORK_RUN_DIR}/plan.md\n    mime: text/markdown",
    );
    assert_snapshot!(validate(&shop), @"
    warning: task_class.yaml:2: `cost_model` has no effect
    warning: task_class.yaml:4: `(` has no effect: unclosed group; mend it
    warning: workflow.yaml:7: `nodes.0.tools` has no effect
    warning: workflow.yaml:18: `recursion.convergence_check` has no effect
    warning: artifact_contract.yaml:3: `outputs.0.mime` has no effect
    warning: prompts/worker.md:2: `PREFETCH_DIR` is always empty; use one of kickoff, KICKOFF_CONTENT, node, description, round, scope, test_command, plan, research, reproduction, inputs, outputs, answers, lessons, refusals, diff, gates, verdict
    warning: workflow.yaml:8: `model_lane` has no effect on `done`; remove it
    warning: workflow.yaml:12: `verifies` is a deprecated name that only orders; write `depends_on`
    warning: workflow.yaml:12: a `condition` that is text has no effect; write {pointer, match}
    warning: workflow.yaml:13: `supplies_context_to` is a deprecated name that only orders; write `depends_on`
    warning: workflow.yaml:13: `max_rounds` has no effect here; it belongs on a `retries` edge
    warning: workflow.yaml:14: `blocks` is a deprecated name that only orders; write `depends_on`
    warning: workflow.yaml:15: `human_decision_gate` is a deprecated name that only orders; write `depends_on`
    warning: workflow.yaml:16: `verifies_user_choice` is a deprecated name that only orders; write `depends_on`
    warning: artifact_contract.yaml:2: no node has `plan.md` among its `outputs`, so this has no effect
    warning: workflow.yaml:17: `keep_lens_reports_discard_plan` has no effect beyond `revert_branch`, which keeps every node's outputs; write that, or `keep_branch`
    ./own: valid, with 16 warnings
    exit 0
    ");
    assert_eq!(shop.run().0, 0);
}

#[test]
fn input_past_a_limit_is_refused() {
    let nodes = |count| {
        (0..count).fold("nodes:\n".to_owned(), |mut text, at| {
            writeln!(text, "- {{name: n{at}, type: publisher}}").unwrap();
            text
        })
    };
    let bomb = (1..12).fold("x0: &x0 [a, a, a, a, a, a, a, a, a]\n".to_owned(), |mut text, at| {
        writeln!(text, "x{at}: &x{at} [{}]", format!("*x{}, ", at - 1).repeat(9)).unwrap();
        text
    });
    let first_error = |workflow: &str| {
        let said = validate(&Workshop::new(workflow));
        assert!(said.ends_with("exit 64"), "{said}");
        said.lines().find(|line| line.starts_with("error")).unwrap().to_owned()
    };
    let shop = Workshop::new(&nodes(10_000));
    assert!(validate(&shop).ends_with("exit 0"));
    shop.project.write_outside("kickoff.md", &"é".repeat(600_000));
    let too_long = shop.cli(&["run", "own", "../kickoff.md"]).refusal();
    let refusals = [
        first_error(&nodes(10_001)),
        first_error(&bomb),
        first_error("nodes: [{name: a, type: wizard}]"),
        first_error(""),
        too_long,
    ];
    assert_snapshot!(refusals.join("\n"), @"
    error: workflow.yaml:1: there are 10001 nodes, and the limit is 10000
    error: workflow.yaml: line 5 column 15: alias replay limit exceeded: total_replayed_events=20001 > 20000
    error: workflow.yaml: line 1 column 25: unknown variant `wizard`, expected one of `planner`, `researcher`, `implementer`, `reviewer`, `verifier`, `reflector`, `publisher`, `rollback`, `eval`, `subgraph`
    error: workflow.yaml:1: the workflow is missing or has no `nodes`; list at least one
    error: ../kickoff.md is larger than the limit of 1 MiB; link to long logs instead
    ");
}

#[test]
fn with_no_argument_it_checks_all_that_the_user_wrote() {
    let shop = Workshop::new(&simple(""));
    shop.project.write(&[
        (".github/mini-ork.yml", "delivery: post"),
        (".mini-ork/recipes/new/workflow.yaml", &simple("")),
    ]);
    let (code, result) = shop.json(&["validate"]);
    let faulty = result["checked"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|it| it["errors"] != Value::Array(Vec::new()));
    let faulty: Vec<_> = faulty.map(|it| redacted(it["name"].as_str().unwrap())).collect();
    assert_eq!(
        (code, faulty.join(" ").as_str()),
        (64, ".github/mini-ork.yml [tmp]/project/.mini-ork/recipes/new")
    );
}

#[test]
fn the_schemas_accept_the_built_in_recipes_and_refuse_a_mistake() {
    let shop = Workshop::new("");
    for (file, mistake) in [
        ("workflow", "nodes: [{name: a, type: wizard}]"),
        ("task_class", "risk_class: mild"),
        ("artifact_contract", "success_verifiers: 3"),
    ] {
        let schema = jsonschema::validator_for(&shop.cli(&["schema", file]).json()).unwrap();
        let accepts = |text: &str| schema.is_valid(&serde_saphyr::from_str::<Value>(text).unwrap());
        for recipe in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/recipes")).unwrap() {
            let path = recipe.unwrap().path().join(format!("{file}.yaml"));
            assert!(accepts(&std::fs::read_to_string(&path).unwrap()), "{}", path.display());
        }
        assert!(!accepts(mistake), "{mistake}");
    }
}

#[test]
fn a_policy_is_never_passed_over_for_its_files_ending_or_for_being_a_link() {
    let shop = Workshop::new(&simple(""));
    shop.file("task_class.yml", "risk_class: high");
    assert_eq!(shop.run().0, 4);
    let link = shop.project.outside("home/recipes/own/artifact_contract.yaml");
    std::os::unix::fs::symlink(shop.project.outside("kickoff.md"), link).unwrap();
    assert!(
        shop.cli(&["run", "own", "../kickoff.md"])
            .refusal()
            .contains("artifact_contract.yaml is a link")
    );
}
