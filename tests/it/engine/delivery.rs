//! Where proven and unproven work goes.

use super::simple;
use crate::support::Workshop;

#[test]
fn commit_and_merge_both_leave_a_branch_and_the_checkout_where_it_was() {
    for delivery in ["commit", "merge"] {
        let shop = Workshop::new(&simple(&format!("delivery: {delivery}")));
        let head = shop.project.git(&["rev-parse", "HEAD"]);
        assert_eq!((shop.run().0, shop.branches().as_str()), (0, "mini-ork/[run]"));
        assert_eq!(shop.project.git(&["rev-parse", "HEAD"]), head);
    }
}

#[test]
fn a_bundle_holds_the_verified_commit_and_the_repositorys_choice_wins() {
    let shop = Workshop::new(&simple("delivery: push"));
    shop.project.commit(&[(".github/mini-ork.yml", "delivery: bundle")]);

    let (code, report) = shop.run();

    assert_eq!((code, shop.branches().as_str()), (0, ""));
    shop.project.git(&[
        "fetch",
        shop.evidence("change.bundle").to_str().unwrap(),
        &format!("mini-ork/{}", shop.id()),
    ]);
    assert_eq!(report["head"], shop.project.git(&["rev-parse", "FETCH_HEAD"]));
    assert_eq!(shop.project.git(&["show", "FETCH_HEAD:state.txt"]), "done");
}

#[test]
fn a_push_that_fails_keeps_the_verdict_and_the_work_and_a_resume_only_pushes() {
    let shop = Workshop::new(&simple("delivery: push"));
    let remote = shop.project.outside("remote.git");
    shop.project.git(&["remote", "add", "origin", remote.to_str().unwrap()]);

    let (code, report) = shop.run();

    assert_eq!(
        (code, report["status"].as_str(), report["verdict"].as_str()),
        (4, Some("failed"), Some("PROVEN"))
    );
    assert!(
        std::fs::read_to_string(shop.note())
            .unwrap()
            .contains("The delivery failed: `git push` says")
    );
    assert_eq!(shop.branches(), "mini-ork/[run]");
    shop.project.git(&["init", "-q", "--bare", remote.to_str().unwrap()]);
    assert_eq!((shop.resume(&[]).code, shop.trace().len()), (0, 1));
    assert!(
        shop.project.git(&["ls-remote", "origin"]).starts_with(report["head"].as_str().unwrap())
    );
}

#[test]
fn the_policy_and_the_strategy_decide_what_becomes_of_a_refuted_patch() {
    for (policy, strategy, edit, expected) in [
        ("", "revert_branch", "half", ("failed", "", false)),
        ("failure_policy: rollback", "revert_branch", "half", ("escalated", "", true)),
        (
            "failure_policy: rollback",
            "keep_branch",
            "half",
            ("escalated", "mini-ork-unproven/[run]", true),
        ),
        (
            "failure_policy: escalate",
            "revert_branch",
            "half",
            ("escalated", "mini-ork-unproven/[run]", true),
        ),
        (
            "failure_policy: escalate",
            "keep_branch",
            "ghp_$(seq -s '' 10 27)",
            ("escalated", "", true),
        ),
    ] {
        let shop = Workshop::new(&simple(&format!("rollback_strategy: {strategy}")));
        shop.file("artifact_contract.yaml", policy);
        shop.agent(&format!("worker:*) echo {edit} >state.txt ;;"));
        let (code, report) = shop.run();
        assert_eq!(
            (report["status"].as_str().unwrap(), shop.branches().as_str(), shop.note().exists()),
            expected
        );
        assert!(code == 1 && shop.evidence("change.patch").exists());
    }
}
