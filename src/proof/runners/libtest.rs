//! What `cargo test` prints.

use super::{Format, Results, Runner, Status, TestId};

#[derive(Default)]
pub struct Libtest {
    /// The test program that is running, as a group with no name.
    program: Option<TestId>,
    phase: Phase,
}

#[derive(Default)]
enum Phase {
    #[default]
    Idle,
    /// With the test whose result was parted from its name by other output.
    Testing(Option<TestId>),
    /// With the test whose output is being shown.
    Explaining(Option<TestId>),
}

impl Format for Libtest {
    fn read(&mut self, line: &str, results: &mut Results) {
        if line.starts_with("error: could not compile") {
            results.expect_tests();
        }
        let is_explaining = matches!(self.phase, Phase::Explaining(_));
        if let Some(program) = program(line.trim_start()).filter(|_| !is_explaining) {
            self.finish(results);
            results.expect_tests();
            self.program = Some(program);
        }
        let Some(program) = &self.program else { return };
        match &mut self.phase {
            Phase::Idle if line.starts_with("running ") => self.phase = Phase::Testing(None),
            Phase::Idle => {}
            _ if line.starts_with("test result: ") => self.phase = Phase::Idle,
            _ if matches!(line, "failures:" | "successes:") => self.phase = Phase::Explaining(None),
            Phase::Testing(waiting) => read_result(program, waiting, line, results),
            Phase::Explaining(current) => {
                let heading =
                    line.strip_prefix("---- ").and_then(|s| s.strip_suffix(" stdout ----"));
                match (heading, &current) {
                    (Some(name), _) => *current = Some(identify(program, name)),
                    (None, Some(test)) => results.explain(test, line),
                    (None, None) => {}
                }
            }
        }
    }

    fn finish(&mut self, results: &mut Results) {
        if let (Some(program), Phase::Testing(_)) =
            (self.program.take(), std::mem::take(&mut self.phase))
        {
            results.fail(program, "The test program ended before it had run all its tests.");
        }
    }
}

fn read_result(program: &TestId, waiting: &mut Option<TestId>, line: &str, results: &mut Results) {
    let mut outcome = line;
    if let Some((name, rest)) = line.strip_prefix("test ").and_then(|s| s.split_once(" ... ")) {
        let test = identify(program, name);
        results.record(test.clone(), Status::Started);
        (*waiting, outcome) = (Some(test), rest);
    } else if let Some(thread) = line.strip_suffix(" has overflowed its stack") {
        let name = thread.split('\'').nth(1).unwrap_or_default();
        results.fail(identify(program, name), line);
    }
    let status = match outcome {
        "ok" => Status::Passed,
        "FAILED" => Status::Failed,
        _ if outcome.starts_with("ignored") => Status::Skipped,
        _ => return,
    };
    if let Some(test) = waiting.take() {
        results.record(test, status);
    }
}

/// Integration tests go by their file, and unit tests by their crate.
fn program(line: &str) -> Option<TestId> {
    if line.starts_with("Doc-tests ") {
        return Some(TestId::new(Runner::Rustdoc, "doc", ""));
    }
    let (source, binary) = line.strip_prefix("Running ")?.strip_suffix(')')?.rsplit_once(" (")?;
    let (name, _hash) = binary.rsplit_once('/')?.1.rsplit_once('-')?;
    let group = match source.strip_prefix("unittests ") {
        Some(file) if file.ends_with("main.rs") || file.contains("bin/") => format!("bin/{name}"),
        Some(_) => name.to_owned(),
        None => source.to_owned(),
    };
    Some(TestId::new(Runner::Cargo, group, ""))
}

fn identify(program: &TestId, name: &str) -> TestId {
    let name = name.trim_end_matches(" - should panic");
    // An example's line number changes with every edit above it.
    let example = name.rsplit_once("(line ").and_then(|(place, _)| place.split_once(" - "));
    match example.filter(|_| program.runner == Runner::Rustdoc) {
        Some((file, item)) => TestId::new(Runner::Rustdoc, file, format!("{}[doc]", item.trim())),
        None => TestId { name: name.to_owned(), ..program.clone() },
    }
}

#[cfg(test)]
mod tests {
    use crate::proof::runners::tests::statuses;

    const START: &str =
        "  Running unittests src/lib.rs (t/debug/deps/calc-0f)\n\nrunning 2 tests\n";

    #[test]
    fn a_result_may_follow_the_tests_own_output() {
        let output = format!(
            "{START}test a ... noise\nok\ntest b - should panic ... FAILED\ntest result: FAILED."
        );
        assert_eq!(statuses(&output), ["calc::a: Passed", "calc::b: Failed"]);
    }

    #[test]
    fn results_in_captured_output_are_not_results() {
        let output =
            format!("{START}failures:\n---- a stdout ----\ntest b ... ok\ntest result: FAILED.");
        assert_eq!(statuses(&output), [""; 0]);
    }

    #[test]
    fn a_program_that_stops_short_has_failed() {
        assert_eq!(
            statuses(&format!("{START}test a ... ok\n")),
            ["calc: Failed", "calc::a: Passed"]
        );
    }
}
