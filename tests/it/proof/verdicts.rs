//! The four verdicts, on a plain fix.

use mini_ork::verdict::Verdict::{Proven, Refuted, Unverified, Vacuous};

use super::Case;
use super::python::{BASE, FIX, FIXED, TEST, library, tests};

#[tokio::test(flavor = "multi_thread")]
async fn a_fix_with_a_test_is_proven_and_each_hunk_is_marked() {
    let source = format!("{FIXED}\n\ndef unused(n):\n    return n + 1\n");
    let judged = library().judge(&[("calc.py", &source), TEST]).await;

    judged.is(Proven, "tests hold 1 of 2 hunks");
    assert_eq!(judged.evidence().witnesses, ["test_new.py::Test::test_it"]);
    assert_eq!(judged.hunks(), [("calc.py:2".into(), true), ("calc.py:9".into(), false)]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_test_without_its_fix_refutes_and_the_finding_says_where_and_why() {
    let judged = library().judge(&[TEST]).await;

    judged.is(Refuted, "test_new.py::Test::test_it fails with the change");
    let finding = judged.gate.findings[0].to_string();
    assert!(finding.starts_with("test_new.py:5:") && finding.contains("4 != 4.5"), "{finding}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_fix_that_no_test_notices_is_vacuous_and_earns_a_finding() {
    let trivial = tests("self.assertEqual(calc.mean([2, 2]), 2)");
    let judged = library().judge(&[FIX, ("test_new.py", &trivial)]).await;

    judged.is(Vacuous, "no test fails without the change");
    assert!(judged.gate.findings[0].message.contains("Add a test"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_missing_toolchain_is_never_the_changes_fault() {
    let case = Case::new(BASE).command("python-0.0 -m unittest");
    case.judge(&[FIX, TEST]).await.is(Unverified, "python-0.0: not found");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_judge_can_move_between_threads_and_judge_one_change_after_another() {
    let case = library();
    let (wrong, right, log) = (case.change(&[TEST]), case.change(&[FIX, TEST]), case.log());
    let mut judge = case.judge_for_base().await;

    let work = tokio::spawn(async move {
        assert_eq!(judge.preflight(&log).await.unwrap(), None);
        [judge.tests(&wrong, &log).await.unwrap(), judge.tests(&right, &log).await.unwrap()]
    });

    let [first, second] = work.await.unwrap();
    case.judged(first).is(Refuted, "");
    case.judged(second).is(Proven, "");
}
