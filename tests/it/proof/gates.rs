//! What a run asks of the judge beside the verdict on a change's own tests.

use mini_ork::proof::Guard;
use mini_ork::sandbox::Command;
use mini_ork::verdict::Outcome::{self, Failed, NotApplicable, Passed, Proves, Unmeasured};
use mini_ork::verdict::Verdict::{Proven, Unverified, Vacuous};
use mini_ork::workspace::Worktree;

use super::python::{BASE, BUGGY, FIX, FIXED, TEST, library, tests};
use super::{Case, Files};

fn with_extra_test(test: &str) -> Case {
    Case { extra_tests: vec![("test_issue.py".into(), test.into())], ..library() }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_test_that_is_kept_out_of_the_change_can_prove_it() {
    let judged = with_extra_test(TEST.1).judge(&[FIX]).await;
    assert!(judged.is(Proven, "test_issue.py").notes().contains("the change's own tests"));
}

#[tokio::test(flavor = "multi_thread")]
async fn an_extra_test_that_still_fails_never_refutes() {
    let judged = with_extra_test(&tests("assert calc.mean([]) == 0")).judge(&[FIX, TEST]).await;
    assert!(judged.is(Unverified, "still fails").gate.findings[0].message.contains("ZeroDivision"));
}

#[tokio::test(flavor = "multi_thread")]
async fn an_extra_test_that_passes_on_the_base_changes_no_verdict() {
    with_extra_test(&tests("assert calc.mean([4, 5]) == 4"))
        .judge(&[FIX])
        .await
        .is(Vacuous, "no test fails");
}

#[tokio::test(flavor = "multi_thread")]
async fn preflight_passes_a_red_suite_and_stops_at_one_that_cannot_run() {
    let preflight =
        async |case: Case| case.judge_for_base().await.preflight(&case.log()).await.unwrap();

    assert_eq!(preflight(Case::new(&[BASE[0], TEST])).await, None);
    let gate = preflight(library().command("no-such-runner")).await.unwrap();
    assert!(gate.outcome == Unmeasured && gate.summary.contains("no-such-runner"), "{gate:?}");
}

#[tokio::test(flavor = "multi_thread")]
async fn an_agent_gets_its_own_copy_of_what_setup_installed() {
    let test = tests("import vendor.dependency\nassert calc.mean([4, 5]) == 4.5");
    let case = library().settings("commands: {setup: 'mkdir vendor; touch vendor/dependency.py'}");
    let change = case.change(&[FIX, ("test_new.py", &test)]);
    let (mut judge, sandbox, (repo, base)) =
        (case.judge_for_base().await, case.sandbox().await, case.base());
    let mut worktree = Worktree::create(&repo, &case.project.outside("agent"), base).unwrap();
    let mut view =
        sandbox.enclose(&worktree, &case.project.dir, &case.project.outside("agent-home")).unwrap();

    judge.furnish(&mut worktree, &mut view).await.unwrap();

    let script = format!("{} && echo 1/0 >>vendor/dependency.py", judge.test_command().unwrap());
    let finished = sandbox.run(&view, &Command::shell(&script)).await.unwrap();
    assert!(finished.exit.is_success(), "{}", finished.output);
    assert_eq!(worktree.snapshot().unwrap(), repo.tree_of(base).unwrap());
    case.judged(judge.tests(&change, &case.log()).await.unwrap()).is(Proven, "");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_guard_blames_the_change_only_for_what_is_new() {
    let old_fault = format!("{BUGGY}# TODO old\n");
    let case =
        Case::new(&[("calc.py", &old_fault)]).settings("commands: {lint: '! grep -Hn TODO *.py'}");
    let mut judge = case.judge_for_base().await;
    let mut outcome = async |guard, source: &str| {
        let change = case.change(&[("calc.py", source)]);
        judge.guard(guard, &change, &case.log()).await.unwrap().outcome
    };

    assert_eq!(outcome(Guard::Lint, FIXED).await, Passed);
    assert_eq!(outcome(Guard::Lint, &format!("\n{old_fault}")).await, Passed);
    assert_eq!(outcome(Guard::Lint, &format!("{old_fault}# TODO new\n")).await, Failed);
    assert_eq!(outcome(Guard::Typecheck, FIXED).await, NotApplicable);
}

#[tokio::test(flavor = "multi_thread")]
async fn metamorphic_relations_come_from_the_base() {
    let spec = r#"{"target": {"module": "calc", "function": "tidy"}, "seed_inputs": ["a    b"],
                   "relations": ["idempotence", "determinism"]}"#;
    let spec = ("metamorphic-spec.json", spec);
    let once = ("calc.py", "def tidy(s):\n    return s.replace('  ', ' ')\n");
    let fully = ("calc.py", "def tidy(s):\n    return ' '.join(s.split())\n");
    let outcome = async |base: Files<'_>, change: Files<'_>| {
        let case = Case::new(base);
        let change = case.change(change);
        case.judge_for_base().await.metamorphic(&change, &case.log()).await.unwrap().outcome
    };

    assert_eq!(outcome(&[once, spec], &[fully]).await, Proves);
    assert_eq!(outcome(&[fully, spec], &[once, (spec.0, Case::GONE)]).await, Failed);
    assert_eq!(outcome(&[fully, spec], &[("notes.md", "")]).await, Passed);
    assert_eq!(outcome(&[once], &[fully, spec]).await, Outcome::Vacuous);
    assert_eq!(outcome(&[once, (spec.0, "{")], &[fully]).await, Unmeasured);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_new_complaint_is_seen_among_very_many_old_ones() {
    let lint =
        "seq 9999 | sed s/^/old.py:/; grep -H TODO calc.py; seq 9999 | sed s/^/old.py:/; false";
    let case = library().settings(format!("commands: {{lint: '{lint}'}}"));
    let change = case.change(&[("calc.py", &format!("{FIXED}# TODO\n"))]);
    let gate = case.judge_for_base().await.guard(Guard::Lint, &change, &case.log()).await.unwrap();
    assert_eq!(gate.outcome, Failed);
}
