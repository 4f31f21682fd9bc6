//! The gates that are no node of the recipe's.

use insta::assert_snapshot;
use stand_ins::model::Reply;

use super::simple;
use crate::support::{Ran, Terminal, Workshop, gates, stats};

#[test]
fn a_gate_with_nothing_configured_is_listed_as_not_applicable() {
    let shop = Workshop::new(&simple(""));
    shop.file(
        "task_class.yaml",
        "default_gates: [scope_gate, budget_gate, deployment_gate, liveness_gate, reviewer_gate]",
    );
    assert_snapshot!(gates(&shop.run().1), @"
    published PROVEN
    scope (passed): 1 file changed, within the scope.
    done (proves): `done.sh` fails without the change and passes with it.
    budget (passed): [cost] of [cost] is spent.
    reviewer (not_applicable): The recipe gives it nothing to check.
    liveness (not_applicable): The recipe gives it nothing to check.
    deployment (not_applicable): The recipe gives it nothing to check.
    ");
}

#[test]
fn the_first_failure_stops_the_rest_unless_it_may_continue() {
    let run = |key: &str| {
        let shop = Workshop::new(&format!(
            "dispatch_mode: serial\nnodes:
  - {{name: worker, type: implementer}}
  - {{name: critic, type: reviewer}}
  - {{name: wrong, type: verifier, verifier_ref: fail.sh{key}}}
  - {{name: done, type: verifier, verifier_ref: done.sh}}"
        ));
        gates(&shop.run().1)
    };
    assert_snapshot!([run(""), run(", continue_on_fail: true")].join("\n\n"), @"
    failed REFUTED
    scope (passed): 1 file changed, within the scope.
    wrong (failed): `fail.sh` exited with 1.
    critic (unmeasured): Not run, because `wrong` did not pass.
    done (unmeasured): Not run, because `wrong` did not pass.

    failed REFUTED
    scope (passed): 1 file changed, within the scope.
    critic (passed): The reviewer found nothing that should stop it.
    wrong (failed): `fail.sh` exited with 1.
    done (proves): `done.sh` fails without the change and passes with it.
    ");
}

#[test]
fn a_script_in_gates_can_stop_a_patch_but_not_prove_it() {
    let run = |script: &str| {
        let shop = Workshop::new("nodes: [{name: worker, type: implementer, gates: [licence]}]");
        shop.file("gates/licence.sh", script);
        gates(&shop.run().1)
    };
    assert_snapshot!([run("exit 1"), run("grep -q done state.txt")].join("\n\n"), @"
    failed REFUTED
    scope (passed): 1 file changed, within the scope.
    licence (failed): `gates/licence.sh` exited with 1.

    failed VACUOUS
    scope (passed): 1 file changed, within the scope.
    licence (passed): `gates/licence.sh` passes.
    ");
}

#[test]
fn a_service_that_is_down_stops_the_run_before_anything_is_paid_for() {
    let shop =
        Workshop::new(&simple("gates: {liveness_gate: {probes: [pass.sh, up.sh], timeout: 30s}}"));
    shop.file("up.sh", "[ -e $OUTSIDE/up ]");

    let (code, report) = shop.run();

    assert_eq!((code, shop.trace().len()), (2, 0));
    assert_snapshot!(gates(&report), @"
    failed UNVERIFIED
    liveness (unmeasured): `up.sh` exited with 1.
    scope (unmeasured): Not run, because `liveness` did not pass.
    done (unmeasured): Not run, because `liveness` did not pass.
    ");
    assert_eq!(report["gates"][1]["kind"], "scope_gate", "its kind keeps a patch from being shown");
    shop.project.write_outside("up", "");
    assert_eq!(shop.resume(&[]).code, 0);
}

#[test]
fn a_failed_deployment_probe_holds_the_delivery_and_leaves_the_verdict() {
    let shop = Workshop::new(&simple("gates: {deployment_gate: {probes: [healthy.sh]}}"));
    shop.file("healthy.sh", "[ -e $OUTSIDE/healthy ]");

    let (code, report) = shop.run();

    assert_eq!((code, shop.branches().as_str()), (4, ""));
    assert_snapshot!(gates(&report), @"
    escalated PROVEN The deployment gate holds it back: `healthy.sh` exited with 1.
    scope (passed): 1 file changed, within the scope.
    done (proves): `done.sh` fails without the change and passes with it.
    deployment (failed): `healthy.sh` exited with 1.
    ");
    shop.project.write_outside("healthy", "");
    assert_eq!(
        (shop.resume(&[]).code, shop.branches().as_str(), shop.trace().len()),
        (0, "mini-ork/[run]", 1)
    );
}

#[tokio::test]
async fn a_spent_budget_leaves_the_rest_unmeasured_and_a_recovery_has_a_budget_of_its_own() {
    let user = Terminal::new().await;
    let budget = |yaml: &str| user.configure(&format!("budget: {{{yaml}}}"));
    let resume = |id: &str| {
        let mut command = user.project.mini_ork(&["run", "--json", "--resume", id]);
        Ran::of(
            command
                .env("ANTHROPIC_API_KEY", user.model.api_key())
                .env("ANTHROPIC_BASE_URL", user.model.base_url()),
        )
        .json()
    };
    stats::script(&user.model, [Reply::text("GIVE UP: never mind")]);
    budget("per_run_usd: 0.000001");

    let (code, report) = user.run();

    let stop = report["gates"].as_array().unwrap().last().unwrap();
    assert_eq!(
        (code, stop["kind"].as_str(), stop["outcome"].as_str()),
        (2, Some("budget_gate"), Some("unmeasured"))
    );
    let (id, calls) = (report["run_id"].as_str().unwrap(), user.model.requests().len());
    budget("per_run_usd: 5, recovery_usd: 0");
    assert!(resume(id)["next_step"].as_str().unwrap().contains("budget.recovery_usd"));
    assert_eq!(user.model.requests().len(), calls);
    budget("per_run_usd: 5");
    assert_eq!(resume(id)["reasons"][0], "The implementer gave up: never mind");
    assert_eq!(stats::requests_of(&user.model, stats::PLANNER).len(), 1);
}

#[test]
fn a_proof_does_not_count_while_a_required_node_is_unfinished() {
    let shop = Workshop::new(
        &simple("")
            .replace("nodes: [", "nodes: [{name: notes, type: researcher}, ")
            .replace("edges: [", "edges: [{from: done, to: notes}, "),
    );
    shop.agent("notes:*) exit 1 ;;");

    let (code, report) = shop.run();

    assert!(gates(&report).contains("done (proves)"), "{}", gates(&report));
    assert_eq!((code, shop.branches().as_str()), (2, ""));

    shop.file("done.sh", "true");
    assert_eq!(shop.run().1["verdict"], "UNVERIFIED", "nor is it known to be vacuous");
}
