//! Checking relations between a function's answers, for when no one can say what each should be.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::lab::Lab;
use super::project::{Project, quote};
use super::ruling::{Ruling, Step, first_of, quoting};
use super::syntax::Language;
use crate::text::{count, one_line};
use crate::verdict::{Finding, Level, Outcome};
use crate::workspace::{Repo, TreeId};

/// The spec's names, in the order in which they are tried.
const PATHS: [&str; 2] = [".mini-ork/metamorphic-spec.json", "metamorphic-spec.json"];

#[derive(Deserialize)]
pub struct Spec {
    target: Target,
    seed_inputs: Vec<Value>,
    relations: Vec<Relation>,
}

#[derive(Deserialize)]
struct Target {
    /// A Python module's name, or a JavaScript file's path.
    module: String,
    function: String,
}

#[derive(Debug, Clone, Copy, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
enum Relation {
    /// `f(x) = f(x)`
    Determinism,
    /// `f(f(x)) = f(x)`
    #[serde(alias = "idempotency")]
    Idempotence,
    /// `f(f(x)) = x`
    Involution,
    /// `f(a, b) = f(b, a)`
    #[serde(alias = "symmetry")]
    Commutativity,
    /// `f(reversed(x)) = f(x)`
    #[serde(alias = "permutation_invariance")]
    OrderInvariance,
}

/// The function applied `times` times to the first argument, with the others held.
#[derive(Serialize)]
struct Call {
    arguments: Vec<Value>,
    times: u8,
}

#[derive(Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Answer {
    Value(Value),
    Error(String),
}

impl Relation {
    /// Two calls whose answers must be equal.
    fn calls(self, seed: &Value) -> [Call; 2] {
        let arguments = seed.as_array().cloned().unwrap_or_else(|| vec![seed.clone()]);
        let mut changed = arguments.clone();
        match (self, changed.first_mut()) {
            (Self::Commutativity, _) => changed.reverse(),
            (Self::OrderInvariance, Some(Value::Array(items))) => items.reverse(),
            (Self::OrderInvariance, Some(Value::String(text))) => {
                *text = text.chars().rev().collect();
            }
            _ => {}
        }
        let (plain, other) = match self {
            Self::Idempotence => (1, 2),
            Self::Involution => (0, 2),
            _ => (1, 1),
        };
        [Call { arguments, times: plain }, Call { arguments: changed, times: other }]
    }
}

impl Spec {
    /// The spec in `base`, or the ruling that there is nothing to run.
    pub fn read(repo: &Repo, base: TreeId) -> Step<Self> {
        for path in PATHS {
            let Some(text) = repo.read(base, path)? else { continue };
            let next_step = "Correct it on the base branch; docs/verdicts.md has its form.";
            return match serde_json::from_slice::<Self>(&text) {
                Ok(spec) if spec.checks().next().is_some() => Ok(spec),
                Ok(_) => Err(Ruling::new(
                    Outcome::Vacuous,
                    format!("{path} has no seed inputs or no relations."),
                )
                .into()),
                Err(error) => {
                    Err(Ruling::unmeasured(format!("{path} cannot be read: {error}."), next_step)
                        .into())
                }
            };
        }
        Err(Ruling::new(
            Outcome::Vacuous,
            "The base has no metamorphic-spec.json, so no relation was checked.",
        )
        .into())
    }

    pub async fn judge(&self, lab: &mut Lab, [base, head]: [TreeId; 2]) -> Step<Ruling> {
        let before = self.answers(lab, base).await?;
        let after = self.answers(lab, head).await?;
        let function = &self.target.function;
        let after = match (after, &before) {
            (Ok(answers), _) => answers,
            (Err(finding), Ok(_)) => {
                let summary =
                    format!("With the change, {function} can no longer be loaded and called.");
                return Ok(Ruling::failed(summary, "Restore it, or update the spec first.")
                    .with([finding]));
            }
            (Err(finding), Err(_)) => {
                let summary =
                    format!("The spec's function {function} cannot be loaded and called.");
                return Ok(
                    Ruling::unmeasured(summary, "Correct the spec's target.").with([finding])
                );
            }
        };
        let before = before.unwrap_or_default();
        let (mut broken, mut mended, mut old) = (Vec::new(), Vec::new(), 0);
        for (index, ((relation, seed), now)) in self.checks().zip(after.chunks(2)).enumerate() {
            let check = format!("{relation} of {function} for {}", one_line(&seed.to_string(), 60));
            match (before.chunks(2).nth(index), holds(now)) {
                (Some([Answer::Value(one), Answer::Value(other)]), true) if one != other => {
                    mended.push(check);
                }
                (_, true) => {}
                (Some(was), false) if !holds(was) => old += 1,
                (_, false) => broken.push((check, format!("{now:?}"))),
            }
        }
        let total = count(self.checks().count(), "check");
        Ok(if !broken.is_empty() {
            let summary = format!(
                "The change breaks {}.",
                first_of(broken.iter().map(|(check, _)| check), "check")
            );
            let findings = broken.iter().map(|(check, answers)| {
                quoting(Level::Failure, &format!("The two answers differ in {check}:"), answers)
            });
            Ruling::failed(summary, "Change the code so that the relation holds.").with(findings)
        } else if !mended.is_empty() {
            Ruling::new(
                Outcome::Proves,
                format!("The change mends {}, which the base breaks.", first_of(mended, "check")),
            )
        } else {
            Ruling::new(
                Outcome::Passed,
                format!("The change breaks none of {total}; {old} failed on the base too."),
            )
        })
    }

    fn checks(&self) -> impl Iterator<Item = (Relation, &Value)> {
        self.relations
            .iter()
            .flat_map(|relation| self.seed_inputs.iter().map(|seed| (*relation, seed)))
    }

    /// Two answers for each check, or what was printed in their place.
    async fn answers(&self, lab: &mut Lab, tree: TreeId) -> Step<Result<Vec<Answer>, Finding>> {
        let Target { module, function } = &self.target;
        let calls: Vec<_> =
            self.checks().flat_map(|(relation, seed)| relation.calls(seed)).collect();
        let mark = uuid::Uuid::new_v4().to_string();
        let request =
            json!({ "module": module, "function": function, "calls": calls, "mark": mark });
        let (interpreter, program) = match Language::of(module) {
            Some(Language::JavaScript) => ("node --input-type=module -e", include_str!("call.mjs")),
            _ => ("python3 -c", include_str!("call.py")),
        };
        let script = format!("{interpreter} {} {}", quote(program), quote(&request.to_string()));
        let root = lab.projects().iter().find(|project| project.dir.is_empty()).cloned();
        let finished = lab
            .check(&root.unwrap_or_else(Project::default), tree, "The metamorphic check", &script)
            .await?;
        let line = finished.output.lines().find_map(|line| line.strip_prefix(&mark));
        let answers = line.and_then(|line| serde_json::from_str::<Vec<Answer>>(line).ok());
        let answers = answers.filter(|answers| answers.len() == calls.len());
        Ok(answers.ok_or_else(|| quoting(Level::Failure, "Calling it printed:", &finished.output)))
    }
}

fn holds(answers: &[Answer]) -> bool {
    matches!(answers, [Answer::Value(one), Answer::Value(other)] if one == other)
}
