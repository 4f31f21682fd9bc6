//! Strength: which hunks would a test miss, if they were gone or wrong?

use std::collections::BTreeSet;

use anyhow::Result;

use super::search::{Search, Subject, Target, has_failed, unproven};
use super::testimony::Testimony;
use super::trial::{Pace, Trial, those};
use super::witness::Witnesses;
use crate::proof::diff::{Diff, Hunk, Kind};
use crate::proof::lab::Job;
use crate::proof::ruling::Step;
use crate::proof::runners::{Status, TestId, TestSet};
use crate::proof::syntax::{Parsed, module_name};
use crate::verdict::Hold;
use crate::workspace::{ChangeKind, TreeId};

const NOT_NEEDED: &str = "no witness fails without it";
/// Up to this many hunks are reverted one by one. More are first reverted together, since in a
/// large change most are needed by no witness.
const SMALL_GROUP: usize = 3;
/// Hunks that are needed only together are looked for by leaving out this many parts in turn.
const JOINT_PARTS: usize = 10;

/// A hunk, with the witnesses that are fit to hold it.
struct Candidate<'a> {
    index: usize,
    hunk: &'a Hunk,
    judges: Vec<&'a Testimony>,
}

/// What reverting some hunks did to their judges.
struct Reversal {
    tree: TreeId,
    passed: TestSet,
    /// For what is known to be more than a missing name.
    failed: TestSet,
}

