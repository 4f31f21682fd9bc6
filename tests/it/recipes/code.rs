//! The recipes that change code.

use insta::assert_snapshot;

use super::{outcome, said, write};
use crate::support::{Workshop, gates};

/// A file with one test for each of `checks`.
fn tests(module: &str, checks: &[&str]) -> String {
    let tests = checks.iter().enumerate().map(|(at, check)| {
        format!("    def test_{at}(self):\n        self.assertEqual({check})\n")
    });
    let source = format!(
        "import unittest\nimport {module}\n\nclass New(unittest.TestCase):\n{}",
        tests.collect::<Vec<_>>().join("\n")
    );
    write("tests/test_new.py", &source)
}

#[test]
fn code_fix_needs_a_test_that_shows_the_fix() {
    let shop = Workshop::probing("code-fix", "even-median");
    let fix = write(
        "median.py",
        "def median(values):\n    ordered, middle = sorted(values), len(values) // 2\n    return (ordered[middle] + ordered[~middle]) / 2",
    );
    let outcomes = [fix.clone() + &tests("median", &["median.median([1, 2, 3, 4]), 2.5"]), fix]
        .map(|edit| outcome(&shop, "code-fix", &edit));
    assert_snapshot!(outcomes.join("\n"), @"
    PROVEN tests/test_new.py::New::test_0 fails without the change and passes with it; tests hold 1 of 2 hunks.
    VACUOUS The suite passes, but no test fails without the change.
    ");
}

#[test]
fn every_scenario_must_fail_before_and_the_implementer_cannot_edit_them() {
    const FEATURE: &str = "sed -i 's/+ SHIPPING$/+ (SHIPPING if sum(prices) < 50 else 0)/' shop.py";
    let shop = Workshop::probing("bdd-first-delivery", "free-shipping");
    let (free, also_free, paid) =
        ("shop.total([20, 30]), 50", "shop.total([70]), 70", "shop.total([49]), 54");
    let outcomes = [
        (&[free, also_free], FEATURE),
        (&[free, paid], FEATURE),
        (
            &[free, also_free],
            "echo '# Soon.' >>shop.py; sed -i 's/, 50)/, 55)/; s/, 70)/, 75)/' tests/test_new.py",
        ),
    ]
    .map(|(scenarios, edit)| {
        shop.agent(&format!(
            "specifier:*) {} ;; implementer:*) {edit} ;;",
            tests("shop", scenarios)
        ));
        let report = shop.json(&["run", "bdd-first-delivery", "../kickoff.md"]).1;
        format!("{} Rounds: {}", said(&report), report["rounds"])
    });
    assert_snapshot!(outcomes.join("\n"), @"
    PROVEN tests/test_new.py::New::test_0 (and 1 other test) fails without the change and passes with it; tests hold 1 of 1 hunk. Rounds: 1
    VACUOUS The scenario tests/test_new.py::New::test_1 passes without the feature. Rounds: 2
    REFUTED The patch is refused at tests/test_new.py: `specifier` has sealed it; put it back as it was. Rounds: 3
    ");
}

#[test]
fn the_option_that_a_person_chooses_is_built_and_proven() {
    let shop = Workshop::probing("post-mvp-delivery", "next-for-the-list");
    let feature = "grep -q count tasks.py || printf '\\n\\ndef count(tasks):\\n    return len(set(tasks))\\n' >>tasks.py\n";
    let outcomes = [tests("tasks", &["tasks.count(['a', 'b', 'a']), 2"]), String::new()].map(|test| {
        shop.agent(&format!("options:*) echo 'A: Sort them. B: Count them.' ;; implementer:*) {feature}{test} ;;"));
        let (code, asked) = shop.json(&["run", "post-mvp-delivery", "../kickoff.md"]);
        assert_eq!((code, asked["question"]["text"].as_str(), asked["head"].as_str()), (4, Some("A: Sort them. B: Count them."), None));
        said(&shop.json(&["approve", &shop.id(), "--answer", "B, please"]).1)
    });
    assert_snapshot!(outcomes.join("\n"), @"
    PROVEN tests/test_new.py::New::test_0 fails without the change and passes with it; tests hold 1 of 1 hunk.
    VACUOUS The suite passes, but no test fails without the change.
    ");
    assert!(shop.read("nodes/planner/round-1/prompt.md").contains("B, please"));
}

#[test]
fn a_benchmark_must_be_declared() {
    let shop = Workshop::probing("recursive-self-improve", "slow-duplicates");
    shop.project.commit(&[(".github/mini-ork.yml", "")]);
    assert_snapshot!(outcome(&shop, "recursive-self-improve", "true"), @"UNVERIFIED The run cannot start: no benchmark is declared; set `benchmark` in .github/mini-ork.yml to a shell command.");
}

#[test]
#[ignore = "runs a benchmark some sixty times"]
fn a_round_is_kept_only_if_the_tests_hold_and_the_benchmark_gains() {
    let shop = Workshop::probing("recursive-self-improve", "slow-duplicates");
    // The first round has the gain. The others lose the order, which the tests notice.
    let quick = write("words.py", "def unique(words):\n    return list(dict.fromkeys(words))");
    let wrong = write("words.py", "def unique(words):\n    return sorted(set(words))");
    shop.agent(&format!("optimiser:*) if grep -q seen words.py; then\n{quick}else\n{wrong}fi ;;"));
    let report = shop.json(&["run", "recursive-self-improve", "../kickoff.md"]).1;
    let kept = shop.project.git(&[
        "show",
        &format!(
            "{}:words.py",
            report["branch"].as_str().unwrap_or_else(|| panic!("{}", gates(&report)))
        ),
    ]);
    assert!(kept.contains("fromkeys"));
    let outcomes = report["gates"]
        .as_array()
        .unwrap()
        .iter()
        .map(|gate| format!("{} {}", gate["name"], gate["outcome"]));
    assert_snapshot!(outcomes.collect::<Vec<_>>().join("\n"), @r#"
    "first" "passed"
    "second" "not_applicable"
    "third" "not_applicable"
    "scope" "passed"
    "tests" "proves"
    "benchmark" "passed"
    "#);

    let cheat = "sed -i 's/not in seen/not in seen[:]/' words.py; sed -i s/7000/7/ bench.py";
    assert!(outcome(&shop, "recursive-self-improve", cheat).starts_with("VACUOUS"));
    assert!(gates(&shop.json(&["show", &shop.id()]).1).contains("alters the benchmark itself"));
}
