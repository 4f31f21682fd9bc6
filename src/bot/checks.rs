//! A verdict as check runs.

use super::markdown::{code, fitted};
use super::report;
use crate::engine::Report;
use crate::github::{Annotation, AnnotationLevel, CheckRun, Conclusion, Output};
use crate::store::RunId;
use crate::text::{one_line, printable, shorten};
use crate::verdict::{GateKind, GateResult, Hold, Level, Outcome, Verdict};

const PREFIX: &str = "mini-ork / ";
const MAX_TITLE_CHARS: usize = 200;
const MAX_MESSAGE_BYTES: usize = 4_000;

pub fn is_ours(name: &str) -> bool {
    name.starts_with(PREFIX)
}

/// Each posting of a verdict has check runs of its own, also on a commit that had one before.
pub fn marker(run: &RunId, posted_at: jiff::Timestamp, check: &CheckRun) -> String {
    format!("{run}/{posted_at}/{}", check.name)
}

/// The verdict comes last, so that whoever sees it finds the rest in place.
pub fn of(report: &Report<'_>) -> Vec<CheckRun> {
    let gates = report
        .gates
        .iter()
        .filter(|gate| !gate.is_idle() && gate.kind != GateKind::Human)
        .map(gate);
    gates.chain([approval_wanted(report.verdict), verdict(report)]).collect()
}

pub fn approval_wanted(verdict: Verdict) -> CheckRun {
    let (title, summary) = match verdict {
        Verdict::Proven => (
            "Waiting for approval",
            "Someone with write access can comment `/mini-ork approve` or `/mini-ork reject`.",
        ),
        _ => (
            "Cannot be approved",
            "Only a PROVEN commit can be approved. A push gets a new verdict.",
        ),
    };
    check("approval", Conclusion::ActionRequired, title, summary)
}

pub fn approval_given(approver: &str) -> CheckRun {
    check(
        "approval",
        Conclusion::Success,
        &format!("Approved by {approver}"),
        &format!("{} approved this patch.", code(approver)),
    )
}

fn verdict(report: &Report<'_>) -> CheckRun {
    let conclusion = match report.verdict {
        Verdict::Proven => Conclusion::Success,
        Verdict::Refuted => Conclusion::Failure,
        Verdict::Unverified | Verdict::Vacuous => Conclusion::ActionRequired,
    };
    let title = format!("{}: {}", report.verdict, report.reasons.join(" "));
    check("verdict", conclusion, &title, &report::full(report))
}

fn gate(gate: &GateResult) -> CheckRun {
    let conclusion = match gate.outcome {
        Outcome::Proves | Outcome::Passed => Conclusion::Success,
        Outcome::Failed => Conclusion::Failure,
        Outcome::Unmeasured | Outcome::Vacuous | Outcome::NotApplicable => {
            Conclusion::ActionRequired
        }
    };
    let mut check = check(&gate.name, conclusion, &gate.summary, &report::gate(gate));
    check.output.annotations = annotations(gate);
    check
}

fn check(name: &str, conclusion: Conclusion, title: &str, summary: &str) -> CheckRun {
    let output = Output {
        title: one_line(title, MAX_TITLE_CHARS),
        summary: fitted(summary),
        annotations: Vec::new(),
    };
    CheckRun { name: format!("{PREFIX}{name}"), conclusion, output }
}

/// The gravest first, since only so many fit.
fn annotations(gate: &GateResult) -> Vec<Annotation> {
    let annotation = |path: &str, (first, last): (u32, u32), level, message: &str| Annotation {
        path: path.to_owned(),
        start_line: first.max(1),
        end_line: last.max(first).max(1),
        level,
        message: printable(&shorten(message, MAX_MESSAGE_BYTES)),
    };
    let findings = gate.findings.iter().filter_map(|finding| {
        let level = match finding.level {
            Level::Failure => AnnotationLevel::Failure,
            Level::Warning => AnnotationLevel::Warning,
            Level::Notice => AnnotationLevel::Notice,
        };
        let line = finding.line.unwrap_or(1);
        Some(annotation(finding.file.as_deref()?, (line, line), level, &finding.message))
    });
    let hunks = gate.evidence.iter().flat_map(|evidence| &evidence.hunks).map(|hunk| {
        let level = if matches!(hunk.hold, Hold::Held { .. }) {
            AnnotationLevel::Notice
        } else {
            AnnotationLevel::Warning
        };
        annotation(&hunk.file, (hunk.first_line, hunk.last_line), level, &hunk.hold.to_string())
    });
    let mut annotations: Vec<_> = findings
        .chain(hunks)
        .filter(|one| !one.path.is_empty() && !one.message.is_empty())
        .collect();
    annotations.sort_by_key(|annotation| annotation.level);
    annotations.truncate(Output::MAX_ANNOTATIONS);
    annotations
}
