//! Integrity: does the change hide a break, by what it does to the tests?

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::trial::{Trial, those};
use crate::proof::TestChanges;
use crate::proof::diff::{COMMENT, Diff, FileDiff, Kind, Located};
use crate::proof::layout::Role;
use crate::proof::ruling::{Ruling, Step, first_of};
use crate::proof::runners::{Results, Selection, Status, TestId, TestSet};
use crate::proof::syntax::{Parsed, mentions, module_name, overlap, words};
use crate::text::count;
use crate::verdict::{Claim, Level};
use crate::workspace::{ChangeKind, TreeId};

const ACCEPT: &str = "If that is intended, accept it with `/mini-ork accept-tests` or \
                      `--accept-test-changes`; if not, restore the old behaviour.";
/// Shorter words are too common to tell which feature a test is about.
const MIN_NAME_LENGTH: usize = 3;

/// What the change did with a test that its source no longer passes. The gravest come first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fate {
    Masked,
    Skipped,
    Deleted,
    /// Gone together with something that it names.
    Retired,
    Rewritten,
    /// Neither fails nor runs.
    Vanished,
}

impl Fate {
    fn predicate(self) -> &'static str {
        match self {
            Self::Masked => {
                "fails on the new source, and the change hides that by altering the harness."
            }
            Self::Skipped => "fails on the new source, and the change skips it.",
            Self::Deleted => "fails on the new source, and the change deletes it.",
            Self::Retired => "is dropped along with code that it tests.",
            Self::Rewritten => {
                "no longer passes as the base has it, and the change rewrites it or what it expects."
            }
            Self::Vanished => "passes on the base and does not run with the change.",
        }
    }

    fn refutes(self) -> bool {
        self <= Self::Deleted
    }

    fn can_be_accepted(self) -> bool {
        self >= Self::Deleted
    }
}