impl Trial<'_> {
    /// Broken code often hangs, so a slow run is waited for only if the verdict depends on it.
    pub async fn hold_hunks(&mut self, witnesses: &Witnesses) -> Step<Search> {
        if self.pace == Pace::Patient {
            self.pace = Pace::Hasty;
            let search = self.revert_and_mutate(witnesses).await;
            self.pace = Pace::Patient;
            if !search.as_ref().is_ok_and(|search| search.has_lost_a_run && !search.is_proven) {
                return search;
            }
            self.lab.close_second_stage();
        }
        self.revert_and_mutate(witnesses).await
    }

    /// Reverts each hunk, and mutates those that are new or cannot be reverted alone.
    async fn revert_and_mutate(&mut self, witnesses: &Witnesses) -> Step<Search> {
        let diff = self.diff;
        let testimonies = self.testimonies(&witnesses.all())?;
        let mut search = self.search(witnesses);
        let mut candidates = Vec::new();
        for (index, hunk) in
            diff.hunks.iter().enumerate().filter(|(_, hunk)| !matches!(hunk.kind, Kind::Inert(_)))
        {
            let judges = testimonies.iter().filter(|witness| !witness.restates(diff, hunk));
            candidates.push(Candidate { index, hunk, judges: judges.collect() });
        }
        self.settle_unjudged(&mut candidates, "the witnesses only restate it");
        candidates.sort_by_cached_key(|candidate| candidate.priority(diff));
        self.dismiss_indifferent(&mut candidates, &mut search).await?;
        for candidate in &candidates {
            self.evidence.hunks[candidate.index].hold = Hold::NotReached;
        }

        let (new, old): (Vec<_>, Vec<_>) = candidates.iter().partition(|it| it.is_new_code(diff));
        let mut targets = self.revert_by_halves(&old, &mut search).await?;
        targets.extend(new.iter().map(|it| (it.index, it.target(diff, &TestSet::new()))));
        let (indices, mut targets): (Vec<_>, Vec<_>) = targets.into_iter().unzip();
        self.mutate(&mut targets, &mut search).await?;
        for (index, target) in indices.into_iter().zip(targets) {
            self.evidence.hunks[index].hold = target.hold;
        }
        if !search.is_proven {
            self.revert_jointly(old, &mut search).await?;
        }
        Ok(search)
    }

    fn settle_unjudged(&mut self, candidates: &mut Vec<Candidate<'_>>, why: &str) {
        for candidate in candidates.extract_if(.., |it| it.judges.is_empty()) {
            self.evidence.hunks[candidate.index].hold = unproven(why);
        }
    }

    /// A witness may owe its failure to something that holds nothing, such as a version number.
    /// Breaking a harmless rewrite fails it too, which would look like a hold. So it must also fail
    /// with all the candidates reverted together, bar the new functions that it names.
    async fn dismiss_indifferent(
        &mut self,
        candidates: &mut Vec<Candidate<'_>>,
        search: &mut Search,
    ) -> Step<()> {
        let group: Vec<_> = candidates.iter().filter(|it| !it.is_named_function()).collect();
        if group.is_empty() {
            return Ok(());
        }
        let old: Vec<_> = candidates.iter().filter(|it| !it.is_new_code(self.diff)).collect();
        let next = parts(&old).next().map(|next| self.reverted(next)).transpose()?;
        // A run that is cut short here would dismiss nothing.
        let job = self.reverted(&group)?;
        let job = Job { limit: job.limit.max(self.patient_limit()), ..job };
        let passed = self.try_job(&job, next, search).await?.with(Status::Passed);
        for candidate in candidates.iter_mut() {
            if !candidate.is_named_function() {
                candidate.judges.retain(|judge| !passed.contains(&judge.test));
            }
        }
        self.settle_unjudged(candidates, NOT_NEEDED);
        Ok(())
    }

    /// Returns the hunks that only mutants can decide, by their indices.
    async fn revert_by_halves(
        &mut self,
        all: &[&Candidate<'_>],
        search: &mut Search,
    ) -> Step<Vec<(usize, Target)>> {
        let diff = self.diff;
        let mut undecided = Vec::new();
        let mut pending: Vec<_> = parts(all).rev().collect();
        while let Some(group) = pending.pop().filter(|_| !search.is_over()) {
            if let [only] = group
                && only.breaks_syntax(diff)
            {
                undecided.push((only.index, only.target(diff, &TestSet::new())));
                continue;
            }
            let next = pending.last().map(|next| self.reverted(next)).transpose()?;
            let Reversal { tree, passed, failed } = self.revert(group, next, search).await?;
            match group {
                _ if passed == tests_of(group) => self.settle(group, &unproven(NOT_NEEDED)),
                [only] => match self.hold_by(&failed, tree, search).await? {
                    Some(hold) => self.settle(group, &hold),
                    None => undecided.push((only.index, only.target(diff, &passed))),
                },
                _ => pending.extend(parts(group).rev()),
            }
        }
        Ok(undecided)
    }

    /// A bug may be stopped in two places, or by hunks that do not build apart. This looks for the
    /// fewest hunks of working code that a witness misses together.
    async fn revert_jointly(
        &mut self,
        mut needed: Vec<&Candidate<'_>>,
        search: &mut Search,
    ) -> Step<()> {
        needed.retain(|it| matches!(it.hunk.kind, Kind::Code));
        if needed.len() < 2 {
            return Ok(());
        }
        let mut reversal = self.revert(&needed, None, search).await?;
        if reversal.failed.is_empty() {
            return Ok(());
        }
        loop {
            let (before, size) = (needed.len(), needed.len().div_ceil(JOINT_PARTS));
            for spare in (0..before).step_by(size).rev() {
                let fewer =
                    [&needed[..spare], needed.get(spare + size..).unwrap_or_default()].concat();
                let without = self.revert(&fewer, None, search).await?;
                if !without.failed.is_empty() {
                    (needed, reversal) = (fewer, without);
                }
            }
            if size == 1 {
                break;
            } else if needed.len() == before {
                return Ok(());
            }
        }
        if let Some(hold) = self.hold_by(&reversal.failed, reversal.tree, search).await? {
            self.settle(&needed, &hold);
        }
        Ok(())
    }

    fn reverted(&self, group: &[&Candidate<'_>]) -> Result<Job> {
        Ok(self.tentative(self.diff.revert(group.iter().map(|it| it.hunk))?, &tests_of(group)))
    }

    async fn revert(
        &mut self,
        group: &[&Candidate<'_>],
        next: Option<Job>,
        search: &mut Search,
    ) -> Step<Reversal> {
        let (diff, tests, job) = (self.diff, tests_of(group), self.reverted(group)?);
        let (tree, results) = (job.tree, self.try_job(&job, next, search).await?);
        let misses_a_name = |it: &&Candidate<'_>, test: &TestId| {
            let mut judges = it.judges.iter().filter(|judge| judge.test == *test);
            judges.any(|judge| judge.misses_a_name(diff, it.hunk, results.detail(&judge.test)))
        };
        let failed = those(&tests, |test| {
            has_failed(&results, test)
                && !results.lacks_detail(test)
                && !group.iter().any(|it| misses_a_name(it, test))
        });
        Ok(Reversal { tree, passed: those(&tests, |test| results.passed(test)), failed })
    }

    fn settle(&mut self, group: &[&Candidate<'_>], hold: &Hold) {
        for candidate in group {
            self.evidence.hunks[candidate.index].hold = hold.clone();
        }
    }
}

/// The halves of `group`, or the single members of a half that is small.
fn parts<T>(group: &[T]) -> impl DoubleEndedIterator<Item = &[T]> {
    let halves = <[_; 2]>::from(group.split_at(group.len() / 2)).into_iter();
    halves.flat_map(|half| half.chunks(if half.len() > SMALL_GROUP { half.len() } else { 1 }))
}

fn tests_of(group: &[&Candidate<'_>]) -> TestSet {
    let mut tests = BTreeSet::new();
    tests.extend(group.iter().flat_map(|it| &it.judges).map(|judge| &judge.test));
    tests.into_iter().cloned().collect()
}

impl Candidate<'_> {
    /// Reverting new code shows only that a test needs it to exist.
    fn is_new_code(&self, diff: &Diff) -> bool {
        let file = diff.file(self.hunk);
        matches!(self.hunk.kind, Kind::NewFunction(_))
            || file.kind == ChangeKind::Added && file.new.parsed.is_some()
    }

    fn is_named_function(&self) -> bool {
        matches!(&self.hunk.kind, Kind::NewFunction(name) if self.is_named(name))
    }

    fn is_named(&self, name: &str) -> bool {
        self.judges.iter().any(|judge| judge.names(name))
    }

    fn breaks_syntax(&self, diff: &Diff) -> bool {
        let file = diff.file(self.hunk);
        let has_error = |file: &Parsed| file.root().has_error();
        let undone = Parsed::new(&file.path, file.undo([&self.hunk.lines]));
        undone.as_ref().is_some_and(has_error) && !file.new.parsed.as_ref().is_some_and(has_error)
    }

    /// Its mutants, for the judges that check something and are not among those `excused`.
    fn target(&self, diff: &Diff, excused: &TestSet) -> Target {
        let judges = self
            .judges
            .iter()
            .filter(|judge| judge.checks_something() && !excused.contains(&judge.test));
        let (file, tests) = (diff.file(self.hunk), judges.map(|judge| judge.test.clone()));
        let subject =
            Subject::new(&file.path, file.new.parsed.as_ref(), tests.collect::<TestSet>());
        let mut target = subject.target(&self.hunk.lines.new);
        // Truth may be all that there is to ask of a predicate, but then a subtler mutant shows that.
        let is_lax = |judge: &&&Testimony| match &self.hunk.kind {
            Kind::NewFunction(name) if target.has_subtle_mutant() => {
                judge.is_lax() || judge.asks_only_truth_of(name)
            }
            _ => judge.is_lax(),
        };
        target.lax_judges = self.judges.iter().filter(is_lax).map(|it| it.test.clone()).collect();
        target
    }

    /// The likeliest to be held come first: code, and what the witnesses name.
    fn priority(&self, diff: &Diff) -> (u8, bool) {
        match &self.hunk.kind {
            Kind::Code => (0, !self.is_named(module_name(&diff.file(self.hunk).path))),
            Kind::NewFunction(name) => (1, !self.is_named(name)),
            Kind::Declaration(_) => (2, false),
            Kind::Data | Kind::Inert(_) => (3, false),
        }
    }
}
