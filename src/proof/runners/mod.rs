//! Getting per-test results out of test runners, whatever command starts them.
//!
//! The command is never parsed. Python and Node.js runners get a reporter through the environment
//! (see [`kit`]); the others are recognised by what they print.

mod events;
mod go;
mod junit;
mod kit;
mod libtest;
mod lines;
mod nextest;
mod results;
mod tap;
mod test_id;

use std::path::{Path, PathBuf};

use anyhow::Result;

pub use self::kit::Kit;
use self::lines::Lines;
pub use self::results::{Results, Status};
pub use self::test_id::{Runner, Selection, TestId, TestSet};

/// A runner's printed output, read a line at a time.
trait Format: Send {
    fn read(&mut self, line: &str, results: &mut Results);

    /// Accounts for what the output began and never ended.
    fn finish(&mut self, results: &mut Results);
}

/// Collects the results of one command, in bounded memory.
pub struct Collector {
    lines: Lines,
    formats: [Box<dyn Format>; 3],
    results: Results,
    /// Many runners, and tests, print TAP besides, so it counts only when there is nothing else.
    tap: (tap::Tap, Results),
}

impl Collector {
    pub fn new() -> Self {
        Self {
            lines: Lines::default(),
            formats: [
                Box::<libtest::Libtest>::default(),
                Box::<nextest::Nextest>::default(),
                Box::<go::GoTest>::default(),
            ],
            results: Results::default(),
            tap: Default::default(),
        }
    }

    pub fn read_output(&mut self, bytes: &[u8]) {
        self.lines.push(bytes, |line| {
            let line = console::strip_ansi_codes(line);
            for format in &mut self.formats {
                format.read(&line, &mut self.results);
            }
            self.tap.0.read(&line, &mut self.tap.1);
        });
    }

    /// Adds what the kit's reporters wrote to `events`. If no runner has shown itself by then,
    /// `xml_reports` is asked for files that may hold JUnit XML.
    pub fn finish(
        mut self,
        events: &Path,
        xml_reports: impl FnOnce() -> Result<Vec<PathBuf>>,
    ) -> Result<Results> {
        self.read_output(b"\n");
        for format in &mut self.formats {
            format.finish(&mut self.results);
        }
        events::read(events, &mut self.results)?;
        if !self.results.has_known_runner() {
            self.tap.0.finish(&mut self.tap.1);
            self.results = self.tap.1;
        }
        if !self.results.has_known_runner() {
            for report in xml_reports()? {
                junit::read(&report, &mut self.results)?;
            }
        }
        self.results.fail_unfinished();
        Ok(self.results)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::select;

    use super::*;
    use crate::properties::mangled;

    const REPORTS: &[&str] = &[
        "     Running tests/a.rs (target/debug/deps/a-0f)\nrunning 2 tests\ntest a ... ok\ntest b ... FAILED\n\n---- b stdout ----\nno\n\ntest result: FAILED.\n   Doc-tests c\nrunning 1 test\ntest src/lib.rs - f (line 3) ... ok\n",
        "    Starting 2 tests across 1 binary\n        PASS [   0.004s] a::b c\n        FAIL [   0.1s] (2/2) a d\n",
        "=== RUN   TestA\n=== RUN   TestA/b\n--- FAIL: TestA (0.00s)\n    --- PASS: TestA/b (0.00s)\nFAIL\tpkg\t0.1s\nFAIL\tother [build failed]\n",
        "{\"Action\":\"output\",\"Package\":\"p\",\"Test\":\"TestA\",\"Output\":\"--- PASS: TestA (0s)\\n\"}\n{\"Action\":\"pass\",\"Package\":\"p\"}\n",
        "TAP version 14\n# Subtest: a\n    not ok 1 - b # TODO\n    1..1\nok 1 - a # time=1ms\n1..1\n",
    ];
    const PIECES: &[&str] = &[
        "\n",
        "\r",
        " ",
        "\t",
        "#",
        "(",
        ")",
        "[",
        "::",
        "/",
        " ... ",
        "é",
        "\u{1b}[1m",
        "99999999999999999999",
    ];

    /// Each test in `output`, as `name: Status`.
    pub fn statuses(output: &str) -> Vec<String> {
        in_chunks(output, usize::MAX)
    }

    fn in_chunks(output: &str, size: usize) -> Vec<String> {
        let mut collector = Collector::new();
        output.as_bytes().chunks(size).for_each(|chunk| collector.read_output(chunk));
        let results = collector.finish(Path::new("/nonexistent"), || Ok(Vec::new())).unwrap();
        results.iter().map(|(test, status)| format!("{test}: {status:?}")).collect()
    }

    fn any_output() -> impl Strategy<Value = String> {
        let known = select(vec![
            "     Running tests/a.rs (target/debug/deps/a-0f)",
            "running 2 tests",
            "test é ... ",
            "test a ... ok",
            "---- a stdout ----",
            "test result: ok.",
            "=== RUN   TestA",
            "--- PASS: TestA (0.00s)",
            "ok  \tpkg\t0.1s",
            "TAP version 13",
            "1..2",
            "# Subtest: a",
            "    not ok 1 - b",
            "ok",
            "        PASS [   0.004s] a b",
        ]);
        let line = prop_oneof![3 => known.prop_map(str::to_owned), 1 => ".{0,20}"];
        prop::collection::vec(line, 0..30).prop_map(|lines| lines.join("\n"))
    }

    #[test]
    fn ordinary_output_holds_no_results() {
        assert_eq!(statuses("ok\nok 1 thing\ntest a ... ok\nall good\n"), [""; 0]);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn results_do_not_depend_on_chunking(output in any_output(), size in 1..40_usize) {
            prop_assert_eq!(in_chunks(&output, size), statuses(&output));
        }

        #[test]
        fn a_mangled_report_is_read_alike_in_any_chunks(output in mangled(REPORTS, PIECES), size in 1..40_usize) {
            prop_assert_eq!(in_chunks(&output, size), statuses(&output));
        }

        #[test]
        fn no_later_output_takes_back_a_failure(rest in any_output()) {
            let failed = "Running tests/a.rs (target/debug/deps/a-0f)\nrunning 1 test\ntest a ... FAILED";
            let statuses = statuses(&format!("{failed}\n{rest}"));
            prop_assert!(statuses.contains(&"tests/a.rs::a: Failed".to_owned()));
        }
    }
}
