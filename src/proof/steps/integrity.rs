//! Integrity: does the change hide a break, by what it does to the tests?

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::fate::Fate;
use super::trial::{Trial, job, those};
use crate::proof::TestChanges;
use crate::proof::diff::{Inert, Kind};
use crate::proof::layout::Role;
use crate::proof::ruling::{Ruling, Step, first_of};
use crate::proof::runners::{Results, Selection, Status, TestId, TestSet};
use crate::proof::syntax::{Language, mentions};
use crate::text::{count, patterns};
use crate::verdict::{Claim, Finding, Level, Obstacle};
use crate::workspace::{ChangeKind, TreeId};

patterns! {
    /// The few things in a Rust function that have an effect beyond it.
    REACHES_OUT = r"(?-u)\b(impl|static|unsafe|extern|set_var|set_hook|set_current_dir|fs)\b";
}

const ACCEPT: &str = "If that is intended, accept it by naming the test in the issue or with \
                      `--accept-test-changes`; if not, restore the old behaviour.";

impl Trial<'_> {
    /// What ran may then not be the tests of either tree. A build that renews them does so on the base too.
    pub fn doubt_overwritten_tests(&mut self) {
        let diff = self.diff;
        let is_added = |path: &str| {
            diff.test_side.iter().any(|file| file.path == path && file.kind == ChangeKind::Added)
        };
        let is_old_test_code = |path: &&String| {
            diff.layout.role(path) != Role::Source
                && Language::of(path).is_some()
                && !is_added(path)
        };
        let mut paths = self.outcome.overwritten.difference(&self.baseline.overwritten);
        let Some(path) = paths.find(is_old_test_code) else { return };
        let summary = format!(
            "With the change, running the suite overwrites {path}, so the tests that ran may not be the repository's."
        );
        let finding = Finding::new(Level::Failure, "Running the suite writes to this file.");
        let next_step = "Leave the tests' files alone; write to a temporary directory.";
        self.doubts.push(Ruling::unmeasured(summary, next_step).with([finding.at(path, None)]));
    }

    /// Returns the base's tests that the new source does not pass as they were written.
    pub async fn check_integrity(&mut self) -> Step<TestSet> {
        if self.baseline.with(Status::Passed).is_empty() {
            return Ok(TestSet::new());
        }
        let tree = self.old_tests_tree()?;
        let results = self.lab.results(&job(self.lab, tree, Selection::All)).await?;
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

        for (fate, tests) in self.fates(&broken, &results)? {
            self.rule_on(fate, &tests, &results)?;
        }
        self.check_dropped(&results)?;
        Ok(broken)
    }

    /// Tests that the change no longer runs, though the new source passes them.
    fn check_dropped(&mut self, old_tests: &Results) -> Step<()> {
        let dropped = those(&self.baseline.with(Status::Passed), |test| {
            let status = || self.outcome.status(&self.counterpart(test)?);
            old_tests.passed(test) && status().is_none_or(|status| status == Status::Skipped)
        });
        if self.change.claim == Claim::Tests {
            return self.rule_on(Fate::Vanished, &dropped, old_tests);
        }
        if !dropped.is_empty() {
            let test = first_of(&dropped, "test");
            self.note(format!("{test} is renamed, skipped or deleted, and would still pass."));
        }
        Ok(())
    }

    /// Examples in documentation are tests too, so the base's come back if it ran any.
    fn old_tests_tree(&self) -> Result<TreeId> {
        let diff = self.diff;
        let rewritten = diff.hunks.iter().filter(|hunk| {
            matches!(hunk.kind, Kind::Inert(Inert::Comment))
                && !hunk.lines.old.is_empty()
                && diff.file(hunk).kind == ChangeKind::Modified
        });
        let has_examples = self.baseline.iter().any(|(test, _)| test.is_doctest());
        let source = diff.revert(rewritten.filter(|_| has_examples))?;
        if source == diff.head && self.only_adds_rust_tests() {
            return Ok(diff.head);
        }
        diff.layout.blend(source, diff.base)
    }

    /// An ordinary Rust test cannot patch what other tests run, so whole new ones cannot hide a break, and
    /// the suite has already run the base's tests as they were.
    fn only_adds_rust_tests(&self) -> bool {
        let titles = |results: &Results| -> BTreeSet<_> {
            results.iter().map(|(test, _)| test.title().to_owned()).collect()
        };
        let new_titles = &titles(&self.outcome) - &titles(&self.baseline);
        self.diff.test_side.iter().all(|file| {
            let around = file.added_around(|title| new_titles.contains(title));
            Language::of(&file.path) == Some(Language::Rust)
                && !REACHES_OUT.is_match(&file.added())
                && (around + &file.removed()).trim().is_empty()
        })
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
            self.note(format!("Accepted as intended: {} {fate}", first_of(&accepted, "test")));
        }
        if open.is_empty() {
            return Ok(());
        }
        let summary = format!("{} {fate}", first_of(&open, "test"));
        let next_step =
            if may_accept { ACCEPT } else { "Restore the test as it was, and make it pass." };
        let obstacle = may_accept.then_some(Obstacle::ChangedTests);
        let level = if fate.refutes() { Level::Failure } else { Level::Warning };
        let findings = self.findings(level, &open, &fate.to_string(), results)?;
        if fate.refutes() {
            return Err(Ruling::failed(summary, next_step).because(obstacle).with(findings).into());
        }
        self.say(format!("integrity: {} in question", count(open.len(), "test")));
        self.doubts.push(Ruling::unmeasured(summary, next_step).because(obstacle).with(findings));
        Ok(())
    }
}