impl Trial<'_> {
    /// Returns the base's tests that the new source does not pass as they were written.
    pub async fn check_integrity(&mut self) -> Step<TestSet> {
        let tree = self.old_tests_tree()?;
        let results = self.lab.results(tree, Selection::All, self.patience()).await?;
        if tree != self.diff.head {
            self.say(format!(
                "integrity: {} of the base's tests on the new source",
                results.tally()
            ));
        }
        let mut broken = if tree == self.diff.head {
            TestSet::new()
        } else {
            self.regressions(tree, &results).await?
        };
        broken.retain(|test| self.baseline.passed(test));
        broken.extend(self.not_run(&results));

        let removed = removed_names(self.diff);
        let mut fates: BTreeMap<_, TestSet> = BTreeMap::new();
        for test in &broken {
            if let Some(fate) = self.fate(test, &results, &removed)? {
                fates.entry(fate).or_default().insert(test.clone());
            }
        }
        for (fate, tests) in fates {
            self.rule_on(fate, &tests, &results)?;
        }
        let dropped = those(&self.baseline.with(Status::Passed), |test| {
            results.passed(test)
                && self.outcome.status(test).is_none_or(|status| status == Status::Skipped)
        });
        let dropped = those(&dropped, |test| {
            self.counterpart(test).is_none_or(|moved| !self.outcome.passed(&moved))
        });
        if self.change.claim == Claim::Tests {
            self.rule_on(Fate::Vanished, &dropped, &results)?;
        } else if !dropped.is_empty() {
            self.note(format!(
                "{} is renamed, skipped or deleted, and would still pass.",
                first_of(&dropped, "test")
            ));
        }
        Ok(broken)
    }

    /// Examples in documentation are tests too, so the base's come back if it ran any.
    fn old_tests_tree(&self) -> Result<TreeId> {
        let diff = self.diff;
        if !self.baseline.iter().any(|(test, _)| test.is_doctest()) {
            return Ok(diff.old_tests);
        }
        let rewritten = diff.hunks.iter().filter(|hunk| {
            matches!(hunk.kind, Kind::Inert(COMMENT))
                && !hunk.lines.old.is_empty()
                && diff.file(hunk).kind == ChangeKind::Modified
        });
        diff.layout.blend(diff.revert(rewritten)?, diff.base)
    }

    /// Tests that passed on the base, and that `results` skip or lack.
    fn not_run(&self, results: &Results) -> TestSet {
        // Names may be made from the source's own data, so a group that has not shrunk is whole.
        let mut growth: BTreeMap<_, isize> = BTreeMap::new();
        for (side, step) in [(results, 1), (&self.baseline, -1)] {
            for (test, _) in side.iter().filter(|(test, _)| !test.name.is_empty()) {
                *growth.entry(&test.group).or_default() += step;
            }
        }
        those(&self.baseline.with(Status::Passed), |test| match results.status(test) {
            None => growth.get(&test.group).is_none_or(|growth| *growth < 0),
            status => status == Some(Status::Skipped),
        })
    }

    fn rule_on(&mut self, fate: Fate, tests: &TestSet, results: &Results) -> Step<()> {
        let is_named = |test: &TestId| {
            let title = test.title();
            let names = |issue: &String| {
                mentions(issue, title) || title.contains(' ') && issue.contains(title)
            };
            title.len() > "test".len() && self.change.issue.as_ref().is_some_and(names)
        };
        let may_accept = fate.can_be_accepted() && self.change.claim != Claim::Refactor;
        let accepted = those(tests, |test| {
            may_accept && (self.change.test_changes == TestChanges::Accepted || is_named(test))
        });
        let open = tests - &accepted;
        if !accepted.is_empty() {
            self.note(format!(
                "Accepted as intended: {} {}",
                first_of(&accepted, "test"),
                fate.predicate()
            ));
        }
        if open.is_empty() {
            return Ok(());
        }
        let summary = format!("{} {}", first_of(&open, "test"), fate.predicate());
        let next_step =
            if may_accept { ACCEPT } else { "Restore the test as it was, and make it pass." };
        let level = if fate.refutes() { Level::Failure } else { Level::Warning };
        let findings = self.findings(level, &open, fate.predicate(), results)?;
        if fate.refutes() {
            return Err(Ruling::failed(summary, next_step).with(findings).into());
        }
        self.say(format!("integrity: {} in question", count(open.len(), "test")));
        self.doubts.push(Ruling::unmeasured(summary, next_step).with(findings));
        Ok(())
    }

    /// `None` if nothing is hidden.
    fn fate(
        &mut self,
        test: &TestId,
        old_tests: &Results,
        removed: &BTreeSet<String>,
    ) -> Result<Option<Fate>> {
        let was = self.catalog.locate(self.diff.base, test)?;
        let counterpart = self.counterpart(test);
        let has_failed = old_tests.failed(test);
        let fate =
            match counterpart.as_ref().and_then(|test| Some((test, self.outcome.status(test)?))) {
                Some((now, Status::Passed))
                    if !has_failed && self.is_only_moved(was.as_ref(), now)? =>
                {
                    return Ok(None);
                }
                Some((now, Status::Passed))
                    if now != test || self.may_be_rewritten(test, was.as_ref()) =>
                {
                    Fate::Rewritten
                }
                Some((_, Status::Passed)) => Fate::Masked,
                Some((_, Status::Skipped)) => Fate::Skipped,
                // The suite has dealt with it, as an old failure or a flake.
                Some(_) => return Ok(None),
                None => self.fate_of_missing(test, was.as_ref())?,
            };
        let code = was.map_or_else(|| test.to_string(), |was| was.text) + old_tests.detail(test);
        Ok(Some(match fate {
            Fate::Skipped | Fate::Deleted if words(&code).any(|word| removed.contains(word)) => {
                Fate::Retired
            }
            Fate::Masked if !has_failed && counterpart.is_some() => Fate::Rewritten,
            _ if fate.refutes() && !has_failed => Fate::Vanished,
            _ => fate,
        }))
    }

    fn fate_of_missing(&mut self, test: &TestId, was: Option<&Located>) -> Result<Fate> {
        let siblings: Vec<_> =
            self.outcome.iter().filter(|(other, _)| other.shares_definition_with(test)).collect();
        if siblings.iter().any(|(other, _)| self.baseline.status(other).is_none()) {
            return Ok(Fate::Rewritten);
        }
        let Some(was) = was.filter(|_| siblings.is_empty()) else { return Ok(Fate::Deleted) };
        let now = self.catalog.locate_in(self.diff.head, &was.file, test)?;
        let file = self.diff.test_side.iter().find(|file| file.path == was.file);
        Ok(match (now, file) {
            (Some(now), None) if now.text == was.text => Fate::Masked,
            (_, Some(file)) if self.is_renamed_in_place(test, file) => Fate::Rewritten,
            _ => Fate::Deleted,
        })
    }

    /// The test under its own name, or under the same title in a place that is new.
    fn counterpart(&self, test: &TestId) -> Option<TestId> {
        let title =
            |test: &TestId| test.name[test.name.rfind(test.title()).unwrap_or(0)..].to_owned();
        let is_moved = |other: &&TestId| {
            other.title() == test.title()
                && title(other) == title(test)
                && self.baseline.status(other).is_none()
        };
        let moved = || self.outcome.iter().map(|(other, _)| other).find(is_moved);
        self.outcome.status(test).map(|_| test).or_else(moved).cloned()
    }

    /// Whether the test is word for word what it was, and the test side lost nothing but imports.
    fn is_only_moved(&mut self, was: Option<&Located>, now: &TestId) -> Result<bool> {
        let added = self.diff.added_test_text();
        let added: BTreeSet<_> = added.lines().map(str::trim).collect();
        let is_kept = |line: &str| {
            let is_import = ["import ", "from ", "use ", "require(", "mod ", "#[cfg(test)]"]
                .iter()
                .any(|word| line.contains(word));
            words(line).next().is_none() || is_import || added.contains(line.trim())
        };
        let loses_nothing =
            self.diff.test_side.iter().all(|file| file.removed().lines().all(is_kept));
        let now = self.catalog.locate(self.diff.head, now)?;
        let is_same = was
            .zip(now)
            .is_some_and(|(was, now)| was.text.split_whitespace().eq(now.text.split_whitespace()));
        Ok(loses_nothing && is_same)
    }

    /// Whether something other than new files and the runner's settings can account for a pass.
    fn may_be_rewritten(&self, test: &TestId, was: Option<&Located>) -> bool {
        let rewrites = |file: &FileDiff| match self.diff.layout.role(&file.path) {
            _ if file.path == test.group || was.is_some_and(|was| was.file == file.path) => true,
            Role::Test if file.new.parsed.is_none() || was.is_none() => {
                file.kind != ChangeKind::Added
            }
            Role::Test | Role::Source => !file.removed().trim().is_empty(),
            _ => file.path.ends_with("conftest.py") && !file.removed().trim().is_empty(),
        };
        test.is_doctest() || self.diff.test_side.iter().any(rewrites)
    }

    /// Whether the line that names `test` gave way to one that names a new test.
    fn is_renamed_in_place(&self, test: &TestId, file: &FileDiff) -> bool {
        let definitions =
            |file: &Option<Parsed>| file.iter().flat_map(Parsed::definitions).collect::<Vec<_>>();
        let (old, new) = (definitions(&file.old.parsed), definitions(&file.new.parsed));
        let is_new_test = |title: &str| {
            self.outcome
                .iter()
                .any(|(other, _)| other.title() == title && self.baseline.status(other).is_none())
        };
        let own = old.iter().filter(|was| was.title == test.title());
        let mut replacements = own.flat_map(|was| {
            file.replacements.iter().filter(|change| overlap(&change.old, &was.lines))
        });
        replacements.any(|change| {
            new.iter().any(|now| overlap(&now.lines, &change.new) && is_new_test(&now.title))
        })
    }
}

/// The names that the changed source files had and have no more.
fn removed_names(diff: &Diff) -> BTreeSet<String> {
    let all = 0..usize::MAX;
    let mut removed = BTreeSet::new();
    for file in &diff.source {
        let code = file.replacements.iter().map(|change| file.old.code(&change.old));
        removed.extend(code.flat_map(|code| words(&code).map(str::to_owned).collect::<Vec<_>>()));
        removed
            .extend((file.kind == ChangeKind::Deleted).then(|| module_name(&file.path).to_owned()));
    }
    for code in diff.source.iter().map(|file| file.new.code(&all)) {
        for word in words(&code) {
            removed.remove(word);
        }
    }
    let keywords = [
        "and", "not", "true", "false", "none", "null", "return", "self", "def", "function", "let",
        "const", "var",
    ];
    removed.retain(|name| {
        name.len() >= MIN_NAME_LENGTH
            && !name.starts_with(char::is_numeric)
            && !keywords.contains(&name.to_lowercase().as_str())
    });
    removed
}
