//! Setting aside witnesses that need a change to code which cannot be read.
//!
//! Such code gets no mutants and no search for special cases, so no proof may rest on it.

use std::collections::BTreeSet;

use super::trial::{Trial, those};
use super::witness::Witnesses;
use crate::proof::diff::{Hunk, Inert, Kind};
use crate::proof::ruling::{Ruling, Step, first_of};

impl Trial<'_> {
    /// Those of `witnesses` that also pass with the unread hunks reverted.
    pub async fn apart_from_unread_code(&mut self, witnesses: Witnesses) -> Step<Witnesses> {
        let (diff, all) = (self.diff, witnesses.all());
        let is_unread =
            |hunk: &&Hunk| matches!(hunk.kind, Kind::Inert(Inert::TooLarge | Inert::Garbled));
        let unread: Vec<_> = diff.hunks.iter().filter(is_unread).collect();
        if unread.is_empty() {
            return Ok(witnesses);
        }
        let files: BTreeSet<_> = unread.iter().map(|hunk| &diff.file(hunk).path).collect();
        let is_garbled = unread.iter().any(|hunk| diff.file(hunk).is_garbled);
        let without = self.attempt(diff.revert(unread)?, &all).await?.unwrap_or_default();
        let dependent = those(&all, |test| !without.passed(test));
        if dependent == all {
            let (test, file) = (first_of(&all, "test"), first_of(files, "file"));
            let (limit, remedy) = if is_garbled {
                (Inert::Garbled, "Convert the file in a change of its own")
            } else {
                (Inert::TooLarge, "Move the changed code to a smaller file")
            };
            let summary =
                format!("{test} needs the change to {file}, but {}.", <&str>::from(limit));
            let next_step = format!("{remedy}, or have a person review it.");
            return Err(Ruling::unmeasured(summary, next_step).into());
        }
        Ok(witnesses.without(&dependent))
    }
}
