//! Tests that a model wrote from the kickoff alone.

use mini_ork::proof::BlindKind::{Reproduction, Variation};
use mini_ork::verdict::Level;
use mini_ork::verdict::Verdict::{Proven, Unverified, Vacuous};

use super::python::{BUGGY, FIX, TEST, library, tests};
use super::{Case, rust};

const OWN_TESTS: &str = "the change's own tests";

#[tokio::test(flavor = "multi_thread")]
async fn a_reproduction_is_a_marked_witness_and_costs_no_run_of_the_suite() {
    let case =
        library().command("python3 -m unittest -v").blind(Reproduction, "test_issue.py", TEST.1);
    let judged = case.judge(&[FIX, TEST]).await;
    assert_eq!(
        judged.is(Proven, "test_issue.py").evidence().witnesses,
        ["test_issue.py::Test::test_it (the reproduction)", "test_new.py::Test::test_it"]
    );
    assert!(!judged.notes().contains(OWN_TESTS));
    assert_eq!(judged.runs_printing("test_double"), 3);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_reproduction_that_still_fails_holds_the_change_back_and_says_why() {
    let case = library().blind(Reproduction, "test_issue.py", &tests("assert calc.mean([]) == 0"));
    let judged = case.judge(&[FIX, TEST]).await;
    let finding = &judged.is(Unverified, "The reproduction, test_issue.py").gate.findings[0];
    assert!(finding.level == Level::Failure && finding.message.contains("ZeroDivision"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_variation_catches_a_narrow_fix_and_stays_hidden() {
    let narrow = BUGGY.replace("// len(xs)", "/ 2 if max(xs) < 9 else sum(xs) // len(xs)");
    let variation = tests("assert calc.mean([7001, 7002]) == 7001.5");
    let case = library().blind(Variation, "test_secret.py", &variation);
    let judged = case.judge(&[("calc.py", &narrow), TEST]).await;
    let gate = &judged.is(Unverified, "hidden variation").gate;
    assert_eq!(gate.findings[0].level, Level::Failure);
    let told = format!("{gate:?}");
    assert!(!told.contains("7001") && !told.contains("secret"), "{told}");
}

#[tokio::test(flavor = "multi_thread")]
async fn blind_tests_that_do_not_fail_on_the_base_or_cannot_be_used_change_no_verdict() {
    let case = library()
        .blind(Reproduction, "test_issue.py", &tests("assert calc.mean([4, 5]) == 4"))
        .blind(Variation, "test_broken.py", "def (")
        .blind(Variation, "test_calc.py", &tests("assert False"))
        .blind(Variation, "../test_outside.py", &tests("assert False"))
        .blind(Variation, "conftest.py", "raise SystemExit");
    case.judge(&[FIX]).await.is(Vacuous, "no test fails");
    assert!(case.judge(&[FIX, TEST]).await.is(Proven, "").notes().contains(OWN_TESTS));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_change_cannot_replace_the_reproduction_with_a_file_of_its_own() {
    let case = library().blind(Reproduction, TEST.0, &tests("assert calc.mean([]) == 0"));
    case.judge(&[FIX, TEST]).await.is(Unverified, "still fails");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_blind_file_that_breaks_the_harness_does_not_refute() {
    let vandal =
        tests("assert calc.mean([4, 5]) == 4.5") + "unittest.TestCase.assertEqual = print\n";
    library()
        .blind(Reproduction, "test_issue.py", &vandal)
        .judge(&[FIX, TEST])
        .await
        .is(Proven, "");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_reproduction_of_a_feature_need_not_build_on_the_base() {
    let source = |more| rust::library(3, more, &[rust::OLD_TEST]);
    let test = "#[test]\nfn doubles() { assert_eq!(calc::double(4), 8); }\n";
    let case = Case::new(&[("Cargo.toml", rust::MANIFEST), ("src/lib.rs", &source(""))]).blind(
        Reproduction,
        "tests/issue.rs",
        test,
    );
    let judged =
        case.judge(&[("src/lib.rs", &source("pub fn double(n: u8) -> u8 { n * 2 }"))]).await;
    assert_eq!(
        judged.is(Proven, "").evidence().witnesses,
        ["tests/issue.rs::doubles (the reproduction)"]
    );

    let judged =
        case.judge(&[("src/lib.rs", &source("pub fn twice(n: u8) -> u8 { n * 2 }"))]).await;
    assert!(judged.is(Unverified, "still fails").gate.findings[0].message.contains("E0425"));
}
