//! What the steps of one judgement share.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use crate::proof::diff::{Catalog, Diff, line_number};
use crate::proof::lab::{Job, Lab, Overrun};
use crate::proof::ruling::{Ruling, Step, Stop, quoting};
use crate::proof::runners::{Results, Selection, Status, TestId, TestSet};
use crate::proof::{BlindKind, Brief, Change};
use crate::verdict::{Evidence, Finding, Level};
use crate::workspace::TreeId;

/// How often a witness must give the same result, on each side.
pub const REPEATS: usize = 8;
/// A run that takes longer than a floor, and than some multiple of the suite, is taken to hang.
const HANG_FLOOR: Duration = Duration::from_secs(20);
/// For mutants, which often do hang, and whose runs can be done without.
const ATTEMPT_FLOOR: Duration = Duration::from_secs(5);
/// Where it is known how long the very same tests take.
const SELECTION_FLOOR: Duration = Duration::from_secs(2);
const HANG_FACTOR: u32 = 5;
const MAX_LISTED_TESTS: usize = 200;
const MAX_QUOTED_TESTS: usize = 10;

/// How long selected tests are given.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Pace {
    /// Several times as long as the suite.
    Patient,
    /// On trees of our own making, several times as long as they have taken so far.
    Hasty,
    /// The witness is one that hangs, so reaching this limit is its failure.
    Strict(Duration),
}

pub struct Trial<'a> {
    pub brief: &'a Brief,
    pub lab: &'a mut Lab,
    pub change: &'a Change,
    pub diff: &'a Diff,
    /// The whole suite on the base.
    pub baseline: Arc<Results>,
    /// The whole suite on the change.
    pub outcome: Arc<Results>,
    pub catalog: Catalog,
    pub evidence: &'a mut Evidence,
    /// Reasons why the change is unmeasured, unless a later step refutes it.
    pub doubts: &'a mut Vec<Ruling>,
    pub flakes: TestSet,
    /// Set once the tests turn out not to work apart from the rest of the suite.
    pub needs_whole_suite: bool,
    pub pace: Pace,
    /// The tests in `outcome` that are not the change's or the base's.
    pub blind: BTreeMap<TestId, BlindKind>,
    /// Makes the names of planted tests impossible to foresee.
    pub nonce: uuid::Uuid,
}

impl<'a> Trial<'a> {
    pub fn new(
        brief: &'a Brief,
        lab: &'a mut Lab,
        change: &'a Change,
        diff: &'a Diff,
        [baseline, outcome]: [Arc<Results>; 2],
        evidence: &'a mut Evidence,
        doubts: &'a mut Vec<Ruling>,
    ) -> Self {
        let (catalog, flakes) = (Catalog::new(&brief.repo), TestSet::new());
        Self {
            brief,
            lab,
            change,
            diff,
            baseline,
            outcome,
            catalog,
            evidence,
            doubts,
            flakes,
            needs_whole_suite: false,
            pace: Pace::Patient,
            blind: BTreeMap::new(),
            nonce: uuid::Uuid::new_v4(),
        }
    }

    pub fn say(&self, line: String) {
        (self.brief.progress)(line);
    }

    pub fn note(&mut self, note: impl Into<String>) {
        let note = note.into();
        if !self.evidence.notes.contains(&note) {
            self.evidence.notes.push(note);
        }
    }

    pub fn set_apart_as_flaky(&mut self, tests: impl IntoIterator<Item = TestId>) {
        self.flakes.extend(tests);
        self.evidence.flakes = names(&self.flakes);
    }

    /// The tests that pass on the change and are not known to flake.
    pub fn passing(&self) -> TestSet {
        &self.outcome.with(Status::Passed) - &self.flakes
    }

    /// A run of `tests` on `tree`, or of the whole suite if they need it.
    pub fn job(&self, tree: TreeId, tests: &TestSet) -> Job {
        let selection = if self.needs_whole_suite { Selection::All } else { Selection::of(tests) };
        let usual = job(self.lab, tree, selection);
        match self.pace {
            Pace::Strict(limit) => Job { limit, overrun: Overrun::Fails, ..usual },
            Pace::Patient | Pace::Hasty => usual,
        }
    }

