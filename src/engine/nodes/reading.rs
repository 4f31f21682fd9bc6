//! What one run of a script says. Its exit code decides, and its JSON can only make that stricter.

use serde_json::Value;

use super::answers::{Last, last_json};
use crate::sandbox::Finished;
use crate::text::{one_line, patterns};
use crate::verdict::{Finding, Level, Outcome};

const MAX_FINDINGS: usize = 50;

patterns! {
    /// As compilers and linters write them.
    PLACED = r"^([\w./@+-]+):(\d+)(?::\d+)?: (.+)$";
}

pub struct Reading {
    /// Never [`Outcome::Proves`], which takes the base as well.
    pub outcome: Outcome,
    /// What it did, to follow its name in a sentence.
    pub how: String,
    pub answer: Option<Value>,
    findings: Vec<Finding>,
    /// Its output holds nothing that its findings and its summary do not.
    pub has_said_it_all: bool,
}

impl Reading {
    pub fn of(Finished { exit, output, .. }: &Finished, stdout: &str) -> Self {
        let (answer, is_unreadable) = match last_json(stdout) {
            Last::Object(answer) => (Some(answer), false),
            Last::Broken { starts_line, .. } => (None, starts_line),
            Last::Nothing => (None, false),
        };
        let (outcome, how) = if exit.is_unmeasured() {
            (Outcome::Unmeasured, format!("could not run: it {exit}"))
        } else if !exit.is_success() {
            (Outcome::Failed, exit.to_string())
        } else if is_unreadable {
            (Outcome::Unmeasured, "ends with JSON that cannot be read".to_owned())
        } else {
            let (outcome, how) = answer.as_ref().map_or((Outcome::Passed, "passes"), by_answer);
            (outcome, how.to_owned())
        };
        let listed = answer.iter().filter_map(|answer| answer["findings"].as_array()).flatten();
        let mut findings: Vec<_> = listed.filter_map(listed_finding).take(MAX_FINDINGS).collect();
        let mut has_said_it_all = !findings.is_empty()
            || answer.is_some() && output.trim().lines().count() == 1 && outcome != Outcome::Failed;
        if outcome != Outcome::Passed && !has_said_it_all {
            findings.extend(output.lines().filter_map(printed_finding).take(MAX_FINDINGS));
            has_said_it_all = findings.len() == output.trim().lines().count();
        }
        Self { outcome, how, answer, findings, has_said_it_all }
    }

    pub fn text(&self, key: &str) -> Option<&str> {
        self.answer.as_ref()?[key].as_str().filter(|text| !text.trim().is_empty())
    }

    /// Its own words, or else its first finding, to end a sentence with. Empty if it has neither.
    pub fn summary(&self) -> String {
        let said = ["summary", "error_summary", "note"].into_iter().find_map(|key| self.text(key));
        let first = || {
            self.findings
                .first()
                .filter(|_| self.outcome != Outcome::Passed)
                .map(Finding::to_string)
        };
        let said = said.map(str::to_owned).or_else(first);
        said.map_or_default(|said| format!(": {}", one_line(&said, 400).trim_end_matches('.')))
    }

    pub fn findings(&self, level: Level) -> Vec<Finding> {
        self.findings.iter().map(|finding| Finding { level, ..finding.clone() }).collect()
    }
}

fn listed_finding(finding: &Value) -> Option<Finding> {
    let message =
        [finding, &finding["issue"], &finding["message"]].into_iter().find_map(Value::as_str)?;
    Some(Finding {
        file: finding["file"].as_str().map(str::to_owned),
        line: finding["line"]
            .as_u64()
            .and_then(|line| line.try_into().ok())
            .filter(|line| *line > 0),
        ..Finding::new(Level::Failure, one_line(message, 1000))
    })
}

/// An absolute path is the script's own, or a tool's.
fn printed_finding(line: &str) -> Option<Finding> {
    let parts = PLACED.captures(line).filter(|_| !line.starts_with('/'))?;
    let finding = Finding::new(Level::Failure, one_line(&parts[3], 1000));
    Some(
        finding
            .at(parts[1].trim_start_matches("./"), parts[2].parse().ok().filter(|line| *line > 0)),
    )
}

fn by_answer(answer: &Value) -> (Outcome, &'static str) {
    let says = |words: &[&str]| {
        let mut said = ["status", "verdict"].into_iter().filter_map(|key| answer[key].as_str());
        said.any(|said| words.iter().any(|word| said.eq_ignore_ascii_case(word)))
    };
    let pass = answer.get("pass");
    let lacks_a_tool = answer["failure_kind"] == "toolchain" && answer["pass"] != true;
    if says(&["unverified", "unmeasured", "error"]) || lacks_a_tool {
        (Outcome::Unmeasured, "says that it could not measure")
    } else if says(&["vacuous", "skipped"]) || pass.is_some_and(Value::is_null) {
        (Outcome::Vacuous, "says that it had nothing to check")
    } else if says(&["fail", "failed", "refuted"]) || pass.is_some_and(|pass| *pass != true) {
        (Outcome::Failed, "reports a failure")
    } else {
        (Outcome::Passed, "passes")
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn outcome_of(code: i32, stdout: &str) -> Outcome {
        let (exit, duration) = (crate::sandbox::Exit::Code(code), std::time::Duration::ZERO);
        let finished =
            Finished { exit, duration, output: stdout.to_owned(), refused_hosts: Vec::new() };
        Reading::of(&finished, stdout).outcome
    }

    #[test]
    fn json_last_on_stdout_makes_a_pass_stricter() {
        for (stdout, outcome) in [
            ("", Outcome::Passed),
            ("got {\"a\": <object>} as expected", Outcome::Passed),
            ("{\"pass\": false}\n{\"pass\": true}", Outcome::Passed),
            (
                "warning\n{\n  \"pass\": false,\n  \"checks\": [{\"pass\": true}]\n}\ndone",
                Outcome::Failed,
            ),
            (r#"{"pass": "false"}"#, Outcome::Failed),
            (r#"{"pass": false, "status": "UNVERIFIED"}"#, Outcome::Unmeasured),
            (r#"{"pass": false, oops "checks": [{"pass": true}]}"#, Outcome::Unmeasured),
            (r#"{"pass": true, "verdict": "vacuous"}"#, Outcome::Vacuous),
            (r#"{"pass": null}"#, Outcome::Vacuous),
        ] {
            assert_eq!(outcome_of(0, stdout), outcome, "{stdout}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn no_output_makes_an_exit_code_looser(
            code in 1..256,
            stdout in r#"(\{|\}|"pass"|"status"|"verdict"|:|,|true|null|"vacuous"|"unverified"|\n){0,12}"#,
        ) {
            let outcome = |stdout| outcome_of(code, stdout);
            prop_assert_eq!(outcome(&stdout), outcome(""));
            prop_assert!(matches!(outcome(""), Outcome::Failed | Outcome::Unmeasured));
        }
    }
}
