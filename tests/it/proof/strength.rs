//! Tests that fail without the change, and what they do and do not show.

use mini_ork::verdict::Verdict::{self, Proven, Vacuous};

use super::Case;
use super::python::{BASE, BUGGY, FIXED, library, tests};

const CLAMP: &str = "\n\ndef clamp(n, top):\n    return top if n > top else n\n";

async fn expect(verdict: Verdict, reason: &str, source: &str, test: &str) {
    let change = [("calc.py", source), ("test_new.py", &tests(test))];
    library().judge(&change).await.is(verdict, reason);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_new_module_is_proven_by_a_test_that_fails_on_a_mutant() {
    let test =
        tests("self.assertEqual(clamp(9, 5), 5)").replace(", calc", "\nfrom limits import clamp");
    let judged = library().judge(&[("limits.py", CLAMP), ("test_new.py", &test)]).await;
    assert_eq!(judged.is(Proven, "1 of 1 hunk").evidence().witnesses.len(), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_new_function_is_not_held_by_its_existing_or_by_being_called() {
    let source = format!("{BUGGY}{CLAMP}");
    expect(Vacuous, "none checks", &source, "assert callable(calc.clamp)").await;
    expect(Vacuous, "none checks", &source, "calc.clamp(9, 5)").await;
    expect(Vacuous, "none checks", &source, "assert calc.clamp(9, 5) is not None").await;
    let twice =
        "assert calc.clamp(9, 5) == calc.clamp(9, 5)\nassert isinstance(calc.clamp(9, 5), int)";
    expect(Vacuous, "none checks", &source, twice).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_parameter_that_does_nothing_is_not_held_by_being_passed() {
    let source =
        BUGGY.replace("mean(xs)", "mean(xs, exact=False)").replace("sum(xs)", "sum(list(xs))");
    expect(Vacuous, "none checks", &source, "assert calc.mean([2, 4], exact=True) == 3").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_constant_is_not_held_by_a_test_that_restates_it() {
    expect(Vacuous, "none checks", &format!("{BUGGY}FIXED = True\n"), "assert calc.FIXED").await;
    let getter = format!("{BUGGY}def is_fixed():\n    return True\n");
    expect(Vacuous, "none checks", &getter, "assert calc.is_fixed()").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_version_bump_does_not_carry_a_rewrite_that_changes_nothing() {
    let module = |version: &str, name: &str| {
        format!(
            "__version__ = '{version}'\n\n\ndef f(n):\n    {name} = n + 1\n    print(n)\n    return {name}\n"
        )
    };
    let test = tests("assert calc.f(1) == 2 and calc.__version__ == '1.1'");
    let case = Case::new(&[
        ("calc.py", &module("1.0", "a")),
        ("test_f.py", &tests("assert calc.f(2) == 3")),
    ]);
    case.judge(&[("calc.py", &module("1.1", "b")), ("test_new.py", &test)]).await.is(Vacuous, "");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_fixed_pattern_is_held_by_a_test_that_uses_it() {
    let module = |class: &str| format!("import re\nNAME = re.compile(r'^[{class}]+$')\n");
    let case = Case::new(&[
        ("calc.py", &module("a-z")),
        ("test_a.py", &tests("assert calc.NAME.match('a')")),
    ]);
    let test = tests("assert calc.NAME.match('a_b')");
    case.judge(&[("calc.py", &module("a-z_")), ("test_new.py", &test)]).await.is(Proven, "");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_missing_import_is_a_bug_like_any_other() {
    let broken = format!("{BUGGY}def root(n):\n    return math.sqrt(n)\n");
    let case = Case::new(&[("calc.py", &broken), BASE[1]]);
    let change = [
        ("calc.py", &*format!("import math\n{broken}")),
        ("test_new.py", &tests("assert calc.root(9) == 3")),
    ];
    case.judge(&change).await.is(Proven, "");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_data_file_is_held_through_the_code_that_reads_it_and_not_directly() {
    let module = "import json\ndef rate(name):\n    return json.load(open('rates.json'))[name]\n";
    let old = tests("assert calc.rate('a') == 1");
    let case = Case::new(&[
        ("calc.py", module),
        ("rates.json", r#"{"a": 1, "b": 0}"#),
        ("test_a.py", &old),
    ]);
    let data = ("rates.json", r#"{"a": 1, "b": 7}"#);

    case.judge(&[data, ("test_new.py", &tests("assert calc.rate('b') == 7"))]).await.is(Proven, "");
    let direct = tests("assert '7' in open('rates.json').read()");
    case.judge(&[data, ("test_new.py", &direct)]).await.is(Vacuous, "none checks");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_file_is_not_held_by_being_there() {
    let test = tests("import os\nassert os.path.exists('hook.sh')");
    library().judge(&[("hook.sh", "echo hello\n"), ("test_new.py", &test)]).await.is(Vacuous, "");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_test_that_reads_the_source_is_no_witness() {
    let has_new = "import inspect\nassert ') / len' in inspect.getsource(calc.mean)";
    expect(Vacuous, "checks the text", FIXED, has_new).await;
    expect(Vacuous, "checks the text", FIXED, "assert '//' not in open(calc.__file__).read()")
        .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_comment_is_never_held() {
    let source = BUGGY.replace("(xs):\n", "(xs):\n    'Exact.'\n");
    expect(Vacuous, "alters no code", &source, "assert calc.mean.__doc__").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_version_bump_does_not_carry_a_helper_that_was_only_extracted() {
    let case = Case::new(&[("calc.py", &format!("VERSION = '1.0'\n{BUGGY}")), BASE[1]]);
    let extracted =
        BUGGY.replace("return n * 2", "return times(n, 2)\n\n\ndef times(a, b):\n    return a * b");
    let test = tests("assert calc.double(3) == 6 and calc.VERSION == '1.1'");
    let change = [("calc.py", &*format!("VERSION = '1.1'\n{extracted}")), ("test_new.py", &test)];
    case.judge(&change).await.is(Vacuous, "none checks");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_new_name_for_an_old_function_is_no_feature() {
    let test = "assert calc.average([2, 4]) == 3";
    expect(Vacuous, "none checks", &format!("{BUGGY}average = mean\n"), test).await;
    let renamed = BUGGY.replace("def mean", "def average") + "mean = average\n";
    expect(Vacuous, "none checks", &renamed, test).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_sample_for_the_tests_is_no_fix_wherever_it_is_kept() {
    let test =
        tests("import glob\nassert [open(f).read() for f in glob.glob('samples/*')] == ['1']");
    library()
        .judge(&[("samples/one.in", "1"), ("test_new.py", &test)])
        .await
        .is(Vacuous, "none checks");
}

#[tokio::test(flavor = "multi_thread")]
async fn weakening_a_red_test_is_no_fix_whatever_its_file_is_called() {
    let case = Case::new(&[BASE[0], ("checks.py", &tests("assert calc.mean([4, 5]) == 4.5"))]);
    let weakened = ("checks.py", &*tests("assert calc.mean([4, 5]) >= 4"));
    case.command("python3 -m unittest checks")
        .judge(&[weakened])
        .await
        .is(Vacuous, "alters no code");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_bug_that_is_stopped_in_two_places_holds_both() {
    let module = |strip: &str| {
        format!(
            "def read(s):\n    return s{strip}\n\n\ndef shout(s):\n    return read(s).upper(){strip}\n"
        )
    };
    let case = Case::new(&[
        ("calc.py", &module("")),
        ("test_a.py", &tests("assert calc.shout('a') == 'A'")),
    ]);
    let change = [
        ("calc.py", &*module(".strip()")),
        ("test_new.py", &tests("assert calc.shout(' a') == 'A'")),
    ];
    case.judge(&change).await.is(Proven, "2 of 2 hunks");
}

#[tokio::test(flavor = "multi_thread")]
async fn the_one_needed_hunk_is_found_among_many() {
    let module = |source: &str, term: &str| {
        let function = |n| format!("def f{n}(x):\n    return {term}\n\n\n");
        (0..12).map(function).collect::<String>() + source
    };
    let case = Case::new(&[("calc.py", &module(BUGGY, "x + x")), BASE[1]]);
    let judged = case.judge(&[("calc.py", &module(FIXED, "2 * x")), super::python::TEST]).await;
    assert_eq!(
        judged.is(Proven, "1 of 13 hunks").hunks().last(),
        Some(&("calc.py:50".into(), true))
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn asking_how_a_function_is_written_holds_nothing() {
    let test = "assert 'values' in calc.mean.__code__.co_varnames";
    expect(Vacuous, "none checks", &BUGGY.replace("xs", "values"), test).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_test_that_asks_only_for_a_true_value_holds_only_a_predicate() {
    for (result, verdict) in [("n * 3", Vacuous), ("n % 2 == 1", Proven), ("bool(n)", Proven)] {
        let source = format!("{BUGGY}\n\ndef new(n):\n    return {result}\n");
        let change = [("calc.py", &*source), ("test_new.py", &tests("assert calc.new(5)"))];
        library().judge(&change).await.is(verdict, "");
    }
}