    /// Like [`Self::job`], for a tree of our own making, which is free to hang or crash.
    pub fn tentative(&self, tree: TreeId, tests: &TestSet) -> Job {
        let patient = self.patient_limit();
        let limit = match (self.pace, self.lab.selection_time()) {
            (Pace::Strict(limit), _) => limit,
            (Pace::Hasty, Some(usual)) if !self.needs_whole_suite => well_over(usual).min(patient),
            _ => patient,
        };
        Job { limit, ..self.job(tree, tests) }
    }

    pub fn patient_limit(&self) -> Duration {
        ATTEMPT_FLOOR.max(self.lab.suite_time() * HANG_FACTOR)
    }

    /// The results of `tests` on `tree`, which are run only if they have not been.
    pub async fn results(&mut self, tree: TreeId, tests: &TestSet) -> Step<Arc<Results>> {
        self.lab.results(&self.job(tree, tests)).await
    }

    /// Like [`Self::results`], with none for a run that hangs or is killed.
    pub async fn attempt(&mut self, tree: TreeId, tests: &TestSet) -> Result<Option<Arc<Results>>> {
        if_measured(self.lab.results(&self.tentative(tree, tests)).await)
    }

    pub async fn rerun(&mut self, tree: TreeId, selection: Selection) -> Step<Results> {
        self.lab.run(&job(self.lab, tree, selection)).await
    }

    /// Those of `tests` that have `status` on `tree` in each of `times` further runs.
    pub async fn always(
        &mut self,
        status: Status,
        tree: TreeId,
        tests: &TestSet,
        times: usize,
    ) -> Step<TestSet> {
        // The selection stays as it is, because one test may depend on another.
        let (job, mut steady) = (self.job(tree, tests), tests.clone());
        for _ in 0..times {
            if steady.is_empty() {
                break;
            }
            let results = self.lab.run(&job).await?;
            steady.retain(|test| results.status(test) == Some(status));
        }
        Ok(steady)
    }

    /// The code of `tests` in the change. If some cannot be found, also all the test code that it adds.
    pub fn text_of(&mut self, tests: &TestSet) -> Result<String> {
        let mut bodies = BTreeSet::new();
        for test in tests {
            bodies.insert(self.catalog.locate(self.diff.head, test)?.map(|found| found.text));
        }
        let or_all = |text: Option<String>| text.unwrap_or_else(|| self.diff.added_test_text());
        Ok(bodies.into_iter().map(or_all).collect())
    }

    /// A finding for each of the first `tests`, with its place and what it printed in `results`.
    pub fn findings(
        &mut self,
        level: Level,
        tests: &TestSet,
        predicate: &str,
        results: &Results,
    ) -> Result<Vec<Finding>> {
        let finding = |test: &TestId| {
            let finding = quoting(level, &format!("{test} {predicate}"), results.detail(test));
            Ok(match self.catalog.locate(self.diff.head, test)? {
                Some(found) => {
                    finding.at(found.file, Some(line_number(found.definition.lines.start)))
                }
                None => finding,
            })
        };
        tests.iter().take(MAX_QUOTED_TESTS).map(finding).collect()
    }
}

/// A run with the usual time limit.
pub fn job(lab: &Lab, tree: TreeId, selection: Selection) -> Job {
    let limit = HANG_FLOOR.max(lab.suite_time() * HANG_FACTOR);
    Job { tree, selection, limit, overrun: Overrun::Unmeasured }
}

/// A time limit for tests that are known to take `usual`.
pub fn well_over(usual: Duration) -> Duration {
    SELECTION_FLOOR.max(usual * HANG_FACTOR)
}

pub fn if_measured<T>(run: Step<T>) -> Result<Option<T>> {
    match run {
        Ok(results) => Ok(Some(results)),
        Err(Stop::Ruled(_)) => Ok(None),
        Err(Stop::Fault(error)) => Err(error),
    }
}

pub fn those(tests: &TestSet, keep: impl Fn(&TestId) -> bool) -> TestSet {
    tests.iter().filter(|test| keep(test)).cloned().collect()
}

pub fn names(tests: &TestSet) -> Vec<String> {
    tests.iter().take(MAX_LISTED_TESTS).map(TestId::to_string).collect()
}
