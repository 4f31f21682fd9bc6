//! Reports and warnings, for a person at a terminal.

use std::fmt::{self, Write};
use std::io::{self, Write as _};

use console::{StyledObject, style};

pub use crate::door::stderr::{say, warn, warn_of};
use crate::engine::Report;
use crate::event::Status;
use crate::store::{Run, RunDir};
use crate::text::{count, one_line, printable, shorten};
use crate::verdict::{GateKind, Outcome, Verdict};

/// The JSON has them all.
const MAX_ITEMS: usize = 20;
const MAX_FINDING_BYTES: usize = 1_500;
const MAX_LINE_CHARS: usize = 400;
const MAX_CELL_CHARS: usize = 100;

/// A reader that has seen enough, such as `head`, changes neither the verdict nor the exit code.
pub fn print(text: &str) -> io::Result<()> {
    match writeln!(io::stdout(), "{}", text.trim_end()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written,
    }
}

pub fn mark(outcome: Outcome) -> StyledObject<&'static str> {
    match outcome {
        Outcome::Proves | Outcome::Passed => style("✓").green(),
        Outcome::Failed => style("✗").red(),
        Outcome::Unmeasured | Outcome::Vacuous => style("!").yellow(),
        Outcome::NotApplicable => style("-").dim(),
    }
}

pub fn render(run: &Run, report: &Report<'_>, dir: &RunDir) -> Result<String, fmt::Error> {
    let verdict = match report.verdict {
        Verdict::Proven => style(report.verdict).green(),
        Verdict::Refuted => style(report.verdict).red(),
        Verdict::Unverified | Verdict::Vacuous => style(report.verdict).yellow(),
    };
    let mut text =
        format!("\n{}  {}\n", verdict.bold(), one_line(&report.reasons.join(" "), 2_000));
    let findings = report.findings().map(|finding| {
        printable(&shorten(finding.to_string().trim_end(), MAX_FINDING_BYTES))
            .replace('\n', "\n    ")
    });
    section(&mut text, "Findings", findings)?;
    let question = report.question.iter().flat_map(|question| question.text.lines());
    section(&mut text, "For you", question.map(printable))?;
    for (title, lines) in report.evidence().iter().flat_map(|evidence| evidence.sections()) {
        section(&mut text, title, lines.iter().map(|line| one_line(line, MAX_LINE_CHARS)))?;
    }
    section(
        &mut text,
        Report::REFUSED_HOSTS,
        report.refused_hosts.iter().map(|host| one_line(host, MAX_LINE_CHARS)),
    )?;

    text.push('\n');
    let mut fact = |name: &str, value: &str| {
        writeln!(text, "{} {}", style(format!("{name:<9}")).dim(), one_line(value, 2_000))
    };
    if let Some(note) =
        report.note.filter(|note| !report.reasons.iter().any(|reason| reason == note))
    {
        fact(
            if matches!(report.status, Status::Published | Status::Waiting) {
                "Note"
            } else {
                "Stopped"
            },
            note,
        )?;
    }
    if report.status == Status::Waiting {
        let human = report
            .gates
            .iter()
            .find(|gate| gate.kind == GateKind::Human && report.question.is_none());
        human.map(|gate| fact("Waiting", &gate.summary)).transpose()?;
    }
    if let Some(step) = report.next_step {
        fact("Next", step)?;
    }
    if let Some(command) = next_command(run, report) {
        fact("Command", &command)?;
    }
    if let Some(branch) = report.branch {
        fact("Branch", branch)?;
    } else if report.head.is_some() && report.status != Status::Published {
        fact("Patch", &dir.path().join(RunDir::PATCH).to_string_lossy())?;
    }
    report.version.map(|_| fact("Version", &run.recipe_and_version())).transpose()?;
    for pack in report.lessons {
        let ids: Vec<_> = pack.lessons.iter().map(|lesson| lesson.id.as_str()).collect();
        fact("Lessons", &format!("{} for {}", ids.join(", "), pack.nodes.join(", ")))?;
    }
    report.routes.iter().try_for_each(|route| fact("Route", &route.to_string()))?;
    if report.cost_usd > 0.0 {
        fact(
            "Cost",
            &format!("${:.2} in {}", report.cost_usd, count(report.rounds as usize, "round")),
        )?;
    }
    fact(
        "Evidence",
        &if run.is_collected { "removed by gc".into() } else { dir.path().to_string_lossy() },
    )?;
    Ok(text)
}

fn next_command(run: &Run, report: &Report<'_>) -> Option<String> {
    let id = &run.id;
    run.request.launch.as_ref().filter(|_| !run.is_collected && !run.is_held)?;
    match (run.status, report.verdict) {
        (Status::Waiting, _) if report.question.is_some() => {
            Some(format!("mini-ork approve {id} --answer '...'"))
        }
        (Status::Waiting, _) => Some(format!("mini-ork approve {id}")),
        (Status::Published | Status::Rejected, _)
        | (Status::Escalated | Status::Failed, Verdict::Refuted | Verdict::Vacuous) => None,
        _ if report.asks_for_a_new_run() => None,
        _ => Some(format!("mini-ork run --resume {id}")),
    }
}

/// Each cell is made one line of plain text.
pub fn table<const N: usize>(
    head: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    let rows = rows.into_iter().map(|row| row.map(|cell| one_line(&cell, MAX_CELL_CHARS)));
    let rows: Vec<_> = std::iter::once(head.map(str::to_owned)).chain(rows).collect();
    let width =
        |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: [usize; N] = std::array::from_fn(width);
    let line = |row: &[String; N]| {
        let cells = row.iter().zip(widths).map(|(cell, width)| format!("{cell:<width$}"));
        cells.collect::<Vec<_>>().join("  ").trim_end().to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}

fn section(text: &mut String, title: &str, items: impl Iterator<Item = String>) -> fmt::Result {
    let items: Vec<_> = items.collect();
    if !items.is_empty() {
        writeln!(text, "\n{}", style(title).bold())?;
    }
    for item in items.iter().take(MAX_ITEMS) {
        writeln!(text, "  {item}")?;
    }
    match items.len().saturating_sub(MAX_ITEMS) {
        0 => Ok(()),
        more => writeln!(text, "  and {more} more"),
    }
}
