//! Reports and warnings, for a person at a terminal.

use std::fmt::{self, Write};
use std::io::{self, Write as _};

use console::{StyledObject, style};

use crate::config::Warning;
use crate::engine::Report;
use crate::event::Status;
use crate::store::RunDir;
use crate::text::{count, one_line, printable, shorten};
use crate::verdict::{Outcome, Verdict};

/// The JSON has them all.
const MAX_ITEMS: usize = 20;
const MAX_FINDING_BYTES: usize = 1_500;
const MAX_LINE_CHARS: usize = 400;

pub fn warn(message: &str) {
    eprintln!("{} {}", style("warning:").for_stderr().yellow(), printable(message));
}

pub fn warn_of(warnings: &[Warning]) {
    for warning in warnings {
        warn(warning);
    }
}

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

pub fn render(report: &Report<'_>, dir: &RunDir) -> Result<String, fmt::Error> {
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
    for (title, lines) in report.evidence().iter().flat_map(|evidence| evidence.sections()) {
        section(&mut text, title, lines.iter().map(|line| one_line(line, MAX_LINE_CHARS)))?;
    }

    text.push('\n');
    let mut fact = |name: &str, value: &str| {
        writeln!(text, "{} {}", style(format!("{name:<9}")).dim(), one_line(value, 2_000))
    };
    if let Some(note) =
        report.note.filter(|note| !report.reasons.iter().any(|reason| reason == note))
    {
        fact("Stopped", note)?;
    }
    if let Some(step) = report.next_step {
        fact("Next", step)?;
    }
    if let Some(branch) = report.branch {
        fact("Branch", branch)?;
    } else if report.status == Status::Escalated {
        fact("Patch", &dir.path().join(RunDir::PATCH).to_string_lossy())?;
    }
    if report.cost_usd > 0.0 {
        fact(
            "Cost",
            &format!("${:.2} in {}", report.cost_usd, count(report.rounds as usize, "round")),
        )?;
    }
    fact("Evidence", &dir.path().to_string_lossy())?;
    Ok(text)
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
