//! Which provider a run gets. The simulation of many runs is beside the rule, in `learning::routing`.

use insta::assert_snapshot;

use super::{WORKFLOW, shop};

#[test]
fn a_lane_goes_to_the_provider_that_succeeds_unless_it_is_pinned() {
    let shop = shop("");
    shop.file(
        "workflow.yaml",
        &WORKFLOW.replace("nodes:", "nodes:\n  - {name: critic, type: reviewer}"),
    );
    let provider = |state| {
        format!(
            r#"{{kind: executable, command: [sh, -c, 'echo {state} >state.txt; echo {{\"approved\":true}}']}}"#
        )
    };
    let agents = format!(
        "lanes: {{default: [weak, strong]}}\nproviders: {{weak: {}, strong: {}}}\n",
        provider("DONE"),
        provider("done")
    );
    let run = |more: &str| {
        shop.project.write_outside("home/config/agents.yaml", &format!("{agents}{more}"));
        let report = shop.run().1;
        let [route] = &report["routes"].as_array().unwrap()[..] else { panic!("{report}") };
        format!("{} {} {}", report["verdict"], route["providers"], route["why"]).replace('"', "")
    };

    let mut runs: Vec<_> = (0..9).map(|_| run("")).collect();
    runs.push(run("learning: {pinned_lanes: [default]}"));

    assert_snapshot!(runs[4..].join("\n"), @"
    REFUTED [weak,strong] it is listed first, and has had 4 runs so far
    PROVEN [strong,weak] it is being explored, and has had 0 runs so far
    PROVEN [strong,weak] it is being explored, and has had 1 run so far
    PROVEN [strong,weak] it is being explored, and has had 2 runs so far
    PROVEN [strong,weak] it has the most proofs per dollar of those that may succeed most often (weak 0 of 5 for $0.00, strong 3 of 3 for $0.00)
    REFUTED [weak,strong] the lane is pinned
    ");
}
