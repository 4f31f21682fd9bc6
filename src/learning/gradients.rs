//! Reading a judged run for what the next one should know. It costs nothing and asks no model.
//!
//! The kickoff is no input here, so an issue's words cannot be quoted in a lesson.

use std::collections::HashMap;

use super::Gradient;
use crate::event::Event;
use crate::recipe::Recipe;
use crate::store::{Judgement, Namespace};
use crate::text::{one_line, patterns};
use crate::verdict::{GateResult, Level, Outcome, Verdict, deciding_gates};

const MAX_OF_A_KIND: usize = 3;
const NO_LESSON: &str = "no lesson";
/// The agent version of a lesson that is in a person's own words.
pub const A_PERSON: &str = "a person";

patterns! {
    BULLET = r"^\s*([-*•]|\d+[.)])\s+";
}

/// What happened in a run.
pub struct Trace<'a> {
    pub recipe: &'a Recipe,
    pub judgement: &'a Judgement,
    pub events: &'a [Event],
    /// Those that the patch changes, in words.
    pub files: &'a str,
    /// By node.
    pub agent_versions: &'a HashMap<String, String>,
    /// Each reflector's name and answer.
    pub reflections: &'a [(String, String)],
    /// What writers asked to have revised.
    pub wishes: &'a [String],
}

impl Trace<'_> {
    pub fn gradients(&self) -> Vec<Gradient> {
        let mut gradients = match self.judgement.verdict() {
            Verdict::Unverified => return Vec::new(),
            Verdict::Proven => [self.recoveries(), self.technique()].concat(),
            Verdict::Refuted | Verdict::Vacuous => self.failures(),
        };
        gradients.extend(self.reflected());
        gradients.extend(self.wishes.iter().map(|wish| preference(&self.maker_for(""), wish)));
        gradients
    }

    fn failures(&self) -> Vec<Gradient> {
        let gates =
            deciding_gates(&self.judgement.gates).into_iter().filter(|gate| !gate.is_idle());
        let failure = |gate: &GateResult| {
            // Only the judge of tests has advice that outlasts one task.
            let advice = gate.next_step.clone().filter(|_| gate.evidence.is_some());
            let text = format!("`{}` refused a patch: {}", gate.name, complaint(gate));
            self.about(Namespace::Failure, &gate.name, text, advice.unwrap_or_default())
        };
        gates.take(MAX_OF_A_KIND).map(failure).collect()
    }

    fn recoveries(&self) -> Vec<Gradient> {
        let mut refusals = Vec::<&GateResult>::new();
        for event in self.events.iter().rev() {
            if let Event::Gate { gate, .. } = event
                && matches!(gate.outcome, Outcome::Failed | Outcome::Vacuous)
                && !gate.is_idle()
                && refusals.iter().all(|later| later.name != gate.name)
                && self.passes_now(&gate.name)
            {
                refusals.push(gate);
            }
        }
        let account = self.judgement.account.as_deref().unwrap_or_default();
        let recovery = |gate: &GateResult| {
            let text = format!("`{}` first refused a patch: {}", gate.name, complaint(gate));
            let detail = format!("It passed after this change to {}: {account}", self.files);
            self.about(Namespace::Recovery, &gate.name, text, detail)
        };
        refusals.into_iter().take(MAX_OF_A_KIND).map(recovery).collect()
    }

    fn passes_now(&self, name: &str) -> bool {
        let passes = |gate: &GateResult| matches!(gate.outcome, Outcome::Passed | Outcome::Proves);
        self.judgement.gates.iter().any(|gate| gate.name == name && passes(gate))
    }

    fn technique(&self) -> Vec<Gradient> {
        let Judgement { gates, carried, account, .. } = self.judgement;
        let proof = deciding_gates(gates);
        let witnesses = proof.iter().flat_map(|gate| &gate.evidence).flat_map(|it| &it.witnesses);
        let mut provers: Vec<_> = witnesses.take(MAX_OF_A_KIND).cloned().collect();
        if provers.is_empty() {
            provers.extend(proof.iter().map(|gate| format!("`{}`", gate.name)));
        }
        let artifact = format!("A change to {} was proven by {}.", self.files, provers.join(", "));
        let account = account.as_deref().unwrap_or_default();
        let task = carried.plan.as_ref().map_or(account, |plan| &plan.objective);
        let task = (!task.trim().is_empty()).then(|| {
            let text = format!("Solved: {}", one_line(task, 300));
            self.about(Namespace::Task, "", text, format!("It changed {}.", self.files))
        });
        task.into_iter()
            .chain([self.about(Namespace::Artifact, "", artifact, String::new())])
            .collect()
    }

    /// A list's items if there are any, and else each line.
    fn reflected(&self) -> Vec<Gradient> {
        let is_proven = self.judgement.verdict() == Verdict::Proven;
        let namespace = if is_proven { Namespace::Recovery } else { Namespace::Failure };
        let mut gradients = Vec::new();
        for (reflector, answer) in self.reflections {
            let is_list = answer.lines().any(|line| BULLET.is_match(line));
            let lines = answer.lines().filter(|line| !is_list || BULLET.is_match(line));
            let lines = lines.map(|line| BULLET.replace(line, "").trim().to_owned());
            let is_lesson = |line: &String| {
                !line.is_empty()
                    && !line.starts_with(['#', '{', '}'])
                    && !line.starts_with("```")
                    && !line.to_lowercase().contains(NO_LESSON)
            };
            gradients.extend(lines.filter(is_lesson).take(MAX_OF_A_KIND).map(|text| Gradient {
                agent_version: self.agent_version(reflector),
                ..self.about(namespace, "", text, String::new())
            }));
        }
        gradients
    }

    fn about(&self, namespace: Namespace, gate: &str, text: String, detail: String) -> Gradient {
        let node = self.maker_for(gate);
        Gradient { namespace, agent_version: self.agent_version(&node), node, text, detail }
    }

    fn agent_version(&self, node: &str) -> String {
        self.agent_versions.get(node).cloned().unwrap_or_else(|| self.recipe.name.clone())
    }

    /// The node that a gate's findings go back to, or else the last that edits.
    fn maker_for(&self, gate: &str) -> String {
        let graph = &self.recipe.graph;
        let retries = graph.nodes().filter(|node| node.name == gate).flat_map(|node| &node.retries);
        let mut makers =
            retries.map(|retry| retry.target).chain(graph.in_order().into_iter().rev());
        makers.find(|id| graph[*id].role.edits()).map_or_default(|id| graph[id].name.clone())
    }
}

/// The gate's summary and the last line of its first finding, which is where a program says why.
fn complaint(gate: &GateResult) -> String {
    let finding = gate.findings.iter().find(|finding| finding.level == Level::Failure);
    let line = finding.and_then(|finding| finding.message.trim().lines().last());
    let news = line.filter(|line| !gate.summary.contains(&one_line(line, 60).replace('…', "")));
    format!("{} {}", one_line(&gate.summary, 250), news.unwrap_or_default().trim())
        .trim_end()
        .to_owned()
}

/// `words` must be those of someone with write access.
pub fn preference(node: &str, words: &str) -> Gradient {
    Gradient {
        namespace: Namespace::UserPreference,
        node: node.to_owned(),
        agent_version: A_PERSON.to_owned(),
        text: words.to_owned(),
        detail: String::new(),
    }
}
