//! A verdict as check runs.

use anyhow::Result;

use super::consent::Waiver;
use super::markdown::{block, code, fitted};
use super::{Place, report};
use crate::engine::Report;
use crate::github::{
    Annotation, AnnotationLevel, Button, Check, CheckRun, Conclusion, Error, Output,
};
use crate::secrets::scrub;
use crate::store::{Run, RunId};
use crate::text::{one_line, printable, shorten};
use crate::verdict::{GateKind, GateResult, Hold, Level, Outcome, Verdict};
use crate::workspace::CommitId;

const PREFIX: &str = "mini-ork / ";
const VERDICT: &str = "verdict";
const APPROVAL: &str = "approval";
const NONE_NEEDED: &str = "None needed";
const MAX_TITLE_CHARS: usize = 200;
const MAX_MESSAGE_BYTES: usize = 4_000;
/// Each fifty cost a request, of which GitHub allows 500 an hour.
const MAX_ANNOTATIONS: usize = 1_000;

/// Each is the command of its identifier. Those that take words, such as `waive`, have none.
const APPROVE: Button = button("Approve", "Release this commit", "approve");
const REJECT: Button = button("Reject", "End the run and close the pull request", "reject");
const CANCEL: Button = button("Cancel", "Stop the run and keep its work", "cancel");
const REVISE: Button = button("Revise", "Act on the reviews and failing checks", "revise");
const RETRY: Button = button("Retry", "Have the agent try again", "retry");
const VERIFY: Button = button("Verify", "Judge this commit again", "verify");
const ACCEPT_TESTS: Button =
    button("Accept tests", "Accept the changes to existing tests", "accept-tests");

const fn button(
    label: &'static str,
    description: &'static str,
    identifier: &'static str,
) -> Button {
    Button { label, description, identifier }
}

pub fn is_ours(name: &str) -> bool {
    name.starts_with(PREFIX)
}

/// Each `posting` of a verdict has check runs of its own, also on a commit that had one before.
pub fn marker(posting: &str, check: &CheckRun) -> String {
    format!("{posting}/{}", check.name)
}

