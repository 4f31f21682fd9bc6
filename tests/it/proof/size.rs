//! Changes and suites that are larger than some limit, which must not bend the verdict.

use mini_ork::verdict::Hold;
use mini_ork::verdict::Verdict::{Proven, Unverified, Vacuous};

use super::Case;
use super::python::{BUGGY, FIX, FIXED, OLD_TESTS, TEST, library, tests};

/// `piece` so many times, each with its number in place of `%`.
fn many(times: usize, piece: &str) -> String {
    (0..times).map(|n| piece.replace('%', &n.to_string())).collect::<Vec<_>>().concat()
}

fn too_large(code: &str) -> String {
    format!("{code}# {}\n", "x".repeat(4 << 20))
}

#[tokio::test(flavor = "multi_thread")]
async fn no_proof_rests_on_code_that_is_too_large_to_read() {
    let cheat = BUGGY.replace("(xs):\n", "(xs):\n    if xs == [4, 5]:\n        return 4.5\n");
    let judged = library().judge(&[("calc.py", &too_large(&cheat)), TEST]).await;
    judged.is(Unverified, "needs the change to calc.py, but code is read only up to 4 MiB a file");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_fix_is_proven_beside_code_that_is_too_large_to_read() {
    let judged = library().judge(&[FIX, TEST, ("generated.py", &too_large("A = 1\n"))]).await;
    let hunks = &judged.is(Proven, "1 of 2 hunks").evidence().hunks;
    assert_eq!(hunks[1].hold.to_string(), "unproven: code is read only up to 4 MiB a file");
}

#[tokio::test(flavor = "multi_thread")]
async fn code_in_another_encoding_hides_no_special_case() {
    let cheat = BUGGY.replace("(xs):\n", "(xs):\n    if xs == [4, 5]:\n        return 4.5\n");
    let judge = async |(path, text): (&str, &str), other| {
        let case = library();
        let latin = [b"# coding: latin-1\n# \xe9\n", text.as_bytes()].concat();
        std::fs::write(case.project.dir.join(path), latin).unwrap();
        case.judge(&[other]).await
    };
    let source = ("calc.py", &*cheat);
    judge(source, TEST).await.is(Unverified, "code is read only as UTF-8 with no NUL byte");
    judge(TEST, source).await.is(Unverified, "a test's input");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_failure_whose_output_is_crowded_out_holds_no_hunk() {
    let red = format!(
        "import unittest, calc\nclass Test(unittest.TestCase):\n{}",
        many(510, "    def test_%(self): self.fail()\n")
    );
    let first = "class First(unittest.TestCase):\n    def test_first(self): calc.has_run = True\n";
    let case = Case::new(&[("calc.py", BUGGY), ("test_a.py", &(red + first))]);
    // Since it needs the other tests, each of its runs has all the old failures too.
    let test = tests("assert calc.has_run and calc.mean([2, 4], exact=True) == 3");
    let idle = BUGGY.replace("mean(xs)", "mean(xs, exact=False)");
    let judged = case.judge(&[("calc.py", &idle), ("test_new.py", &test)]).await;
    judged.is(Vacuous, "none checks");
    assert!(judged.notes().contains("510 tests already fail on the base, and 200 of them"));
}

#[tokio::test(flavor = "multi_thread")]
async fn two_guards_against_one_bug_are_found_among_many_hunks() {
    let module = |guard: &str, step: &str| {
        format!(
            "def low(n):\n    return {guard}\n\n\n{}def f(n):\n    n = low(n)\n    print(n)\n    return {guard}\n",
            many(12, &format!("def g%(n):\n    return {step}\n\n\n"))
        )
    };
    let old_test = tests("assert calc.f(1) == 1");
    let case = Case::new(&[("calc.py", &module("n", "n")), ("test_f.py", &old_test)]);
    let test = tests("assert calc.f(-3) == 0");
    let change = [("calc.py", &*module("max(n, 0)", "-n")), ("test_new.py", &test)];
    case.judge(&change).await.is(Proven, "2 of 14 hunks");
}

#[tokio::test(flavor = "multi_thread")]
async fn hunks_that_the_mutants_do_not_reach_are_not_called_vacuous() {
    let source = format!("{BUGGY}{}", many(21, "def g%(n):\n    return n + 1\n"));
    let test = tests(&many(21, "assert callable(calc.g%)\n"));
    let judged = library().judge(&[("calc.py", &source), ("test_new.py", &test)]).await;
    judged.is(Unverified, "the limit of 20 mutants left 1 hunk untried");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_change_of_indentation_is_told_from_many_changed_comments() {
    let module = |remark: &str, indent: &str| {
        let filler = many(20, &format!("def g%(n):\n    return n  # {remark}\n\n\n"));
        format!("{filler}def f(xs):\n    for x in xs:\n        print(x)\n{indent}return x\n")
    };
    let case = Case::new(&[("calc.py", &module("a", "        ")), ("test_f.py", &tests("pass"))]);
    let test = tests("assert calc.f([1, 2]) == 2");
    let judged = case.judge(&[("calc.py", &module("b", "    ")), ("test_new.py", &test)]).await;
    let hunks = &judged.is(Proven, "1 of 21 hunks").evidence().hunks;
    let comment = Hold::Unproven { why: "only comments or layout changed".to_owned() };
    assert!(hunks[..20].iter().all(|hunk| hunk.hold == comment), "{hunks:?}");
    assert!(judged.evidence().sections()[1].1[0].starts_with("calc.py:84 held by"));
}

#[tokio::test(flavor = "multi_thread")]
async fn many_tests_are_found_again_after_a_move_and_only_some_are_tried_as_witnesses() {
    let old = OLD_TESTS.to_owned() + &many(50, "    def test_old_%(self): calc.double(%)\n");
    let new = many(70, "    def test_new_%(self): assert calc.mean([%, 1 + %]) > %\n");
    let case = Case::new(&[("calc.py", BUGGY), ("test_calc.py", &old)]);
    let change = [("calc.py", FIXED), ("test_calc.py", Case::GONE), ("test_b.py", &(old + &new))];
    let notes = case.judge(&change).await.is(Proven, "and 59 other tests").notes();
    assert!(notes.contains("70 tests do not pass on the old source, and 60 of them"), "{notes}");
}
