//! What a change did with a test that its source no longer passes.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::trial::Trial;
use crate::proof::diff::{Diff, FileDiff, Located};
use crate::proof::layout::Role;
use crate::proof::runners::{Results, Status, TestId, TestSet};
use crate::proof::syntax::{Definition, module_name, overlap, words};
use crate::text::patterns;
use crate::workspace::ChangeKind;

patterns! {
    /// A line that a move may alter without altering any test.
    PLUMBING = r"^[^A-Za-z0-9]*$|^\s*(import|from|use|mod|package) |require\(|#\[cfg\(test\)\]";
    /// Words too common to tell which feature a test is about.
    COMMON = r"(?i-u)^(\w\w?|\d\w*|and|not|true|false|none|null|return|self|def|function|let|const|var)$";
}

/// The gravest come first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
pub enum Fate {
    #[strum(
        serialize = "fails on the new source, and the change hides that by altering the harness."
    )]
    Masked,
    #[strum(serialize = "fails on the new source, and the change skips it.")]
    Skipped,
    #[strum(serialize = "fails on the new source, and the change deletes it.")]
    Deleted,
    #[strum(serialize = "is dropped along with code that it tests.")]
    Retired,
    #[strum(
        serialize = "no longer passes as it was written, and the change rewrites it or what it expects."
    )]
    Rewritten,
    #[strum(serialize = "passes on the base and does not run with the change.")]
    Vanished,
}

impl Fate {
    pub fn refutes(self) -> bool {
        self <= Self::Deleted
    }

    pub fn can_be_accepted(self) -> bool {
        self >= Self::Deleted
    }
}

/// What the fates of one change's tests all depend on.
struct Circumstances<'a> {
    /// The base's tests on the new source.
    old_tests: &'a Results,
    /// The names that the changed source files had and have no more.
    removed_names: BTreeSet<String>,
    /// Whether every line that the test side lost is still somewhere in it.
    only_moves_lines: bool,
}

impl<'a> Circumstances<'a> {
    fn new(diff: &Diff, old_tests: &'a Results) -> Self {
        let added = diff.added_test_text();
        let added: BTreeSet<_> = added.lines().map(str::trim).collect();
        let is_kept = |line: &str| PLUMBING.is_match(line) || added.contains(line.trim());
        let only_moves_lines =
            diff.test_side.iter().all(|file| file.removed().lines().all(is_kept));

        let gone = |file: &FileDiff| -> String {
            let module =
                (file.kind == ChangeKind::Deleted).then(|| module_name(&file.path).to_owned());
            let code = file.replacements.iter().map(|change| file.old.code(&change.old));
            code.chain(module).map(|code| code + "\n").collect()
        };
        let before: String = diff.source.iter().map(gone).collect();
        let after: String =
            diff.source.iter().map(|file| file.new.code(&(0..usize::MAX)) + "\n").collect();
        let remaining: BTreeSet<_> = words(&after).collect();
        let removed =
            words(&before).filter(|word| !remaining.contains(word) && !COMMON.is_match(word));
        Self { old_tests, removed_names: removed.map(str::to_owned).collect(), only_moves_lines }
    }
}

