//! The claim `docs`: only prose changed, and its links hold.

use crate::proof::diff::{Diff, Inert, Kind};
use crate::proof::layout::Role;
use crate::proof::prose::links;
use crate::proof::ruling::{Ruling, Step, first_of};
use crate::verdict::Outcome;

pub fn proven() -> Ruling {
    Ruling::new(Outcome::Proves, "Only prose changed, and its links within the repository hold.")
}

pub fn check(diff: &Diff) -> Step<()> {
    let is_prose = |path: &str| {
        let mut hunks = diff.hunks.iter().filter(|hunk| diff.file(hunk).path == path).peekable();
        let is_comments = hunks.peek().is_some()
            && hunks.all(|hunk| matches!(hunk.kind, Kind::Inert(Inert::Comment)));
        diff.layout.role(path) == Role::Prose || is_comments && diff.test_side.is_empty()
    };
    let others: Vec<_> =
        diff.changes.iter().map(|change| &change.path).filter(|path| !is_prose(path)).collect();
    if diff.changes.is_empty() || !others.is_empty() {
        let what = if others.is_empty() { "nothing".to_owned() } else { first_of(others, "file") };
        let summary = format!("The change claims to alter only prose, but it alters {what}.");
        return Err(
            Ruling::vacuous(summary, "Judge it as a fix or a refactoring, or split it.").into()
        );
    }
    links::newly_broken(&diff.repo, diff.base, diff.head)?
        .map_or(Ok(()), |ruling| Err(ruling.into()))
}
