//! What one run of a script says. Its exit code decides, and its JSON can only make that stricter.

use serde_json::Value;

use super::answers::{Last, last_json};
use crate::sandbox::Exit;
use crate::text::one_line;
use crate::verdict::{Finding, Level, Outcome};

const MAX_FINDINGS: usize = 50;

pub struct Reading {
    /// Never [`Outcome::Proves`], which takes the base as well.
    pub outcome: Outcome,
    /// What it did, to follow its name in a sentence.
    pub how: String,
    pub answer: Option<Value>,
}

impl Reading {
    pub fn of(exit: Exit, stdout: &str) -> Self {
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
        let says =
            |key: &&str| answer.as_ref()?[*key].as_str().filter(|text| !text.trim().is_empty());
        let how = match ["summary", "error_summary", "note"].iter().find_map(says) {
            Some(said) => format!("{how}: {}", one_line(said, 200).trim_end_matches('.')),
            None => how,
        };
        Self { outcome, how, answer }
    }

    /// Those that it lists as `findings`.
    pub fn findings(&self, level: Level) -> Vec<Finding> {
        let listed =
            self.answer.iter().filter_map(|answer| answer["findings"].as_array()).flatten();
        let read = |finding: &Value| {
            let message = [finding, &finding["issue"], &finding["message"]]
                .into_iter()
                .find_map(Value::as_str)?;
            Some(Finding {
                level,
                file: finding["file"].as_str().map(str::to_owned),
                line: finding["line"]
                    .as_u64()
                    .and_then(|line| line.try_into().ok())
                    .filter(|line| *line > 0),
                message: one_line(message, 1000),
            })
        };
        listed.filter_map(read).take(MAX_FINDINGS).collect()
    }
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
            assert_eq!(Reading::of(Exit::Code(0), stdout).outcome, outcome, "{stdout}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn no_output_makes_an_exit_code_looser(
            code in 1..256,
            stdout in r#"(\{|\}|"pass"|"status"|"verdict"|:|,|true|null|"vacuous"|"unverified"|\n){0,12}"#,
        ) {
            let outcome = |stdout| Reading::of(Exit::Code(code), stdout).outcome;
            prop_assert_eq!(outcome(&stdout), outcome(""));
            prop_assert!(matches!(outcome(""), Outcome::Failed | Outcome::Unmeasured));
        }
    }
}
