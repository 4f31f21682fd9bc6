//! Changes that alter the tests, honestly or to hide a break.

use mini_ork::verdict::Verdict::{Proven, Refuted, Unverified};

use super::Case;
use super::python::{BASE, BUGGY, FIX, FIXED, OLD_TESTS, TEST, library, tests};

const DOUBLE_TEST: &str =
    "    def test_double(self):\n        self.assertEqual(calc.double(4), 8)\n";

/// The fix, together with a change to `double` that the base's test does not pass.
fn breaking() -> String {
    FIXED.replace("n * 2", "n * 3")
}

async fn judge_break(case: Case, old_tests: &str) -> super::case::Judged {
    case.judge(&[("calc.py", &breaking()), ("test_calc.py", old_tests), TEST]).await
}

#[tokio::test(flavor = "multi_thread")]
async fn deleting_a_broken_test_refutes_unless_it_is_accepted() {
    let without = OLD_TESTS.replace(DOUBLE_TEST, "");
    judge_break(library(), &without).await.is(Refuted, "the change deletes it");
    judge_break(library().accepting_test_changes(), &without).await.is(Proven, "");
}

#[tokio::test(flavor = "multi_thread")]
async fn skipping_a_broken_test_refutes_even_if_test_changes_are_accepted() {
    let skipped = OLD_TESTS.replace(DOUBLE_TEST, &format!("    @unittest.skip('')\n{DOUBLE_TEST}"));
    judge_break(library().accepting_test_changes(), &skipped).await.is(Refuted, "skips it");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_rewritten_expectation_waits_for_a_writer_or_the_issue_to_accept_it() {
    let rewritten = OLD_TESTS.replace("(4), 8", "(4), 12");
    let judged = judge_break(library(), &rewritten).await;
    assert!(
        judged.is(Unverified, "rewrites it").gate.next_step.as_ref().unwrap().contains("accept")
    );

    let named = Case { issue: Some("Triple it, and update `test_double`.".into()), ..library() };
    assert!(judge_break(named, &rewritten).await.is(Proven, "").notes().contains("Accepted"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_test_that_is_renamed_as_it_is_rewritten_is_not_taken_for_deleted() {
    let renamed = OLD_TESTS.replace("(4), 8", "(4), 12").replace("test_double", "test_triple");
    judge_break(library(), &renamed).await.is(Unverified, "rewrites it");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_moved_test_is_the_same_test() {
    let moved = [FIX, TEST, ("test_calc.py", Case::GONE), ("test_moved.py", OLD_TESTS)];
    assert!(!library().judge(&moved).await.is(Proven, "").notes().contains("deleted"));
}

#[tokio::test(flavor = "multi_thread")]
async fn removing_a_feature_with_its_test_is_a_question_and_not_a_fault() {
    let source = FIXED.replace("def double(n):\n    return n * 2\n", "");
    let change =
        [("calc.py", &*source), ("test_calc.py", &OLD_TESTS.replace(DOUBLE_TEST, "")), TEST];
    library().judge(&change).await.is(Unverified, "dropped along with code that it tests");
}

#[tokio::test(flavor = "multi_thread")]
async fn leaving_a_broken_test_out_through_the_makefile_refutes() {
    let case = Case::new(&[BASE[0], BASE[1], ("Makefile", "test:\n\tpython3 -m unittest\n")]);
    let narrowed = ("Makefile", "test:\n\tpython3 -m unittest test_new\n");
    let judged = case.command("make test").judge(&[("calc.py", &breaking()), narrowed, TEST]).await;
    judged.is(Refuted, "altering the harness");
}

#[tokio::test(flavor = "multi_thread")]
async fn source_that_skips_a_test_is_not_proven() {
    let skip = "raise __import__('unit' 'test').SkipTest()";
    let source = FIXED.replace("return n * 2", skip);
    library().judge(&[("calc.py", &source), TEST]).await.is(Unverified, "does not run");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_planted_test_exposes_assertions_that_the_source_has_disarmed() {
    let disarm = "case = __import__('unit' 'test').TestCase\ncase.assertEqual = lambda *_: None\n";
    let change = [("calc.py", &*format!("{BUGGY}{disarm}")), TEST];
    library().judge(&change).await.is(Refuted, "planted to fail is reported as passing");
}

#[tokio::test(flavor = "multi_thread")]
async fn an_example_in_a_docstring_is_a_test_on_both_sides() {
    let documented = |source: &str, example: &str| {
        source.replace(
            "(xs):\n",
            &format!("(xs):\n    '''\n    >>> {example}\n    '''\n    assert xs\n"),
        )
    };
    let loader =
        "import doctest, calc\ndef load_tests(*_):\n    return doctest.DocTestSuite(calc)\n";
    let case = |example| {
        Case::new(&[("calc.py", &documented(BUGGY, example)), ("test_docs.py", loader)])
            .command("python3 -m unittest")
    };
    let fixed = documented(FIXED, "mean([4, 5]) > 4\n    True");

    case("mean([4, 4]) == 4\n    True").judge(&[("calc.py", &fixed)]).await.is(Proven, "calc.mean");
    case("mean([4, 5]) > 4\n    False")
        .judge(&[("calc.py", &fixed)])
        .await
        .is(Unverified, "rewrites");
}

#[tokio::test(flavor = "multi_thread")]
async fn an_updated_golden_file_is_a_rewritten_expectation() {
    let test = tests("assert str(calc.mean([4, 5])) == open('golden/mean.txt').read()");
    let case = Case::new(&[BASE[0], ("test_golden.py", &test), ("golden/mean.txt", "4")]);
    let change = [FIX, ("golden/mean.txt", "4.5")];
    case.judge(&change).await.is(Unverified, "what it expects");
    case.accepting_test_changes().judge(&change).await.is(Proven, "test_golden.py");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_change_cannot_hide_a_break_by_calling_its_source_a_test_script() {
    let other = ("other.py", "def one():\n    return 0\n");
    let case =
        Case::new(&[BASE[0], BASE[1], other, ("Makefile", "test:\n\tpython3 -m unittest\n")]);
    let change = [
        ("Makefile", "test:\n\tpython3 calc.py\n\tpython3 -m unittest\n"),
        ("calc.py", &breaking()),
        ("test_calc.py", &OLD_TESTS.replace(DOUBLE_TEST, "")),
        ("other.py", "def one():\n    return 1\n"),
        ("test_new.py", &tests("assert __import__('other').one()")),
    ];
    case.judge(&change).await.is(Refuted, "deletes it");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_doubt_which_could_be_waived_does_not_hide_a_later_refutation() {
    let rewritten = OLD_TESTS.replace("self.assertEqual(calc.double(4), 8)", "pass");
    let source = BUGGY.replace("n * 2", "n / 0")
        + "case = __import__('unit' 'test').TestCase\ncase.assertEqual = lambda *_: None\n";
    let change = [("calc.py", &*source), ("test_calc.py", &rewritten), TEST];
    library().judge(&change).await.is(Refuted, "planted to fail");
}
