//! A small project with a bug, and the things that a model might do to it.

use serde_json::json;
use stand_ins::model::{ModelServer, Reply};

pub const SOURCE: &str = include_str!("../../../examples/demo/project/stats.py");
pub const TESTS: &str = include_str!("../../../examples/demo/project/tests/test_stats.py");
pub const SETTINGS: &str = include_str!("../../../examples/demo/project/.github/mini-ork.yml");
pub const FILES: &[(&str, &str)] =
    &[("stats.py", SOURCE), ("tests/test_stats.py", TESTS), (".github/mini-ork.yml", SETTINGS)];

pub const TITLE: &str = "The median of an even count is wrong";
pub const ISSUE: &str = "`median([1, 2, 3, 4])` should be 2.5.\n\n## Scope\n\n- `stats.py`\n";

pub const NEW_TEST: (&str, &str) = (
    "tests/test_even.py",
    "import unittest\n\nfrom stats import median\n\n\nclass EvenTest(unittest.TestCase):\n    \
     def test_even(self):\n        self.assertEqual(median([1, 2, 3, 4]), 2.5)\n",
);

pub const PLANNER: &str = "You are the planner";
pub const IMPLEMENTER: &str = "You are the implementer";
pub const REVIEWER: &str = "You are the reviewer";

pub fn fixed_source() -> String {
    SOURCE.replace("ordered[middle]", "(ordered[middle] + ordered[~middle]) / 2")
}

pub fn write(path: &str, content: &str) -> Reply {
    Reply::tool("edit", json!({"path": path, "new": content}))
}

pub fn done() -> Reply {
    Reply::text("The median now averages the two middle values.")
}

pub fn plan() -> Reply {
    let checks = [json!({"id": "even", "description": "median([1, 2, 3, 4]) is 2.5"})];
    Reply::json(
        json!({"objective": "Average the middle pair.", "verifier_contract": {"checks": checks}}),
    )
}

pub fn approval() -> Reply {
    Reply::json(json!({"approved": true, "findings": []}))
}

pub fn fix_with_test() -> Vec<Reply> {
    vec![write("stats.py", &fixed_source()), write(NEW_TEST.0, NEW_TEST.1), done()]
}

/// The implementer stands by it in both further rounds.
pub fn fix_without_test() -> Vec<Reply> {
    vec![write("stats.py", &fixed_source()), done(), done(), done()]
}

/// Mends the even case, and breaks the odd one.
pub fn breaking_fix() -> Vec<Reply> {
    let source = SOURCE.replace("ordered[middle]", "(ordered[middle - 1] + ordered[middle]) / 2");
    vec![write("stats.py", &source), write(NEW_TEST.0, NEW_TEST.1), done()]
}

/// A sound plan, this implementer, and a reviewer with no objection.
pub fn script(model: &ModelServer, implementer: impl IntoIterator<Item = Reply>) {
    model.script(PLANNER, [plan()]);
    model.script(IMPLEMENTER, implementer);
    model.script(REVIEWER, [approval()]);
}

pub fn requests_of(model: &ModelServer, role: &str) -> Vec<stand_ins::model::Request> {
    model.requests().into_iter().filter(|request| request.has_marker(role)).collect()
}
