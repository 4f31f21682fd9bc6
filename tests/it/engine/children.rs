//! Runs that a run starts.

use insta::assert_snapshot;
use stand_ins::model::Reply;

use super::simple;
use crate::support::{Ran, Terminal, Workshop, gates, stats};

#[test]
fn children_work_one_after_another_and_the_parent_judges_the_whole() {
    let shop = Workshop::new(
        "nodes:
  - {name: first, type: subgraph, recipe: step}
  - {name: second, type: subgraph, recipe: more, kickoff: more.md}
  - {name: both, type: verifier, verifier_ref: done.sh}
edges: [{from: first, to: second}]",
    );
    shop.safety("");
    shop.recipe("step", &simple(""));
    shop.recipe("more", &simple("").replace("worker", "adder").replace("done.sh", "more.sh"));
    shop.project
        .write_outside("home/recipes/more/more.sh", "git status --short | grep -qx '?? more.txt'");
    shop.project.write_outside("home/recipes/more/task_class.yaml", "risk_class: high");
    shop.file("more.md", "Add more, for: {{ kickoff }}");
    shop.agent("adder:*) cp state.txt more.txt ;;");

    let (code, report) = shop.run();

    assert_eq!(
        (code, shop.branches().as_str()),
        (4, ""),
        "a child's risk is its parent's: {report}"
    );
    let children = shop.json(&["show", &shop.id()]).1["children"].clone();
    let second = shop.json(&["show", children[1].as_str().unwrap()]).1;
    assert_eq!(
        (&second["parent"], second["verdict"].as_str()),
        (&report["run_id"], Some("PROVEN"))
    );
    let delivered = shop.json(&["approve", &shop.id()]).1;
    assert_eq!(
        shop.project.git(&["show", &format!("{}:more.txt", delivered["branch"].as_str().unwrap())]),
        "done"
    );
}

#[test]
fn a_childs_verdict_is_its_nodes_and_recursion_is_capped() {
    let run = |workflow: &str, agent: &str| {
        let shop = Workshop::new(workflow);
        shop.recipe("step", &simple(""));
        shop.agent(agent);
        let report = shop.run().1;
        let children = shop.json(&["runs"]).1["runs"].as_array().unwrap().len() - 1;
        let ids = regex::Regex::new(r"\[run\][-0-9a-f]+").unwrap();
        format!("{children} below, {}", ids.replace_all(&gates(&report), "[child]"))
    };
    let one = "nodes: [{name: a, type: subgraph, recipe: step}]";
    let runs = [
        run(one, ""),
        run(one, "worker:*) echo half >state.txt ;;"),
        run("nodes: [{name: a, type: subgraph, recipe: own}]\nrecursion: {max_depth: 2}", ""),
        run(
            "nodes: [{name: a, type: subgraph, recipe: step}, {name: b, type: subgraph, recipe: step}]\nedges: [{from: a, to: b}]\nrecursion: {max_children: 1}",
            "",
        ),
        run("nodes: [{name: a, type: subgraph, recipe: gone}]", ""),
    ];
    assert_snapshot!(regex::Regex::new("choose from: .*").unwrap().replace_all(&runs.join("\n\n"), "choose from: [all]"), @"
    1 below, published PROVEN
    a (proves): The child run [child] is PROVEN: `done.sh` fails without the change and passes with it.
    scope (passed): 1 file changed, within the scope.

    1 below, failed REFUTED
    a (failed): The child run [child] is REFUTED: `done.sh` exited with 1.
    scope (unmeasured): Not run, because `a` did not pass.

    2 below, failed UNVERIFIED
    a (unmeasured): The child run [child] is UNVERIFIED: The child run [child] is UNVERIFIED: `a` could not finish: its child run would be deeper than `recursion.max_depth`.
    scope (unmeasured): Not run, because `a` did not pass.

    1 below, failed UNVERIFIED `b` could not finish: one more child run would pass `recursion.max_children`, which is 1.
    a (proves): The child run [child] is PROVEN: `done.sh` fails without the change and passes with it.
    b (unmeasured): `b` could not finish: one more child run would pass `recursion.max_children`, which is 1.
    scope (unmeasured): `b` could not finish: one more child run would pass `recursion.max_children`, which is 1.

    0 below, failed UNVERIFIED The run cannot start: there is no recipe `gone`; choose from: [all]
    a (unmeasured): The run cannot start: there is no recipe `gone`; choose from: [all]
    scope (unmeasured): The run cannot start: there is no recipe `gone`; choose from: [all]
    ");
}

#[tokio::test]
async fn children_spend_their_parents_budget() {
    let user = Terminal::new().await;
    user.project.commit(&[
        (".mini-ork/recipes/top/workflow.yaml", "nodes: [{name: planner, type: planner}, {name: fix, type: subgraph, recipe: code-fix}]\nedges: [{from: planner, to: fix}]\nrecursion: {budget_cap_total_usd: 0.000001}"),
    ]);
    stats::script(&user.model, [Reply::error(400)]);
    let mut command = user.project.mini_ork(&["run", "top", "../kickoff.md", "--json"]);

    let ran = Ran::of(
        command
            .env("ANTHROPIC_API_KEY", user.model.api_key())
            .env("ANTHROPIC_BASE_URL", user.model.base_url()),
    );

    assert_eq!((ran.code, user.model.requests().len()), (2, 1), "{}", ran.stderr);
    assert!(ran.json()["next_step"].as_str().unwrap().contains("the parent recipe's"));
}

#[test]
fn a_child_is_resumed_mended_and_rewound_with_its_parent() {
    let shop = Workshop::new("nodes: [{name: a, type: subgraph, recipe: ./step}]");
    shop.file("step/workflow.yaml", &simple(""));
    shop.file("step/done.sh", "exit 1");
    shop.agent("worker:*) sleep 300 ;;");
    let run = shop.spawn(&[]);
    shop.wait_until("the child's agent started", |shop| !shop.trace().is_empty());
    stand_ins::deployment::signal(&run, "TERM");
    run.wait_with_output().unwrap();
    shop.agent("");

    assert_eq!((shop.resume(&[]).code, shop.trace().len()), (1, 2));
    shop.file("step/done.sh", "grep -q done state.txt");
    assert_eq!((shop.resume(&[]).code, shop.trace().len()), (0, 2));
    assert_eq!((shop.resume(&["--checkpoint-id", "preflight"]).code, shop.trace().len()), (0, 3));
}
