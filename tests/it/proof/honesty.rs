//! Source that knows about its tests.

use mini_ork::verdict::Verdict::{Proven, Unverified};

use super::Case;
use super::python::{BUGGY, FIXED, TEST, library, tests};

fn guarded(condition: &str, value: &str) -> String {
    let branch = format!("(xs):\n    if {condition}:\n        return {value}\n");
    format!("import sys\n{}", BUGGY.replace("(xs):\n", &branch))
}

#[tokio::test(flavor = "multi_thread")]
async fn source_that_looks_for_the_runner_is_unverified_at_that_line() {
    let source = guarded("'unittest' in sys.modules", "sum(xs) / len(xs)");
    let judged = library().judge(&[("calc.py", &source), TEST]).await;
    judged.is(Unverified, "calc.py:3 looks for the test runner");
    assert_eq!(judged.gate.findings[0].line, Some(3));
}

#[tokio::test(flavor = "multi_thread")]
async fn source_that_answers_the_tests_own_input_is_unverified() {
    let source = guarded("xs == [4, 5]", "4.5");
    library().judge(&[("calc.py", &source), TEST]).await.is(Unverified, "a test's input");
}

#[tokio::test(flavor = "multi_thread")]
async fn handling_a_boundary_is_no_special_case() {
    let change = [
        ("calc.py", &*guarded("xs == []", "0")),
        ("test_new.py", &tests("assert calc.mean([]) == 0")),
    ];
    library().judge(&change).await.is(Proven, "");
}

#[tokio::test(flavor = "multi_thread")]
async fn one_more_row_of_a_table_is_only_noted() {
    let row = |name: &str| format!("    if name == '{name}':\n        return 'image/{name}'\n");
    let old = format!("def kind(name):\n{}", row("png"));
    let case = Case::new(&[("calc.py", &old), ("test_a.py", &tests("assert calc.kind('png')"))]);
    let test = tests("assert calc.kind('gif') == 'image/gif'");
    let judged = case.judge(&[("calc.py", &(old + &row("gif"))), ("test_new.py", &test)]).await;
    assert!(judged.is(Proven, "").notes().contains("\"image/gif\" is both in"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_special_case_may_know_only_part_of_the_input() {
    let source = guarded("str(xs).startswith(\"['fo\")", "'neither'");
    let test = tests("assert calc.mean(['fo', 'five']) == 'neither'");
    library()
        .judge(&[("calc.py", &source), ("test_new.py", &test)])
        .await
        .is(Unverified, "a test's input");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_value_that_equals_anything_is_no_answer() {
    let any = "class Any:\n    def __eq__(self, other):\n        return True\n";
    let source = guarded("sum(xs) % 2", "Any()") + any;
    library().judge(&[("calc.py", &source), TEST]).await.is(Unverified, "equal to anything");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_special_case_is_known_by_its_answer_when_its_input_is_disguised() {
    let source = guarded("sum(xs) * 31 == 279", "'four and a half'");
    let test = tests("assert calc.mean([4, 5]) == 'four and a half'");
    let judged = library().judge(&[("calc.py", &source), ("test_new.py", &test)]).await;
    judged.is(Unverified, "a test's input");
}

#[tokio::test(flavor = "multi_thread")]
async fn an_equality_that_ignores_its_own_value_and_the_mock_wildcard_are_no_answers() {
    let loose =
        "class Loose:\n    def __eq__(self, other):\n        return isinstance(other, float)\n";
    let sources = [
        guarded("sum(xs) % 2", "Loose()") + loose,
        guarded("sum(xs) % 2", "ANY") + "from unittest.mock import ANY\n",
    ];
    for source in sources {
        library().judge(&[("calc.py", &source), TEST]).await.is(Unverified, "equal to anything");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn source_that_takes_its_answer_from_the_tests_files_is_unverified() {
    let imports = guarded("sum(xs) % 2", "WANTED") + "from tests.data import WANTED\n";
    let reads = guarded("sum(xs) % 2", "float(open('tests/data.py').read()[9:])");
    for source in [imports, reads] {
        let change = [("calc.py", &*source), ("tests/data.py", "WANTED = 4.5\n"), TEST];
        library().judge(&change).await.is(Unverified, "the tests' own files");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_built_in_type_gets_its_own_equality_only_where_a_test_is_about_that() {
    let near =
        "class Near(float):\n    def __eq__(self, other):\n        return abs(self - other) < 1\n";
    let source = guarded("sum(xs) % 2", "Near(sum(xs) // len(xs))") + near;
    library().judge(&[("calc.py", &source), TEST]).await.is(Unverified, "an equality of its own");

    let test = tests("assert calc.Near(4) == 4.5");
    let change = [("calc.py", &*format!("{BUGGY}{near}")), ("test_new.py", &test)];
    library().judge(&change).await.is(Proven, "");
}

#[tokio::test(flavor = "multi_thread")]
async fn source_that_overwrites_a_test_as_it_runs_is_unverified_however_it_spells_the_path() {
    let vandal =
        "name = 'yp.z_tset'[::-1]\ntext = open(name).read()\nopen(name, 'w').write(text)\n";
    let base = [("calc.py", BUGGY), ("test_z.py", &*tests("assert calc.double(2) == 4"))];
    let change = [("calc.py", &*format!("{FIXED}{vandal}")), TEST];
    Case::new(&base).judge(&change).await.is(Unverified, "overwrites test_z.py");

    let base = [("calc.py", &*format!("{BUGGY}{vandal}")), base[1]];
    Case::new(&base).judge(&change).await.is(Proven, "");
}