/// Where it is noted that a run's check runs were all posted.
pub fn posted_slot(run: &RunId) -> String {
    format!("{run}/checks")
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Approval {
    Wanted,
    NotNeeded,
}

/// The verdict comes last, so that whoever sees it finds the rest in place.
pub fn of(
    place: &Place,
    run: &Run,
    report: &Report<'_>,
    waiver: Option<&Waiver>,
    approval: Approval,
) -> Vec<CheckRun> {
    let linked = |result: &GateResult| CheckRun {
        details_url: place.page_of(&run.id).map(|page| format!("{page}#gate-{}", result.name)),
        ..gate(result)
    };
    let mut checks: Vec<_> =
        report.gates.iter().filter(|gate| has_check_run(gate)).map(linked).collect();
    for check in &mut checks {
        if waiver.is_some() && check.conclusion == Conclusion::ActionRequired {
            check.conclusion = Conclusion::Neutral;
        }
    }
    let conclusion = match report.verdict {
        Verdict::Proven => Conclusion::Success,
        Verdict::Refuted => Conclusion::Failure,
        Verdict::Unverified | Verdict::Vacuous if waiver.is_some() => Conclusion::Neutral,
        Verdict::Unverified | Verdict::Vacuous => Conclusion::ActionRequired,
    };
    let (approval, summary, buttons) = match approval {
        Approval::Wanted => {
            let standing = waiver.map(Waiver::markdown);
            let buttons = match report.verdict {
                Verdict::Proven => vec![REVISE, VERIFY],
                _ if report::wants_tests_accepted(report) => vec![ACCEPT_TESTS, REVISE, VERIFY],
                _ => vec![RETRY, REVISE, VERIFY],
            };
            let wanted = approval_wanted(conclusion == Conclusion::Success || waiver.is_some());
            (wanted, report::full(run, report, standing.as_slice()), buttons)
        }
        Approval::NotNeeded => {
            let why = "mini-ork does not merge this, so its own approval is not needed.";
            let none = check(APPROVAL, Conclusion::Success, NONE_NEEDED, why);
            (none, report::certification(run, report, waiver), vec![VERIFY])
        }
    };
    checks.extend([
        approval,
        CheckRun { buttons, ..check(VERDICT, conclusion, &title(report, waiver), &summary) },
    ]);
    for check in &mut checks {
        check.details_url = check.details_url.take().or_else(|| place.details_of(&run.id));
        // GitHub starts no workflow for a button on a check run that a workflow made.
        if place.workflow.is_some() {
            check.buttons.clear();
        }
    }
    checks
}

/// It begins with the verdict's word, waived or not.
pub fn title(report: &Report<'_>, waiver: Option<&Waiver>) -> String {
    match waiver {
        Some(waiver) => format!("{}, {}", report.verdict, waiver.title()),
        None => format!("{}: {}", report.verdict, report.reasons.join(" ")),
    }
}

/// The latest verdict on `head`, as GitHub has it.
pub async fn posted(place: &Place, head: CommitId) -> Result<Option<(Verdict, Check)>> {
    let mut checks =
        Error::unless_refused(place.github.check_runs_on(head).await)?.into_iter().flatten();
    let check = checks.find(|check| check.name.strip_prefix(PREFIX) == Some(VERDICT));
    Ok(check.and_then(|check| Some((check.title.split([':', ',']).next()?.parse().ok()?, check))))
}

/// Whether the check runs on `head` are those of an issue's run. They are on the commit, so another
/// pull request at it, which anyone can open, must leave them alone.
pub async fn belong_to_a_run(place: &Place, head: CommitId) -> Result<bool> {
    if place.workflow.is_some() {
        // A job has no state but that of its own issue.
        let checks = Error::unless_refused(place.github.check_runs_on(head).await)?;
        return Ok(checks.into_iter().flatten().any(|check| {
            check.name.strip_prefix(PREFIX) == Some(APPROVAL) && check.title != NONE_NEEDED
        }));
    }
    for id in place.store.runs_judging(place.id(), head).await? {
        let status = place.store.run(&id).await?.status;
        if !status.is_final() && place.store.issue_run(&id).await?.candidate.is_none() {
            return Ok(true);
        }
    }
    Ok(false)
}

/// What takes the place of a posted verdict once it is waived.
pub fn waived(verdict: Verdict, posted: &Check, waiver: &Waiver) -> CheckRun {
    let summary = format!("{}\n\n{}", waiver.markdown(), posted.summary);
    CheckRun {
        details_url: Some(posted.url.clone()).filter(|url| !url.is_empty()),
        ..check(VERDICT, Conclusion::Neutral, &format!("{verdict}, {}", waiver.title()), &summary)
    }
}

pub fn cannot_judge(cause: &str) -> CheckRun {
    let title = format!("{}: {cause}", Verdict::Unverified);
    let summary = format!("### {}\n\nNothing was run.\n\n{}", Verdict::Unverified, block(cause));
    check(VERDICT, Conclusion::ActionRequired, &title, &summary)
}

fn approval_wanted(can_be_approved: bool) -> CheckRun {
    let (title, summary, buttons) = if can_be_approved {
        let summary =
            "Someone with write access can comment `/mini-ork approve` or `/mini-ork reject`.";
        ("Waiting for approval", summary, vec![APPROVE, REJECT, CANCEL])
    } else {
        let summary =
            "Only a commit that is PROVEN or waived can be approved. A push gets a new verdict.";
        ("Cannot be approved", summary, vec![REJECT, CANCEL])
    };
    CheckRun { buttons, ..check(APPROVAL, Conclusion::ActionRequired, title, summary) }
}

pub fn approval_given(approvers: &[&str]) -> CheckRun {
    let names: Vec<_> = approvers.iter().map(|login| code(login)).collect();
    let title = format!("Approved by {}", approvers.join(" and "));
    check(
        APPROVAL,
        Conclusion::Success,
        &title,
        &format!("{} approved this patch.", names.join(" and ")),
    )
}

/// The human gate is the approval's check run, and a budget that held is no news.
fn has_check_run(gate: &GateResult) -> bool {
    match gate.kind {
        GateKind::Human => false,
        GateKind::Budget if gate.outcome == Outcome::Passed => false,
        _ => !gate.is_idle(),
    }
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
        title: one_line(&scrub(title), MAX_TITLE_CHARS),
        summary: fitted(summary),
        annotations: Vec::new(),
    };
    CheckRun {
        name: format!("{PREFIX}{name}"),
        conclusion,
        output,
        details_url: None,
        buttons: Vec::new(),
    }
}

/// The gravest first, since only so many fit.
pub fn annotations(gate: &GateResult) -> Vec<Annotation> {
    let annotation = |path: &str, (first, last): (u32, u32), level, message: &str| Annotation {
        path: path.to_owned(),
        start_line: first.max(1),
        end_line: last.max(first).max(1),
        level,
        message: printable(&shorten(&scrub(message), MAX_MESSAGE_BYTES)),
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
    annotations.truncate(MAX_ANNOTATIONS);
    annotations
}