impl Trial<'_> {
    /// Sorts `broken` by fate. `old_tests` are the base's tests on the new source.
    pub fn fates(
        &mut self,
        broken: &TestSet,
        old_tests: &Results,
    ) -> Result<BTreeMap<Fate, TestSet>> {
        let diff = self.diff;
        let circumstances = LazyCell::new(|| Circumstances::new(diff, old_tests));
        let mut fates: BTreeMap<_, TestSet> = BTreeMap::new();
        for test in broken {
            if let Some(fate) = self.fate(test, &circumstances)? {
                fates.entry(fate).or_default().insert(test.clone());
            }
        }
        Ok(fates)
    }

    /// `None` if nothing is hidden.
    fn fate(&mut self, test: &TestId, around: &Circumstances<'_>) -> Result<Option<Fate>> {
        let has_failed = around.old_tests.failed(test);
        let now = self.counterpart(test);
        let status = now.as_ref().and_then(|now| self.outcome.status(now));
        if let (Some(now), Some(Status::Passed), false) = (&now, status, has_failed) {
            let is_moved = around.only_moves_lines && self.has_same_text(test, now)?;
            return Ok((!is_moved).then_some(Fate::Rewritten));
        }
        let was = self.catalog.locate(self.diff.base, test)?;
        let fate = match status {
            Some(Status::Passed) => {
                let is_rewritten =
                    now.as_ref() != Some(test) || self.may_be_rewritten(test, was.as_ref());
                return Ok(Some(if is_rewritten { Fate::Rewritten } else { Fate::Masked }));
            }
            // The suite has dealt with it, as an old failure or a flake.
            Some(Status::Failed | Status::Started) => return Ok(None),
            Some(Status::Skipped) => Fate::Skipped,
            None => self.fate_of_missing(test, was.as_ref())?,
        };
        let code = was.map_or_else(|| test.to_string(), |was| was.text);
        let names_removed = words(&code)
            .chain(words(around.old_tests.detail(test)))
            .any(|word| around.removed_names.contains(word));
        Ok(Some(match fate {
            _ if !fate.refutes() => fate,
            _ if names_removed => Fate::Retired,
            _ if has_failed => fate,
            _ => Fate::Vanished,
        }))
    }

    /// The test under its own name, or under the same title in a place that is new.
    pub fn counterpart(&self, test: &TestId) -> Option<TestId> {
        let moved = || self.outcome.namesakes(test).find(|other| self.is_new(other));
        self.outcome.status(test).map(|_| test).or_else(moved).cloned()
    }

    fn is_new(&self, test: &TestId) -> bool {
        self.baseline.status(test).is_none()
    }

    fn fate_of_missing(&mut self, test: &TestId, was: Option<&Located>) -> Result<Fate> {
        let tests = self.outcome.titled(test.title()).iter();
        let siblings: Vec<_> = tests.filter(|other| other.shares_definition_with(test)).collect();
        if siblings.iter().any(|other| self.is_new(other)) {
            return Ok(Fate::Rewritten);
        }
        let Some(was) = was.filter(|_| siblings.is_empty()) else { return Ok(Fate::Deleted) };
        let changed = |path: &str| self.diff.test_side.iter().find(|file| file.path == path);
        let file = changed(&was.file).or(changed(&test.group));
        let now = self.catalog.locate_in(self.diff.head, &was.file, test)?;
        // A test that is inherited stays written down when the class that ran it is deleted.
        let is_still_there = now.is_some_and(|now| now.text == was.text)
            && (file.is_none() || was.file == test.group);
        Ok(match file {
            _ if is_still_there => Fate::Masked,
            Some(file) if self.is_renamed_in_place(test, file) => Fate::Rewritten,
            _ => Fate::Deleted,
        })
    }

    fn has_same_text(&mut self, was: &TestId, now: &TestId) -> Result<bool> {
        let before = self.catalog.locate(self.diff.base, was)?;
        let after = self.catalog.locate(self.diff.head, now)?;
        Ok(match (before, after) {
            (Some(was), Some(now)) => was.text.split_whitespace().eq(now.text.split_whitespace()),
            // An example goes wherever its function goes.
            _ => was.is_doctest(),
        })
    }

    /// Whether something other than new files and the runner's settings can account for a pass.
    fn may_be_rewritten(&self, test: &TestId, was: Option<&Located>) -> bool {
        let loses_lines = |file: &FileDiff| !file.removed().trim().is_empty();
        let rewrites = |file: &FileDiff| match self.diff.layout.role(&file.path) {
            _ if file.path == test.group || was.is_some_and(|was| was.file == file.path) => true,
            Role::Test if file.new.parsed.is_none() || was.is_none() => {
                file.kind != ChangeKind::Added
            }
            Role::Test | Role::Source => loses_lines(file),
            // A fixture is part of a test, and so is a script that is its own runner.
            _ => file.path.ends_with("conftest.py") && loses_lines(file) || test.group.is_empty(),
        };
        test.is_doctest() || self.diff.test_side.iter().any(rewrites)
    }

    /// Whether lines of `test` gave way to those of a new test.
    fn is_renamed_in_place(&self, test: &TestId, file: &FileDiff) -> bool {
        let old = file.old.definitions().iter().filter(|was| was.title == test.title());
        let is_new =
            |now: &Definition| self.outcome.titled(&now.title).iter().any(|it| self.is_new(it));
        let mut changes =
            old.flat_map(|was| file.replacements.iter().filter(|it| overlap(&was.lines, &it.old)));
        changes.any(|change| {
            file.new.definitions().iter().any(|now| overlap(&now.lines, &change.new) && is_new(now))
        })
    }
}
