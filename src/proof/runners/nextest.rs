//! What `cargo nextest run` prints.

use super::{Format, Results, Runner, Status, TestId};
use crate::text::patterns;

patterns! {
    RESULT = r"^ +(?:TRY \d+ )?([A-Z][A-Z+ -]*?) \[[ >\d.s]*\] +(?:\([^)]*\) +)?(\S+) +(\S+)$";
}

#[derive(Default)]
pub struct Nextest {
    has_started: bool,
    /// The test whose output follows.
    last_failure: Option<TestId>,
}

impl Format for Nextest {
    fn read(&mut self, line: &str, results: &mut Results) {
        if line.trim_start().starts_with("Nextest run ID ") {
            self.has_started = true;
            results.expect_tests();
        }
        if !self.has_started {
            return;
        }
        let Some((_, [word, binary, name])) = RESULT.captures(line).map(|found| found.extract())
        else {
            self.last_failure.iter().for_each(|test| results.explain(test, line));
            return;
        };
        let status = match word {
            "PASS" | "LEAK" => Status::Passed,
            "SKIP" => Status::Skipped,
            "SLOW" | "START" | "TERMINATING" => Status::Started,
            _ => Status::Failed,
        };
        let test = TestId::new(Runner::Cargo, binary, name);
        self.last_failure = (status == Status::Failed).then(|| test.clone());
        results.record(test, status);
    }

    fn finish(&mut self, _: &mut Results) {}
}
