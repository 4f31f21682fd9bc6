//! Type checks and linters, which can fault a change but never prove it.

use std::collections::BTreeMap;

use super::Guard;
use super::lab::Lab;
use super::project::Project;
use super::ruling::{Ruling, Step, quoting};
use crate::verdict::{Level, Outcome};
use crate::workspace::{FileChange, TreeId};

impl Guard {
    pub(super) fn command(self, project: &Project) -> Option<&String> {
        match self {
            Self::Typecheck => project.commands.typecheck.as_ref(),
            Self::Lint => project.commands.lint.as_ref(),
        }
    }
}

pub async fn run(
    lab: &mut Lab,
    guard: Guard,
    [base, head]: [TreeId; 2],
    changes: &[FileChange],
) -> Step<Ruling> {
    let mut summary = format!("The {guard} command passes.");
    for project in lab.projects().to_vec() {
        let Some(command) = guard.command(&project) else { continue };
        let what = format!("`{command}`");
        let after = lab.check(&project, head, &what, command).await?;
        if after.exit.is_success() {
            continue;
        }
        let before = lab.check(&project, base, &what, command).await?;
        let complaints = if before.exit.is_success() {
            after.output
        } else {
            new_complaints(&before.output, &after.output, changes)
        };
        if before.exit.is_success() || !complaints.is_empty() {
            let finding = quoting(Level::Failure, &format!("{what} reports:"), &complaints);
            let summary = format!(
                "The {guard} command finds faults with the change that it does not find on the base."
            );
            return Ok(Ruling::failed(summary, "Mend what it reports.").with([finding]));
        }
        summary = format!(
            "The {guard} command fails on the base too, and reports nothing new about the changed files."
        );
    }
    Ok(Ruling::new(Outcome::Passed, summary))
}

/// The lines of `after` that name a changed file and that `before` has fewer of. Numbers are left
/// out of the comparison, because an edit moves the lines below it.
fn new_complaints(before: &str, after: &str, changes: &[FileChange]) -> String {
    let gist = |line: &str| line.replace(char::is_numeric, "");
    let mut known: BTreeMap<_, isize> = BTreeMap::new();
    before.lines().for_each(|line| *known.entry(gist(line)).or_default() += 1);
    let is_new = |line: &&str| {
        let left = known.entry(gist(line)).or_default();
        *left -= 1;
        *left < 0
    };
    let names_a_change = |line: &&str| {
        changes
            .iter()
            .filter_map(|change| change.path.rsplit('/').next())
            .any(|name| line.contains(name))
    };
    after.lines().filter(is_new).filter(names_a_change).collect::<Vec<_>>().join("\n")
}
