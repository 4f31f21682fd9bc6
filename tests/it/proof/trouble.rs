//! Machines and commands that misbehave give no verdict, or the right one.

use std::time::Duration;

use mini_ork::config::Isolation;
use mini_ork::verdict::Verdict::{Proven, Refuted, Unverified};

use super::Case;
use super::python::{BASE, BUGGY, FIX, FIXED, TEST, library, tests};

async fn expect_unverified(case: Case, test: &str, reason: &str) {
    case.judge(&[FIX, ("test_new.py", &tests(test))]).await.is(Unverified, reason);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_hang_ends_at_the_time_limit() {
    let case = library().settings("certify: {time_limit: 2s}");
    expect_unverified(case, "__import__('time').sleep(600)", "did not finish in time").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_test_that_is_killed_or_outgrows_its_memory_has_not_failed() {
    expect_unverified(library(), "import os\nos.kill(os.getpid(), 9)", "137").await;

    let mut case = library();
    case.safety.limits.memory_mb = 100;
    let hoard = "hoard = b'x' * (300 << 20)\n__import__('time').sleep(60)";
    expect_unverified(case, hoard, "memory limit").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_full_disk_has_not_failed_a_test() {
    expect_unverified(library(), "open('/dev/full', 'wb', 0).write(b'x')", "disk is full").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_flood_of_output_is_cut_off_and_kept_out_of_the_log() {
    let flood = tests("for _ in range(2048): print('x' * (1 << 20), end='')");
    let judged = library().judge(&[FIX, ("test_new.py", &flood)]).await;
    assert!(judged.is(Unverified, "output limit").log.len() < 200_000);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_repository_with_no_tests_to_find_says_what_to_set() {
    let judged = Case::new(&[("main.c", "")]).judge(&[("main.c", "int x;")]).await;
    assert!(
        judged
            .is(Unverified, "No test command")
            .gate
            .next_step
            .as_ref()
            .unwrap()
            .contains("commands.test")
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn failing_setup_is_quoted_and_is_not_the_changes_fault() {
    let judged = library()
        .settings("commands: {setup: echo no such package; false}")
        .judge(&[FIX, TEST])
        .await;
    assert!(
        judged.is(Unverified, "Set-up of the base").gate.findings[0].message.contains("no such")
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn tests_that_write_and_an_abandoned_judgement_leave_the_checkout_alone() {
    let case = library();
    let vandal = tests("open('calc.py', 'w').close()\n__import__('time').sleep(600)");
    let (change, log) = (case.change(&[FIX, ("test_new.py", &vandal)]), case.log());
    let mut judge = case.judge_for_base().await;

    assert!(
        tokio::time::timeout(Duration::from_secs(2), judge.tests(&change, &log)).await.is_err()
    );

    assert_eq!(case.project.git(&["status", "--porcelain", "--ignored"]), "");
    case.judge(&[TEST]).await.is(Refuted, "");
}

#[tokio::test(flavor = "multi_thread")]
async fn without_a_sandbox_tests_of_another_copy_are_unmeasured() {
    let mut case = library();
    case.safety.sandbox = Isolation::None;
    case.judge(&[FIX, TEST]).await.is(Proven, "");

    let installed = case.project.write_outside("installed/calc.py", BUGGY);
    let redirect = format!(
        "import sys\nsys.path.insert(0, {:?})\n",
        installed.parent().unwrap().to_str().unwrap()
    );
    case.project.commit(&[("test_calc.py", &(redirect + BASE[1].1))]);
    case.judge(&[("calc.py", FIXED), TEST]).await.is(Unverified, "do not load the source");
}
