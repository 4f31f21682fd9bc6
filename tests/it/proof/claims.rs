//! The claims other than `fix`.

use mini_ork::verdict::Claim::{Docs, Refactor, Tests};
use mini_ork::verdict::Verdict::{Proven, Refuted, Unverified, Vacuous};

use super::Case;
use super::python::{BASE, BUGGY, FIX, OLD_TESTS, TEST, library, tests};

#[tokio::test(flavor = "multi_thread")]
async fn a_refactoring_is_proven_where_the_old_tests_catch_its_mutants() {
    let source = BUGGY.replace("n * 2", "n + n");
    library().claiming(Refactor).judge(&[("calc.py", &source)]).await.is(Proven, "test_double");

    let untested = Case::new(&[BASE[0], ("test_a.py", &tests("assert calc.mean([1]) == 1"))]);
    untested.claiming(Refactor).judge(&[("calc.py", &source)]).await.is(Vacuous, "none of them");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_refactoring_cannot_have_its_expectations_rewritten() {
    let (source, old_tests) = (BUGGY.replace("n * 2", "n * 3"), OLD_TESTS.replace(", 8", ", 12"));
    let case = library().claiming(Refactor).accepting_test_changes();
    case.judge(&[("calc.py", &source), ("test_calc.py", &old_tests)])
        .await
        .is(Unverified, "rewrites");
}

#[tokio::test(flavor = "multi_thread")]
async fn new_tests_are_proven_if_they_catch_a_mutant_and_come_alone() {
    let case = library().claiming(Tests);
    let (sharp, blunt) = (tests("assert calc.double(5) == 10"), tests("assert calc.double"));
    case.judge(&[("test_new.py", &sharp)]).await.is(Proven, "catches a mutant");
    case.judge(&[("test_new.py", &blunt)]).await.is(Vacuous, "none of them");
    case.judge(&[FIX, TEST]).await.is(Vacuous, "alters calc.py");
}

#[tokio::test(flavor = "multi_thread")]
async fn prose_is_proven_if_its_links_hold_and_it_comes_alone() {
    let readme = "See [use](docs/guide.md#use) and [an old gap](gone.md).\n";
    let case =
        Case::new(&[BASE[0], ("README.md", readme), ("docs/guide.md", "# Use\n")]).claiming(Docs);

    let better = ("docs/guide.md", "# Use\nCall [it](../calc.py).\n");
    case.judge(&[better]).await.is(Proven, "Only prose");
    case.judge(&[better, FIX]).await.is(Vacuous, "alters calc.py");
    case.judge(&[("docs/guide.md", "# Usage\n")])
        .await
        .is(Refuted, "README.md to docs/guide.md#use");
}
