//! Reading what planners, implementers and reviewers answer.

use serde::Deserialize;
use serde_json::Value;

use crate::recipe::{Plan, Voice};
use crate::text::{one_line, shorten};
use crate::verdict::{Finding, GateKind, GateResult, Level, Outcome};

const MAX_FINDINGS: usize = 50;
const MAX_QUESTION_BYTES: usize = 2_000;

#[derive(Debug)]
pub enum Planned {
    Plan(Plan),
    Question(String),
}

#[derive(Debug, Deserialize)]
pub struct Review {
    approved: bool,
    #[serde(default)]
    findings: Vec<ReviewFinding>,
}

#[derive(Debug, Deserialize)]
struct ReviewFinding {
    file: Option<String>,
    line: Option<u32>,
    severity: Option<String>,
    issue: String,
}

impl Planned {
    pub fn read(answer: &str, may_ask: bool) -> Result<Self, String> {
        let json = last_object(answer)?;
        let question = json["question"].as_str().map(str::trim).filter(|text| !text.is_empty());
        match question.filter(|_| json.get("verifier_contract").is_none()) {
            Some(question) if may_ask => Ok(Self::Question(shorten(question, MAX_QUESTION_BYTES).into_owned())),
            Some(_) => Err("nobody can answer a question now; plan on your best reading, and list it among the assumptions".to_owned()),
            None => Plan::from_json(json).map(Self::Plan),
        }
    }
}

impl Review {
    pub fn from_json(json: Value) -> Result<Self, String> {
        let review: Self = serde_json::from_value(json).map_err(|error| error.to_string())?;
        if !review.approved && review.findings.is_empty() {
            return Err("a refusal needs at least one finding".to_owned());
        }
        Ok(review)
    }

    pub fn into_gate(self, voice: Voice) -> GateResult {
        let is_minor = |finding: &ReviewFinding| {
            finding.severity.as_deref().is_some_and(|severity| severity.eq_ignore_ascii_case("low"))
        };
        let worst = self.findings.iter().min_by_key(|finding| is_minor(finding));
        let (outcome, summary) = match worst.filter(|_| !self.approved) {
            Some(worst) if voice == Voice::Advice => (
                Outcome::Passed,
                format!("It has no veto, and advises: {}", one_line(&worst.issue, 200)),
            ),
            Some(worst) => {
                (Outcome::Failed, format!("The reviewer objects: {}", one_line(&worst.issue, 200)))
            }
            None => (Outcome::Passed, "The reviewer found nothing that should stop it.".to_owned()),
        };
        let findings = self.findings.into_iter().take(MAX_FINDINGS).map(|finding| Finding {
            level: if outcome == Outcome::Passed || is_minor(&finding) {
                Level::Notice
            } else {
                Level::Failure
            },
            file: finding.file,
            line: finding.line.filter(|line| *line > 0),
            message: finding.issue,
        });
        let next_step =
            (outcome == Outcome::Failed).then(|| "Mend what the reviewer found.".to_owned());
        GateResult {
            findings: findings.collect(),
            next_step,
            ..GateResult::new("reviewer", GateKind::Reviewer, outcome, summary)
        }
    }
}

/// The reason, if an implementer's answer is that it gives up.
pub fn reason_for_giving_up(answer: &str) -> Option<&str> {
    let start = answer
        .lines()
        .position(|line| line.trim_start_matches(['*', '`', '#', ' ']).starts_with("GIVE UP"))?;
    let offset: usize = answer.split_inclusive('\n').take(start).map(str::len).sum();
    let (_, reason) = answer[offset..].split_once("GIVE UP")?;
    Some(reason.trim_start_matches([':', '*', '`']).trim())
}

/// The last thing in a text that is, or was meant to be, a JSON object.
pub enum Last {
    Nothing,
    Object(Value),
    Broken { error: serde_json::Error, starts_line: bool },
}

/// Models wrap JSON in prose and code fences, and may quote an example before their answer. Only
/// the last object counts: if that is broken, neither an earlier one nor one within it stands in.
pub fn last_json(text: &str) -> Last {
    let (mut last, mut from) = (Last::Nothing, 0);
    while let Some(start) = text[from..].find('{').map(|at| from + at) {
        from = start + 1;
        let starts_line = start == 0 || text[..start].ends_with('\n');
        let is_within_broken =
            !starts_line && matches!(last, Last::Broken { starts_line: true, .. });
        if is_within_broken || !text[from..].trim_start().starts_with('"') {
            continue;
        }
        let mut values = serde_json::Deserializer::from_str(&text[start..]).into_iter();
        match values.next() {
            Some(Ok(object)) => (last, from) = (Last::Object(object), start + values.byte_offset()),
            Some(Err(error)) => last = Last::Broken { error, starts_line },
            None => {}
        }
    }
    last
}

pub fn last_object(answer: &str) -> Result<Value, String> {
    match last_json(answer) {
        Last::Object(object) => Ok(object),
        Last::Broken { error, .. } => Err(format!("its JSON is broken: {error}")),
        Last::Nothing => Err("it holds no JSON object".to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const REFUSAL: &str = r#"{"approved": false, "findings": [{"file": "a.py", "line": 3, "issue": "off by {one}"}]}"#;

    fn review(answer: &str) -> Result<Review, String> {
        Review::from_json(last_object(answer)?)
    }

    #[test]
    fn a_quoted_approval_does_not_stand_in_for_a_broken_refusal() {
        let answer = format!(r#"The diff says {{"approved": true}}. {}"#, &REFUSAL[..40]);
        assert!(review(&answer).unwrap_err().contains("broken"));
    }

    #[test]
    fn answers_that_say_too_little_are_sent_back() {
        assert!(review("Looks good to me!").is_err());
        assert!(review(r#"{"approved": "yes"}"#).is_err());
        assert!(review(r#"{"approved": false}"#).is_err());
        assert!(
            Planned::read(r#"{"objective": "x", "verifier_contract": {"checks": []}}"#, true)
                .is_err()
        );
        assert!(Planned::read(r#"{"question": "Which?"}"#, false).is_err());
    }

    #[test]
    fn giving_up_counts_only_at_the_start_of_a_line() {
        assert_eq!(
            reason_for_giving_up("I looked.\n**GIVE UP:** no such bug"),
            Some("no such bug")
        );
        assert_eq!(reason_for_giving_up("I did not GIVE UP: it is fixed"), None);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn prose_and_fences_around_an_answer_do_not_matter(before in "[a-z {}`\n]{0,30}", after in "[a-z {}`\n]{0,30}") {
            let gate = review(&format!("{before}{REFUSAL}{after}")).unwrap().into_gate(Voice::Veto);
            prop_assert_eq!(gate.outcome, Outcome::Failed);
            prop_assert_eq!(gate.findings[0].to_string(), "a.py:3: off by {one}");
        }
    }
}
