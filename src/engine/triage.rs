//! Why a run is where it is, in one paragraph, from its record alone.

use super::Report;
use crate::event::{Event, Status};
use crate::store::Run;
use crate::text::{count, one_line};
use crate::verdict::{GateKind, Verdict, deciding_gates};

pub fn triage(run: &Run, report: &Report<'_>, events: &[Event]) -> String {
    let reasons = one_line(&report.reasons.join(" "), 600);
    let note =
        run.note.as_deref().filter(|note| !reasons.contains(note)).map(|note| one_line(note, 600));
    let (note, last_step) = (note.unwrap_or_default(), last_step(events));
    let sentences = match (run.status, report.verdict) {
        (Status::Queued, _) => vec!["It has not started.".to_owned()],
        (Status::Running, _) if run.is_held => vec![format!("It is at work{last_step}.")],
        (Status::Running, _) => vec![format!(
            "Its process died{last_step}. Every finished node has its checkpoint, so a resume loses nothing."
        )],
        (Status::Cancelled | Status::Rejected, _) => {
            vec![note, format!("It stopped{last_step}, and its work is kept.")]
        }
        (Status::Waiting, _) if report.question.is_some() => vec![note],
        (Status::Waiting, _) => {
            vec![reasons, "It is not delivered until it has its approvals.".to_owned(), note]
        }
        (Status::Published, Verdict::Proven) => vec![reasons, note],
        (_, Verdict::Proven) => {
            vec!["The patch is proven and kept, but was not delivered.".to_owned(), note]
        }
        _ if run.judgement.is_none() => {
            vec![format!("A fault ended it{last_step}, before any verdict."), reasons]
        }
        (_, verdict) => {
            let next_step = report.next_step.map_or_default(|step| one_line(step, 600));
            vec![
                blame(verdict, report).to_owned(),
                reasons,
                history(report, events),
                note,
                next_step,
            ]
        }
    };
    sentences.into_iter().filter(|sentence| !sentence.is_empty()).collect::<Vec<_>>().join(" ")
}

fn blame(verdict: Verdict, report: &Report<'_>) -> &'static str {
    let is_stopped_by =
        |kind| report.gates.iter().any(|gate| gate.kind == kind && gate.bars_proof());
    match verdict {
        Verdict::Refuted => "The patch is at fault.",
        Verdict::Unverified if is_stopped_by(GateKind::Budget) => {
            "The budget ran out, which says nothing about the patch."
        }
        Verdict::Unverified if report.head.is_none() => "No patch was made.",
        Verdict::Unverified => {
            "A gate could not be measured, which says nothing against the patch."
        }
        Verdict::Vacuous | Verdict::Proven => {
            "Nothing failed, but nothing shows that the change does anything."
        }
    }
}

/// Whether more rounds were getting anywhere.
fn history(report: &Report<'_>, events: &[Event]) -> String {
    let Some(last) = deciding_gates(report.gates).first().copied().filter(|_| report.rounds > 1)
    else {
        return String::new();
    };
    let same = events.iter().filter_map(|event| match event {
        Event::Gate { round, gate }
            if (&gate.name, &gate.summary) == (&last.name, &last.summary) =>
        {
            Some(*round)
        }
        _ => None,
    });
    let (same, rounds) = (
        same.collect::<std::collections::BTreeSet<_>>().len(),
        count(report.rounds as usize, "round"),
    );
    if same > 1 {
        format!(
            "`{}` said the same in {same} of {rounds}, so more rounds alone are unlikely to help.",
            last.name
        )
    } else {
        format!("That was new in the last of {rounds}.")
    }
}

fn last_step(events: &[Event]) -> String {
    let step = events.iter().rev().find_map(|event| match event {
        Event::NodeStarted { node, .. } => Some(format!(" in `{node}`")),
        Event::NodeFinished { node, .. } | Event::NodeFailed { node, .. } => {
            Some(format!(" after `{node}`"))
        }
        Event::Gate { gate, .. } => Some(format!(" after `{}`", gate.name)),
        _ => None,
    });
    step.unwrap_or_default()
}
