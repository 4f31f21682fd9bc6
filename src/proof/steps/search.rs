//! Searching for tests that fail on a wrong version of the change, within limits.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::trial::{REPEATS, Trial, if_measured, those};
use super::witness::Witnesses;
use crate::proof::lab::Job;
use crate::proof::ruling::Step;
use crate::proof::runners::{Results, Status, TestId, TestSet};
use crate::proof::syntax::{Mutant, Parsed, Text};
use crate::verdict::Hold;
use crate::workspace::TreeId;

pub const MAX_MUTANTS: usize = 20;
/// Once one hunk is held the verdict is settled, and the search ends when it has had both its runs
/// and its time. The runs keep a small change's report the same on a slow machine.
const MIN_RUNS: usize = 6;
const SPARE_TIME_FLOOR: Duration = Duration::from_secs(2);
const SPARE_TIME_DIVISOR: u32 = 10;

/// Lines to mutate, with the tests that may notice.
pub struct Target {
    path: String,
    text: Text,
    mutants: VecDeque<Mutant>,
    judges: Arc<TestSet>,
    /// Judges that ask only whether there is a result, so that a blunt mutant shows nothing.
    pub lax_judges: TestSet,
    pub hold: Hold,
}

/// One file with the tests that may notice its mutants, which all its targets share.
pub struct Subject<'a> {
    path: &'a str,
    file: Option<&'a Parsed>,
    judges: Arc<TestSet>,
}

impl<'a> Subject<'a> {
    pub fn new(path: &'a str, file: Option<&'a Parsed>, judges: impl Into<Arc<TestSet>>) -> Self {
        Self { path, file, judges: judges.into() }
    }

    pub fn target(&self, lines: &Range<usize>) -> Target {
        let mut mutants: VecDeque<_> = self.file.iter().flat_map(|it| it.mutants(lines)).collect();
        let hold = if self.judges.is_empty() {
            mutants.clear();
            unproven("no test checks what it does")
        } else if mutants.is_empty() {
            unproven("it has nothing that can be mutated")
        } else {
            Hold::NotReached
        };
        let text = self.file.map_or_default(|file| file.text.clone());
        let (path, judges) = (self.path.to_owned(), self.judges.clone());
        Target { path, text, mutants, judges, lax_judges: TestSet::new(), hold }
    }
}

impl Target {
    pub fn has_subtle_mutant(&self) -> bool {
        !self.mutants.iter().all(Mutant::is_blunt)
    }
}

pub struct Search {
    /// Tests that have failed without the change, or on a mutant, every time.
    pub witnesses: TestSet,
    /// Tests that have passed on the change every time.
    reliable: TestSet,
    pub is_proven: bool,
    /// Whether a run that might have held something hung or was killed.
    pub has_lost_a_run: bool,
    runs: usize,
    spare_time_end: Instant,
}

impl Search {
    pub fn is_over(&self) -> bool {
        self.is_proven && self.runs >= MIN_RUNS && Instant::now() > self.spare_time_end
    }
}

impl Trial<'_> {
    pub fn search(&self, witnesses: &Witnesses) -> Search {
        let spare_time = SPARE_TIME_FLOOR.max(self.lab.suite_time() / SPARE_TIME_DIVISOR);
        Search {
            witnesses: witnesses.failing.clone(),
            reliable: witnesses.all(),
            is_proven: false,
            has_lost_a_run: false,
            runs: 0,
            spare_time_end: Instant::now() + spare_time,
        }
    }

    /// Tries the targets' mutants in turn, until each is held or the limits are reached.
    pub async fn mutate(&mut self, targets: &mut [Target], search: &mut Search) -> Step<()> {
        let mut queue: VecDeque<_> = targets.iter_mut().collect();
        let mut tried = 0;
        while let Some(target) =
            queue.pop_front().filter(|_| tried < MAX_MUTANTS && !search.is_over())
        {
            let Some(mutant) = target.mutants.pop_front() else { continue };
            tried += 1;
            let job = self.mutated(target, &mutant)?;
            let next = queue
                .iter()
                .chain([&target])
                .filter(|_| tried < MAX_MUTANTS)
                .find_map(|next| Some(self.mutated(next, next.mutants.front()?)));
            let (tree, results) = (job.tree, self.try_job(&job, next.transpose()?, search).await?);
            let failed = those(&target.judges, |test| {
                has_failed(&results, test)
                    && !(mutant.is_blunt() && target.lax_judges.contains(test))
            });
            if let Some(hold) = self.hold_by(&failed, tree, search).await? {
                target.hold = hold;
            } else {
                target.hold = unproven("no test fails on a mutant of it");
                queue.push_back(target);
            }
        }
        Ok(())
    }

    fn mutated(&self, target: &Target, mutant: &Mutant) -> Result<Job> {
        let edit = (target.path.clone(), mutant.apply(&target.text).into());
        Ok(self.tentative(self.diff.repo.edit(self.diff.head, [edit])?, &target.judges))
    }

    /// A run that does not finish has no results. `next` is the job that is likely to follow.
    pub async fn try_job(
        &mut self,
        job: &Job,
        next: Option<Job>,
        search: &mut Search,
    ) -> Result<Arc<Results>> {
        self.lab.look_ahead(job, next).await;
        let results = if_measured(self.lab.results(job).await)?;
        search.runs += 1;
        search.has_lost_a_run |= results.is_none();
        Ok(results.unwrap_or_default())
    }

    /// The first of `failed` that can be trusted to fail on `tree` and to pass on the change.
    pub async fn hold_by(
        &mut self,
        failed: &TestSet,
        tree: TreeId,
        search: &mut Search,
    ) -> Step<Option<Hold>> {
        if search.witnesses.is_disjoint(failed) {
            let repeats = if search.is_proven { 1 } else { REPEATS - 1 };
            let few = failed.iter().take(REPEATS).cloned().collect();
            let steady = self.always(Status::Failed, tree, &few, repeats).await?;
            let untried = &steady - &search.reliable;
            search
                .reliable
                .extend(self.always(Status::Passed, self.diff.head, &untried, repeats).await?);
            search.witnesses.extend(&steady & &search.reliable);
        }
        let holder = search.witnesses.intersection(failed).next();
        search.is_proven |= holder.is_some();
        Ok(holder.map(|test| Hold::Held { test: test.to_string() }))
    }
}

/// The exit code of a known runner is no test: it also tells of code that does not compile.
pub fn has_failed(results: &Results, test: &TestId) -> bool {
    results.failed(test) && !(test.is_command() && results.has_known_runner())
}

pub fn unproven(why: &str) -> Hold {
    Hold::Unproven { why: why.to_owned() }
}
