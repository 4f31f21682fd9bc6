//! A verdict in Markdown: the word first, then why, the evidence and what to do.

use super::markdown::{block, code, fitted, line};
use crate::engine::Report;
use crate::store::Run;
use crate::text::count;
use crate::verdict::{Evidence, Finding, GateResult, Outcome};

const MAX_ITEMS: usize = 15;
const MAX_FINDINGS: usize = 8;

pub fn headline(report: &Report<'_>) -> String {
    format!("### {}\n\n{}", report.verdict, line(&report.reasons.join(" ")))
}

pub fn next_step(report: &Report<'_>) -> Option<String> {
    report.next_step.map(|step| format!("**To change that:** {}", line(step)))
}

pub fn footer(report: &Report<'_>) -> String {
    let commit =
        report.head.map(|head| format!(" · `{}` on `{}`", head.short(), report.base.short()));
    let rounds = count(report.rounds.max(1) as usize, "round");
    format!(
        "<sub>Run `{}`{} · {rounds} · ${:.2}</sub>",
        report.run_id,
        commit.unwrap_or_default(),
        report.cost_usd
    )
}

pub fn findings<'a>(findings: impl Iterator<Item = &'a Finding>) -> Vec<String> {
    findings.take(MAX_FINDINGS).map(|finding| block(&finding.to_string())).collect()
}

pub fn full(report: &Report<'_>) -> String {
    let mut parts = vec![headline(report)];
    parts.extend(findings(report.findings()));
    parts.extend(next_step(report));
    parts.extend(report.evidence().into_iter().flat_map(evidence));
    let refused: Vec<_> = report.refused_hosts.iter().map(|host| code(host)).collect();
    parts.extend((!refused.is_empty()).then(|| list(Report::REFUSED_HOSTS, &refused)));
    let gates = report.gates.iter().filter(|gate| !gate.is_idle());
    let gates = gates
        .map(|gate| format!("{} **{}**: {}", mark(gate.outcome), gate.name, line(&gate.summary)));
    let idle: Vec<_> =
        report.gates.iter().filter(|gate| gate.is_idle()).map(|gate| gate.name.as_str()).collect();
    let idle = (!idle.is_empty()).then(|| format!("Not applicable here: {}.", idle.join(", ")));
    parts.push(list("Gates", &gates.chain(idle).collect::<Vec<_>>()));
    parts.push(footer(report));
    parts.join("\n\n")
}

pub fn gate(gate: &GateResult) -> String {
    let mut parts = vec![line(&gate.summary)];
    parts.extend(findings(gate.findings.iter()));
    parts.extend(gate.next_step.as_deref().map(line));
    parts.extend(gate.evidence.iter().flat_map(evidence));
    parts.join("\n\n")
}

pub fn pull_request(run: &Run, report: &Report<'_>, issue: i64) -> String {
    let account = run.judgement.as_ref().and_then(|judgement| judgement.account.as_deref());
    let account = account.filter(|account| !account.is_empty()).map(|account| {
        format!("\n\n<details><summary>What the agent says it did (not evidence)</summary>\n\n{}\n\n</details>", block(account))
    });
    fitted(&format!("Closes #{issue}.\n\n{}{}", full(report), account.unwrap_or_default()))
}

pub fn mark(outcome: Outcome) -> &'static str {
    match outcome {
        Outcome::Proves | Outcome::Passed => "✅",
        Outcome::Failed => "❌",
        Outcome::Unmeasured | Outcome::Vacuous => "⚠️",
        Outcome::NotApplicable => "➖",
    }
}

pub fn list(title: &str, items: &[String]) -> String {
    let more = Some(items.len().saturating_sub(MAX_ITEMS))
        .filter(|more| *more > 0)
        .map(|more| format!("and {more} more"));
    let lines: Vec<_> =
        items.iter().take(MAX_ITEMS).chain(&more).map(|item| format!("- {item}")).collect();
    format!("**{title}**\n\n{}", lines.join("\n"))
}

fn evidence(evidence: &Evidence) -> Vec<String> {
    let section = |(title, lines): (&str, Vec<String>)| {
        let render = if title == Evidence::NOTES { line } else { code };
        list(title, &lines.iter().map(|item| render(item)).collect::<Vec<_>>())
    };
    evidence.sections().into_iter().map(section).collect()
}
