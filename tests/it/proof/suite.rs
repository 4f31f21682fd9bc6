//! Failures old, new and occasional, and what a judgement costs.

use mini_ork::verdict::Verdict::{Proven, Refuted, Unverified};

use super::Case;
use super::python::{BASE, BUGGY, FIX, FIXED, TEST, library, tests};

/// Python that counts its runs in the sandbox's home, which lasts for one judgement.
const COUNT_RUNS: &str = "\
import os
with open(os.path.expanduser('~/runs'), 'a') as runs:
    runs.write('x')
    run = runs.tell()";

fn with_test(body: &str) -> Case {
    Case::new(&[BASE[0], BASE[1], ("test_other.py", &tests(body))])
}

#[tokio::test(flavor = "multi_thread")]
async fn a_failure_that_the_base_has_too_is_set_apart() {
    let judged = with_test("self.fail()").judge(&[FIX, TEST]).await;
    assert_eq!(judged.is(Proven, "").evidence().old_failures, ["test_other.py::Test::test_it"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_test_that_was_red_is_a_witness_without_being_touched() {
    let judged = Case::new(&[BASE[0], TEST]).judge(&[FIX]).await;
    assert!(!judged.is(Proven, "test_it").notes().contains("the change's own tests"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_test_that_flakes_on_the_base_too_is_set_apart() {
    let judged = with_test(&format!("{COUNT_RUNS}\nassert run % 2")).judge(&[FIX, TEST]).await;
    assert_eq!(judged.is(Proven, "").evidence().flakes, ["test_other.py::Test::test_it"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_test_that_flakes_only_with_the_change_withholds_the_proof() {
    let case = with_test(&format!("{COUNT_RUNS}\nassert run != 2 or calc.mean([4, 5]) == 4"));
    case.judge(&[FIX, TEST]).await.is(Unverified, "failed once with the change");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_witness_must_agree_with_itself_eight_times() {
    let flaky = tests(&format!("{COUNT_RUNS}\nassert calc.mean([4, 5]) == 4.5 or run == 9"));
    library().judge(&[FIX, ("test_new.py", &flaky)]).await.is(Unverified, "is flaky");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_failure_that_needs_the_other_tests_is_no_flake() {
    let polluting = FIXED.replace("    return sum", "    SEEN.append(xs)\n    return sum");
    let polluting = polluting.replace("n * 2", "n * 2 + len(SEEN)") + "SEEN = []\n";
    let case = with_test("assert calc.double(1) == 2");
    case.judge(&[("calc.py", &polluting), TEST]).await.is(Refuted, "test_other.py");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_witness_that_needs_the_other_tests_still_proves() {
    let case = Case::new(&[BASE[0], ("test_a.py", &tests("calc.ready = True"))]);
    let dependent = tests("assert calc.ready and calc.mean([4, 5]) == 4.5");
    case.judge(&[FIX, ("test_new.py", &dependent)]).await.is(Proven, "");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_reported_failure_outranks_a_successful_exit() {
    let case = library().command("python3 -m unittest || true");
    case.judge(&[TEST]).await.is(Refuted, "test_it fails");
}

#[tokio::test(flavor = "multi_thread")]
async fn source_that_exits_before_the_tests_is_refuted() {
    let source = format!("{BUGGY}import os\nos._exit(0)\n");
    library().judge(&[("calc.py", &source), TEST]).await.is(Refuted, "stops the tests");
}

#[tokio::test(flavor = "multi_thread")]
async fn the_whole_suite_runs_three_times_and_twice_once_the_base_is_cached() {
    let case = with_test("print('the slow test ran')");
    assert_eq!(case.judge(&[FIX, TEST]).await.is(Proven, "").runs_printing("slow test ran"), 3);
    assert_eq!(case.judge(&[FIX, TEST]).await.is(Proven, "").runs_printing("slow test ran"), 2);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_cached_failure_that_has_gone_excuses_nothing() {
    let case = with_test("import os\nassert os.listdir('vendor') and calc.double(3) == 6");
    case.project.write(&[(".git/info/exclude", "vendor\n")]);
    case.judge(&[FIX]).await;
    case.project.write(&[("vendor/installed", "")]);

    let source = FIXED.replace("n * 2", "n + 4");
    case.judge(&[("calc.py", &source), TEST]).await.is(Refuted, "test_other.py");
}
