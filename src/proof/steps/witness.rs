//! Witness: which tests tell the change from its base?

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::trial::{Pace, REPEATS, Trial, if_measured, those, well_over};
use crate::proof::diff::FileDiff;
use crate::proof::lab::{Job, Overrun};
use crate::proof::ruling::{Ruling, Step, Stop, first_of};
use crate::proof::runners::{Selection, Status, TestId, TestSet};
use crate::proof::syntax::overlap;
use crate::text::{count, patterns};
use crate::verdict::{Finding, Level};
use crate::workspace::TreeId;

/// More would only make the repeats slower.
const MAX_WITNESSES: usize = 60;
/// How many tests are tried one by one, to find the one that hangs.
const MAX_SUSPECTS: usize = 8;

patterns! {
    /// Signs that a test's result may depend on how fast it runs.
    TIMING = r"(?xi-u) sleep | timeout | deadline | elapsed | instant\b | monotonic | perf_counter
        | performance\. | hrtime | \bnow\( | \btime\.(time|since|after) | timeit | thread | \bgo\ func";
}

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

    pub fn without(&self, tests: &TestSet) -> Self {
        Self { failing: &self.failing - tests, unloaded: &self.unloaded - tests }
    }
}

impl Trial<'_> {
    /// `changed` are the base's tests that the new source does not pass as they were written.
    pub async fn find_witnesses(&mut self, changed: &TestSet) -> Step<Witnesses> {
        let touched = &self.touched_tests()? | &(changed & &self.passing());
        self.try_both_sides_at_once(&touched).await?;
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
        let lost = those(&self.flakes, |test| {
            (found.all().contains(test) || !self.baseline.passed(test))
                && !self.blind.contains_key(test)
        });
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
            let definitions = file.new.definitions().iter();
            let changed =
                definitions.filter(|found| lines.iter().any(|lines| overlap(lines, &found.lines)));
            for found in changed {
                files_by_title.entry(found.title.as_str()).or_default().insert(&file.path);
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

    /// The second stage stays open only if the tests pass there, so that a failure there means
    /// something. Tests that may depend on the machine's load get the machine to themselves.
    async fn try_both_sides_at_once(&mut self, tests: &TestSet) -> Step<()> {
        let code = self.diff.added_test_text() + &self.text_of(tests)?;
        let old = self.job(self.old_source_tree()?, tests);
        if tests.is_empty() || old.selection == Selection::All || TIMING.is_match(&code) {
            return Ok(());
        }
        let new = match self.plant(tests)? {
            Some(planting) => self.tentative(planting.tree, &planting.tests),
            None => self.job(self.diff.head, tests),
        };
        self.lab.open_second_stage();
        // The old source may be the base itself, whose results are known.
        let first = if self.lab.may_share(&old) { (&old, 1) } else { (&new, 0) };
        self.lab.run_ahead([first, (&new, 1)]).await;
        if !self.lab.ran_ahead(new.tree, |results| tests.iter().all(|test| results.passed(test))) {
            self.lab.close_second_stage();
        }
        Ok(())
    }

    async fn try_on_old_source(&mut self, tests: &TestSet, touched: &TestSet) -> Step<Witnesses> {
        if tests.is_empty() {
            return Ok(Witnesses::default());
        }
        let tree = self.old_source_tree()?;
        let results = match self.results(tree, tests).await {
            Err(Stop::Ruled(no_answer)) => {
                let hanging = self.find_hang(tree, tests).await?;
                let failing = [hanging.ok_or_else(|| on_old_source(no_answer))?].into();
                return Ok(Witnesses { failing, ..Witnesses::default() });
            }
            other => other?,
        };
        let failing = those(tests, |test| results.failed(test));
        let unloaded = those(tests, |test| {
            touched.contains(test) && !results.failed(test) && !results.passed(test)
        });
        let all = failing.len() + unloaded.len();
        let [failing, unloaded] = [failing, unloaded].map(|tests| {
            let mut tests = Vec::from_iter(tests);
            tests.sort_by_key(|test| !self.blind.contains_key(test));
            tests.into_iter().take(MAX_WITNESSES).collect::<TestSet>()
        });
        let tried = failing.len() + unloaded.len();
        if tried < all {
            self.note(format!("{all} tests do not pass on the old source, and {tried} of them were tried as witnesses."));
        }
        Ok(Witnesses { failing, unloaded })
    }

    /// One of `tests` that takes many times longer on `old` than on the change, if it ends at all.
    /// From here on, reaching that limit is a failure.
    async fn find_hang(&mut self, old: TreeId, tests: &TestSet) -> Step<Option<TestId>> {
        self.lab.close_second_stage();
        for test in tests.iter().take(MAX_SUSPECTS) {
            let alone = TestSet::from([test.clone()]);
            let on_change = self.lab.run(&self.job(self.diff.head, &alone)).await?;
            // If a run of no test ends, it is not the build or an import that takes the time.
            let nothing =
                [test.sibling(&format!("{}_{}", test.title(), self.nonce.simple()))].into();
            if if_measured(self.results(old, &nothing).await)?.is_none() {
                break;
            }
            let limit = well_over(on_change.duration());
            let job = Job { limit, overrun: Overrun::Fails, ..self.job(old, &alone) };
            let on_old = if_measured(self.lab.results(&job).await)?.unwrap_or_default();
            if on_change.passed(test) && on_old.failed(test) {
                self.pace = Pace::Strict(limit);
                if on_old.duration() >= limit {
                    self.note(format!("{test} does not finish on the old source, and a run that took over {limit:.0?} counted as its failure."));
                }
                return Ok(Some(test.clone()));
            }
        }
        Ok(None)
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
        let (old, all) = (self.old_source_tree()?, found.all());
        if all.is_empty() {
            return Ok(Witnesses::default());
        }
        let planted = self.check_planted(&all).await?;
        let (new, runs) = planted.map_or((self.diff.head, REPEATS - 1), |tree| (tree, REPEATS - 2));
        if !found.failing.is_empty() {
            let (old, new) = (self.job(old, &found.failing), self.job(new, &all));
            self.lab.run_ahead([(&old, REPEATS - 1), (&new, runs)]).await;
        }
        let passing = self.always(Status::Passed, new, &all, runs).await?;
        let failing = self.always(Status::Failed, old, &found.failing, REPEATS - 1).await?;
        Ok(Witnesses { failing: &failing & &passing, unloaded: &found.unloaded & &passing })
    }

    /// Whether none of `tests` ever passes when selected, as opposed to passing now and then.
    async fn fails_alone(&mut self, tests: &TestSet) -> Step<bool> {
        for _ in 0..REPEATS / 2 {
            let results = self.lab.run(&self.job(self.diff.head, tests)).await?;
            if tests.iter().any(|test| results.passed(test)) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

fn on_old_source(no_answer: Ruling) -> Ruling {
    Ruling::unmeasured(
        "The change's tests gave no answer on the old source: they hung, were killed or could not start.",
        "Give the test a limit of its own, so that it fails on the old source.",
    )
    .with(no_answer.into_gate().findings)
}
