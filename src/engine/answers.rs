//! Reading what planners, implementers and reviewers answer.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::text::one_line;
use crate::verdict::{Finding, GateKind, GateResult, Level, Outcome};

const MAX_FINDINGS: usize = 50;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    pub objective: String,
    #[serde(default)]
    pub assumptions: Vec<String>,
    pub verifier_contract: Contract,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Contract {
    pub checks: Vec<Check>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Check {
    pub id: String,
    pub description: String,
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

impl Plan {
    pub fn read(answer: &str) -> Result<Self, String> {
        let plan: Self = last_object(answer)?;
        if plan.verifier_contract.checks.is_empty() {
            return Err("`verifier_contract.checks` must say how success is checked".to_owned());
        }
        Ok(plan)
    }
}

impl Review {
    pub fn read(answer: &str) -> Result<Self, String> {
        let review: Self = last_object(answer)?;
        if !review.approved && review.findings.is_empty() {
            return Err("a refusal needs at least one finding".to_owned());
        }
        Ok(review)
    }

    pub fn into_gate(self, name: &str) -> GateResult {
        let is_minor = |finding: &ReviewFinding| {
            finding.severity.as_deref().is_some_and(|severity| severity.eq_ignore_ascii_case("low"))
        };
        let worst = self.findings.iter().min_by_key(|finding| is_minor(finding));
        let (outcome, summary) = match worst.filter(|_| !self.approved) {
            Some(worst) => {
                (Outcome::Failed, format!("The reviewer objects: {}", one_line(&worst.issue, 200)))
            }
            None => (Outcome::Passed, "The reviewer found nothing that should stop it.".to_owned()),
        };
        let findings = self.findings.into_iter().take(MAX_FINDINGS).map(|finding| Finding {
            level: if self.approved || is_minor(&finding) { Level::Notice } else { Level::Failure },
            file: finding.file,
            line: finding.line.filter(|line| *line > 0),
            message: finding.issue,
        });
        let next_step =
            (outcome == Outcome::Failed).then(|| "Mend what the reviewer found.".to_owned());
        GateResult {
            findings: findings.collect(),
            next_step,
            ..GateResult::new(name, GateKind::Reviewer, outcome, summary)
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

/// Models wrap JSON in prose and code fences, and may quote an example before their answer. Only
/// the last object counts: if that is malformed, an earlier one must not stand in for it.
fn last_object<T: DeserializeOwned>(answer: &str) -> Result<T, String> {
    let mut last = Err("it holds no JSON object".to_owned());
    let mut rest = answer;
    while let Some(start) = rest.find('{') {
        let mut values =
            serde_json::Deserializer::from_str(&rest[start..]).into_iter::<serde_json::Value>();
        let looks_like_json = rest[start + 1..].trim_start().starts_with('"');
        let length = match values.next() {
            Some(Ok(object)) if looks_like_json => {
                last = Ok(object);
                values.byte_offset()
            }
            Some(Err(error)) if looks_like_json => {
                last = Err(format!("its JSON is broken: {error}"));
                1
            }
            _ => 1,
        };
        rest = &rest[start + length..];
    }
    serde_json::from_value(last?).map_err(|error| error.to_string())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const REFUSAL: &str = r#"{"approved": false, "findings": [{"file": "a.py", "line": 3, "issue": "off by {one}"}]}"#;

    #[test]
    fn a_quoted_approval_does_not_stand_in_for_a_broken_refusal() {
        let answer = format!(r#"The diff says {{"approved": true}}. {}"#, &REFUSAL[..40]);
        assert!(Review::read(&answer).unwrap_err().contains("broken"));
    }

    #[test]
    fn answers_that_say_too_little_are_sent_back() {
        assert!(Review::read("Looks good to me!").is_err());
        assert!(Review::read(r#"{"approved": "yes"}"#).is_err());
        assert!(Review::read(r#"{"approved": false}"#).is_err());
        assert!(Plan::read(r#"{"objective": "x", "verifier_contract": {"checks": []}}"#).is_err());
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
            let gate = Review::read(&format!("{before}{REFUSAL}{after}")).unwrap().into_gate("reviewer");
            prop_assert_eq!(gate.outcome, Outcome::Failed);
            prop_assert_eq!(gate.findings[0].to_string(), "a.py:3: off by {one}");
        }
    }
}
