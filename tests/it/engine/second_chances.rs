//! A retry, a revision or a replay must not be a way round what stopped a run.

use super::simple;
use crate::support::{Workshop, gates};

#[test]
fn a_seal_and_a_remit_outlast_a_revision_and_a_replay() {
    for (author, worker) in [("seals: true", "edits: null"), ("edits: tests", "edits: source")] {
        let shop = Workshop::new(&format!(
            "nodes: [{{name: author, type: implementer, {author}}}, {{name: worker, type: implementer, {worker}}}, {{name: done, type: verifier, verifier_ref: done.sh}}]\nedges: [{{from: author, to: worker}}]"
        ));
        shop.agent("author:*:1) echo strict >test_it.txt ;; author:*) ;; worker:*) echo done >state.txt; echo lax >test_it.txt ;;");
        assert_eq!(shop.run().0, 1);
        let first = shop.id();
        assert_eq!(shop.resume(&["--revise", "Try again."]).code, 1);
        assert_eq!(shop.json(&["replay", &first]).0, 1);
    }
}

#[test]
fn a_veto_on_the_way_outlasts_a_revision_and_a_replay() {
    let shop = Workshop::new(
        "nodes: [{name: a, type: implementer}, {name: critic, type: reviewer}, {name: b, type: implementer}, {name: done, type: verifier, verifier_ref: done.sh}]
edges: [{from: a, to: critic}, {from: critic, to: b}]",
    );
    shop.agent(r#"critic:*) echo '{"approved": false, "findings": [{"issue": "No."}]}' ;;"#);
    assert_eq!(shop.run().0, 1);
    let first = shop.id();
    assert_eq!(shop.resume(&["--revise", "Try again."]).code, 1);
    assert_eq!(shop.json(&["replay", &first]).0, 1);
}

#[test]
fn a_replay_does_not_prove_a_patch_that_its_agents_left_unfinished() {
    let shop = Workshop::new(
        &simple("")
            .replace("nodes: [", "nodes: [{name: b, type: implementer}, ")
            .replace("edges: [", "edges: [{from: worker, to: b}, "),
    );
    shop.agent("b:*) exit 1 ;;");
    assert_eq!((shop.run().0, shop.json(&["replay", &shop.id()]).0), (2, 2));
}

#[test]
fn a_review_on_the_way_does_not_stand_in_for_the_agent_that_never_finished() {
    let shop = Workshop::new(
        "nodes: [{name: a, type: implementer}, {name: critic, type: reviewer}, {name: b, type: implementer}, {name: done, type: verifier, verifier_ref: done.sh}]
edges: [{from: a, to: critic}, {from: critic, to: b}]",
    );
    shop.agent("b:*) exit 1 ;;");
    assert_eq!((shop.run().0, shop.json(&["replay", &shop.id()]).0), (2, 2));
}

#[test]
fn a_check_that_fails_and_then_passes_on_one_tree_is_unmeasured() {
    let shop = Workshop::new(
        &simple("gates: {lucky: {probes: [lucky.sh]}}")
            .replace("edges: [", "edges: [{from: done, to: worker, edge_type: retries}, "),
    );
    shop.file("lucky.sh", "[ $MINI_ORK_ROUND = 2 ]");
    assert_eq!(
        shop.run().1["reasons"][0],
        "`lucky` failed on this very tree in an earlier round, and passes now."
    );
}

#[test]
fn what_one_script_leaves_behind_proves_nothing_for_the_next() {
    let shop = Workshop::new(
        &simple("").replace("type: implementer", "type: implementer, gates: [build]"),
    );
    shop.file("gates/build.sh", "touch ~/app");
    shop.file("done.sh", "[ -e ~/app ]");
    assert_eq!(shop.run().0, 1);
}

#[test]
fn a_probe_that_cannot_run_does_not_hide_one_that_fails() {
    let shop = Workshop::new(&simple("gates: {own: {probes: [gone.sh, fail.sh], optional: true}}"));
    shop.file("gone.sh", "exit 127");
    let report = shop.run().1;
    assert_eq!(report["verdict"], "REFUTED", "{}", gates(&report));
}

#[test]
fn a_success_verifier_is_not_mistaken_for_its_namesake() {
    let shop = Workshop::new(&simple(""));
    shop.file("artifact_contract.yaml", "success_verifiers: [done.sh, done.bash]");
    shop.file("done.bash", "exit 1");
    assert_eq!(shop.run().0, 1);
}

#[test]
fn a_resume_notices_a_file_that_a_script_reads() {
    let shop = Workshop::new(&simple(""));
    shop.file("done.sh", "cmp state.txt $MINI_ORK_RECIPE_DIR/wanted.txt");
    shop.file("wanted.txt", "done\n");
    assert_eq!(shop.run().0, 0);
    shop.file("wanted.txt", "other\n");
    assert_eq!(shop.resume(&[]).code, 1);
}
