//! The Test Anything Protocol, from any producer.

use super::{Format, Results, Runner, Status, TestId};
use crate::text::patterns;

patterns! {
    POINT = r"^(ok|not ok)(?: +(\d+))?(?: +-)?(?: +(.*?))??(?: +# *((?i:skip|todo)|time=|EXPECTED FAILURE).*)? *$";
}
const MAX_DEPTH: usize = 32;

#[derive(Default)]
pub struct Tap {
    /// Lines that begin with `ok` are common, so they count only with a version or a plan.
    is_announced: bool,
    points: Results,
    planned: usize,
    seen: usize,
    /// The enclosing subtests, each with its indentation.
    subtests: Vec<(usize, String)>,
    last_failure: Option<TestId>,
}

impl Format for Tap {
    fn read(&mut self, line: &str, _: &mut Results) {
        let text = line.trim_start();
        let indent = line.len() - text.len();
        let plan = line.strip_prefix("1..").and_then(|rest| rest.split(' ').next()?.parse().ok());
        if let Some(count) = plan {
            self.is_announced = true;
            self.planned = self.planned.saturating_add(count);
        } else if line.starts_with("TAP version ") {
            self.is_announced = true;
        } else if let Some(name) = text.strip_prefix("# Subtest: ") {
            self.subtests.retain(|(outer, _)| *outer < indent);
            self.subtests.truncate(MAX_DEPTH);
            self.subtests.push((indent, name.to_owned()));
        } else if let Some(point) = POINT.captures(text) {
            self.read_point(indent, &point);
        } else if let Some(test) = &self.last_failure {
            self.points.explain(test, text);
        }
    }

    fn finish(&mut self, results: &mut Results) {
        if !self.is_announced {
            return;
        }
        *results = std::mem::take(&mut self.points);
        results.expect_tests();
        if self.planned != self.seen {
            let why = format!("{} tests were planned, and {} ran.", self.planned, self.seen);
            results.fail(TestId::command(), &why);
        }
    }
}

impl Tap {
    fn read_point(&mut self, indent: usize, point: &regex::Captures<'_>) {
        let part = |index| point.get(index).map_or("", |found| found.as_str());
        self.seen += usize::from(indent == 0);
        self.subtests.retain(|(outer, _)| *outer < indent);
        let title = if part(3).is_empty() { part(2) } else { part(3) };
        let path: Vec<_> =
            self.subtests.iter().map(|(_, name)| name.as_str()).chain([title]).collect();
        let test = TestId::new(Runner::Tap, "", path.join(" > "));
        let status = match (part(1), part(4)) {
            ("ok", "" | "time=") => Status::Passed,
            ("not ok", "" | "time=" | "EXPECTED FAILURE") => Status::Failed,
            _ => Status::Skipped,
        };
        self.last_failure = (status == Status::Failed).then(|| test.clone());
        self.points.record(test, status);
    }
}

#[cfg(test)]
mod tests {
    use crate::proof::runners::tests::statuses;

    #[test]
    fn points_are_named_within_their_subtests() {
        let output = "# Subtest: a\n    not ok 1 - b\n    1..1\nnot ok 1 - a\nok 2 c # SKIP slow\nok 3\n1..3";
        assert_eq!(statuses(output), ["3: Passed", "a: Failed", "a > b: Failed", "c: Skipped"]);
    }

    #[test]
    fn a_test_that_fails_as_expected_has_not_passed() {
        let output = "1..2\nok 1 - a # EXPECTED FAILURE\nnot ok 2 - b # EXPECTED FAILURE why";
        assert_eq!(statuses(output), ["a: Skipped", "b: Failed"]);
    }

    #[test]
    fn a_hash_within_a_title_is_no_directive() {
        let output = "1..2\nnot ok 1 - List#skip works\nnot ok 2 - finds \\# TODO notes";
        assert_eq!(statuses(output), ["List#skip works: Failed", "finds \\# TODO notes: Failed"]);
    }

    #[test]
    fn a_stream_that_falls_short_of_its_plan_has_failed() {
        assert_eq!(statuses("1..2\nok 1 - a\n"), ["the test command: Failed", "a: Passed"]);
    }
}
