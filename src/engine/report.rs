//! A run's result as one object: `run-verdict.json`, `--json`, and the source of every rendering.

use serde::Serialize;

use super::nodes::Halt;
use crate::event::Status;
use crate::recipe::Classification;
use crate::store::{Pack, Question, Route, Run, RunDir, RunId};
use crate::verdict::{self, Evidence, Finding, GateResult, Level, Obstacle, Verdict};
use crate::workspace::CommitId;

#[derive(Debug, Serialize)]
pub struct Report<'a> {
    pub run_id: &'a RunId,
    pub recipe: &'a str,
    /// The promoted version of the recipe.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub classification: Option<&'a Classification>,
    /// The run that started this one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent: Option<&'a RunId>,
    pub status: Status,
    /// Why the run has its status.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub question: Option<&'a Question>,
    pub verdict: Verdict,
    pub reasons: Vec<String>,
    pub next_step: Option<&'a str>,
    pub base: CommitId,
    pub head: Option<CommitId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub branch: Option<&'a str>,
    pub rounds: u32,
    pub cost_usd: f64,
    pub gates: &'a [GateResult],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    pub lessons: &'a [Pack],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    pub routes: &'a [Route],
    /// What the proxy would not connect an agent to.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub refused_hosts: Vec<String>,
    /// The patch, the gates' logs and any bundle, relative to the run directory.
    pub files: Vec<String>,
}

impl<'a> Report<'a> {
    pub const REFUSED_HOSTS: &'static str =
        "Hosts that an agent was refused (see allowed_hosts in safety.yaml)";

    pub fn of(run: &'a Run, dir: &RunDir) -> Self {
        let judgement = run.judgement.as_ref();
        let gates = judgement.map_or(&[][..], |judgement| &judgement.gates);
        let head = judgement.and_then(|judgement| judgement.head);
        let logs = gates
            .iter()
            .map(|gate| RunDir::log_name(&gate.name))
            .chain([RunDir::BUNDLE.to_owned()])
            .filter(|log| dir.path().join(log).exists());
        let not_judged =
            || vec![run.note.clone().unwrap_or_else(|| "Nothing has been judged yet.".to_owned())];
        Self {
            run_id: &run.id,
            recipe: &run.recipe,
            version: run.version(),
            lessons: &run.context.packs,
            routes: &run.context.routes,
            classification: Some(&run.request.selection.classification)
                .filter(|it| !it.reason.is_empty()),
            parent: run.request.lineage.as_ref().map(|lineage| &lineage.parent),
            status: run.status,
            question: judgement
                .and_then(|judgement| judgement.question.as_ref())
                .filter(|_| run.status == Status::Waiting),
            note: run.note.as_deref(),
            verdict: judgement.map_or(Verdict::Unverified, crate::store::Judgement::verdict),
            reasons: judgement.map_or_else(not_judged, |_| verdict::reasons(gates)),
            next_step: verdict::deciding_gates(gates)
                .into_iter()
                .find_map(|gate| gate.next_step.as_deref()),
            base: judgement.map_or(run.request.base, |judgement| judgement.base),
            head,
            branch: run.branch.as_deref(),
            rounds: judgement.map_or(0, |judgement| judgement.rounds),
            cost_usd: run.cost_usd,
            gates,
            refused_hosts: judgement
                .iter()
                .flat_map(|it| it.carried.refused_hosts.clone())
                .collect(),
            files: head.map(|_| RunDir::PATCH.to_owned()).into_iter().chain(logs).collect(),
        }
    }

    /// The findings that stand between the change and its delivery.
    pub fn findings(&self) -> impl Iterator<Item = &'a Finding> + use<'a> {
        let holding = self.gates.iter().filter(|gate| gate.holds_delivery());
        let findings = verdict::deciding_gates(self.gates)
            .into_iter()
            .chain(holding)
            .flat_map(|gate| &gate.findings);
        let reasons = self.reasons.clone();
        let repeats = move |finding: &Finding| {
            reasons.iter().any(|reason| finding.message.starts_with(reason))
        };
        findings.filter(move |finding| finding.level != Level::Notice && !repeats(finding))
    }

    pub fn obstacle(&self) -> Option<Obstacle> {
        verdict::deciding_gates(self.gates).into_iter().find_map(|gate| gate.obstacle)
    }

    /// Whether the implementer gave up on the kickoff as it stands, so that resuming would not help.
    pub fn asks_for_a_new_run(&self) -> bool {
        self.next_step == Some(Halt::CLARIFY)
    }

    pub fn evidence(&self) -> Option<&'a Evidence> {
        self.gates.iter().find_map(|gate| gate.evidence.as_ref())
    }
}
