//! Witness: which tests tell the change from its base?

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::trial::{REPEATS, Trial, those};
use crate::proof::diff::FileDiff;
use crate::proof::ruling::{Ruling, Step, Stop, first_of};
use crate::proof::runners::{Status, TestId, TestSet};
use crate::proof::syntax::{Parsed, overlap};
use crate::text::count;
use crate::verdict::{Finding, Level};
use crate::workspace::TreeId;

/// More would only make the repeats slower.
const MAX_WITNESSES: usize = 60;

/// Tests that pass on the change every time.
#[derive(Debug, Default)]
pub struct Witnesses {
    /// These fail on the old source every time.
    pub failing: TestSet,
    /// These do not build, load or run there, and have yet to show that they can fail.
    pub unloaded: TestSet,
}

impl Witnesses {
    pub fn all(&self) -> TestSet {
        &self.failing | &self.unloaded
    }
}

impl Trial<'_> {
    /// `changed` are the base's tests that the new source does not pass as they were written.
    pub async fn find_witnesses(&mut self, changed: &TestSet) -> Step<Witnesses> {
        let touched = &self.touched_tests()? | &(changed & &self.passing());
        let mut found = self.try_on_old_source(&touched, &touched).await?;
        if found.all().is_empty() {
            found = self.try_on_old_source(&self.otherwise_affected(&touched), &touched).await?;
        }
        if found.all().is_empty() {
            self.check_harness().await?;
        }
        let mut steady = self.steady(&found).await?;
        if steady.all().is_empty()
            && !found.all().is_empty()
            && self.fails_alone(&found.all()).await?
        {
            self.needs_whole_suite = true;
            self.note("The witnesses do not pass apart from the other tests, so the whole suite was repeated.");
            found = self.try_on_old_source(&found.all(), &touched).await?;
            steady = self.steady(&found).await?;
        }
        let flaky = &found.all() - &steady.all();
        self.set_apart_as_flaky(flaky);
        let lost =
            those(&self.flakes, |test| found.all().contains(test) || !self.baseline.passed(test));
        if steady.all().is_empty() && !lost.is_empty() {
            let summary = format!(
                "{} is flaky, so it shows nothing about the change.",
                first_of(&lost, "test")
            );
            let next_step = format!(
                "Make it fail without the change and pass with it, {REPEATS} times out of {REPEATS}."
            );
            let finding = Finding::new(Level::Failure, format!("{summary} {next_step}"));
            return Err(Ruling::unmeasured(summary, next_step).with([finding]).into());
        }
        self.say(format!(
            "witness: {} on the old source",
            match steady.failing.len() {
                0 if !steady.unloaded.is_empty() =>
                    format!("{} cannot load", count(steady.unloaded.len(), "test")),
                failing => format!("{} failing", count(failing, "test")),
            }
        ));
        Ok(steady)
    }

    /// The passing tests that are new, were not passing before, or whose own lines changed.
    pub fn touched_tests(&mut self) -> Result<TestSet> {
        let mut files_by_title: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
        for file in &self.diff.test_side {
            // A removal is between two lines, and touches whatever holds both.
            let lines = file
                .replacements
                .iter()
                .map(|change| change.new.start..change.new.end.max(change.new.start + 1));
            let lines: Vec<_> = lines.collect();
            let definitions = file.new.parsed.iter().flat_map(Parsed::definitions);
            let changed =
                definitions.filter(|found| lines.iter().any(|lines| overlap(lines, &found.lines)));
            for found in changed {
                files_by_title.entry(found.title).or_default().insert(&file.path);
            }
        }
        let mut touched = TestSet::new();
        for test in self.passing() {
            let is_edited = match files_by_title.get(test.title()) {
                Some(files) => self
                    .catalog
                    .locate(self.diff.head, &test)?
                    .is_none_or(|found| files.contains(&found.file)),
                None => {
                    test.is_doctest()
                        && self.diff.source.iter().any(|file| file.path.ends_with(&test.group))
                }
            };
            if is_edited || !self.baseline.passed(&test) {
                touched.insert(test);
            }
        }
        Ok(touched)
    }

    /// The other tests that a change to helpers, data or settings may have reached.
    fn otherwise_affected(&self, touched: &TestSet) -> TestSet {
        let is_in = |test: &TestId, file: &FileDiff| {
            !test.group.is_empty() && file.path.ends_with(&test.group)
        };
        let files = &self.diff.test_side;
        let is_shared = |file: &FileDiff| !self.outcome.iter().any(|(test, _)| is_in(test, file));
        let reaches_all = files.iter().any(is_shared);
        those(&(&self.passing() - touched), |test| {
            reaches_all || files.iter().any(|file| is_in(test, file))
        })
    }

    async fn try_on_old_source(&mut self, tests: &TestSet, touched: &TestSet) -> Step<Witnesses> {
        if tests.is_empty() {
            return Ok(Witnesses::default());
        }
        let tree = self.old_source_tree()?;
        let results = self.results(tree, tests).await.map_err(on_old_source)?;
        let pick = |keep: &dyn Fn(&TestId) -> bool| {
            those(tests, keep).into_iter().take(MAX_WITNESSES).collect()
        };
        Ok(Witnesses {
            failing: pick(&|test| results.failed(test)),
            unloaded: pick(&|test| {
                touched.contains(test) && !results.failed(test) && !results.passed(test)
            }),
        })
    }

    /// Examples in documentation are tests too, so the change's stay if it runs any.
    fn old_source_tree(&self) -> Result<TreeId> {
        let has_examples = self.outcome.iter().any(|(test, _)| test.is_doctest());
        if has_examples && self.diff.live_hunks().count() < self.diff.hunks.len() {
            self.diff.revert(self.diff.live_hunks())
        } else {
            Ok(self.diff.old_source)
        }
    }

    /// Each has had one run on either side already.
    async fn steady(&mut self, found: &Witnesses) -> Step<Witnesses> {
        let failing = self
            .always(Status::Failed, self.old_source_tree()?, &found.failing, REPEATS - 1)
            .await?;
        let tests = &failing | &found.unloaded;
        let planted = if tests.is_empty() { None } else { self.check_planted(&tests).await? };
        let (tree, runs) = planted.map_or((self.diff.head, 1), |tree| (tree, 2));
        let passing = self.always(Status::Passed, tree, &tests, REPEATS - runs).await?;
        Ok(Witnesses { failing: &failing & &passing, unloaded: &found.unloaded & &passing })
    }

    /// Whether none of `tests` ever passes when selected, as opposed to passing now and then.
    async fn fails_alone(&mut self, tests: &TestSet) -> Step<bool> {
        for _ in 0..REPEATS / 2 {
            let results = self.rerun(self.diff.head, &self.select(tests)).await?;
            if tests.iter().any(|test| results.passed(test)) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

/// A test that hangs or crashes the run is not a test that fails.
fn on_old_source(stop: Stop) -> Stop {
    match stop {
        Stop::Ruled(ruling) => Ruling::unmeasured(
            "The change's tests gave no answer on the old source: they hung, were killed or could not start.",
            "Give the test a time limit of its own, so that it fails on the old source.",
        )
        .with(ruling.into_gate().findings)
        .into(),
        fault @ Stop::Fault(_) => fault,
    }
}
