//! Running two jobs at once, before their results are asked for.
//!
//! The steps only say what they are likely to want next. They still ask for each result in turn and
//! get each run once, so the rules are the same with one stage as with two.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;

use super::cache::copy_all;
use super::stage::{HOME, Stage};
use super::{Job, Lab, builds};
use crate::proof::ruling::Step;
use crate::proof::runners::{Results, Selection};
use crate::workspace::{TreeId, remove_all};

/// A slower suite may be a large build, which a second stage would have to repeat.
const QUICK_SUITE: Duration = Duration::from_secs(10);
/// About what it takes to copy a small file and remove it later, or this much of a large one.
const TIME_PER_FILE: Duration = Duration::from_micros(100);
const BYTES_PER_FILE: u64 = 100_000;

pub struct Ahead {
    stage: Stage,
    /// Runs that have yet to be asked for, oldest first.
    early: Vec<(Job, Step<Results>)>,
}

impl Lab {
    /// Copies the main stage, if that is safe and costs less than a run of the suite. Only a sandbox
    /// shows both at one path, and keeps their ports and temporary files apart.
    pub fn open_second_stage(&mut self) {
        let main = &self.main;
        let has_cores = std::thread::available_parallelism().is_ok_and(|cores| cores.get() > 1);
        let is_possible =
            has_cores && main.brief.sandbox.isolates() && self.suite_time < QUICK_SUITE;
        let parts =
            vec![main.dir.join(builds::DIR), main.dir.join(HOME), main.worktree.dir().into()];
        if self.ahead.is_none() && is_possible && copies_within(parts, self.suite_time) {
            match self.copy_main_stage() {
                Ok(stage) => self.ahead = Some(Ahead { stage, early: Vec::new() }),
                Err(error) => tracing::debug!("going on with one stage: {error:#}"),
            }
        }
    }

    /// Whatever lasts from one run to the next must be on both stages or on neither. Otherwise a
    /// test could tell the stages apart, and seem to tell the trees apart.
    fn copy_main_stage(&mut self) -> Result<Stage> {
        let main = &mut self.main;
        let (tree, tracked) = (main.worktree.tree(), main.brief.repo.paths(main.base)?);
        // These go by the dates of files, which a copy does not share.
        builds::bytecode(&tracked).for_each(|path| main.worktree.release(&path));
        main.built = None;
        main.worktree.switch(tree)?;
        builds::bytecode(&tracked).for_each(|path| main.worktree.keep(path));

        let dir = main.brief.scratch.join("second");
        remove_all(&dir)?;
        for name in [builds::DIR, HOME] {
            copy_all(&main.dir.join(name), &dir.join(name))?;
        }
        let mut stage = Stage::new(&main.brief, dir, &self.all_projects, &main.focus)?;
        let Stage { worktree, view, supplies, .. } = &mut stage;
        supplies.withdraw(&main.brief, worktree, view);
        worktree.switch(tree)?;
        main.share_dependencies(worktree, view)?;
        let git_dir = worktree.dir().join(".git");
        remove_all(&git_dir)?;
        copy_all(&main.worktree.dir().join(".git"), &git_dir)?;
        Ok(stage)
    }

    /// Drops what was run ahead, too.
    pub fn close_second_stage(&mut self) {
        self.ahead = None;
    }

    /// Runs `job` if it has not been, and beside it the first of `next` that has not.
    pub async fn look_ahead(&mut self, job: &Job, next: impl IntoIterator<Item = Job>) {
        let is_other = |next: &Job| next.tree != job.tree && !self.has_run(next);
        if self.ahead.is_some()
            && !self.has_run(job)
            && let Some(next) = next.into_iter().find(is_other)
        {
            self.run_ahead([(job, 1), (&next, 1)]).await;
        }
    }

    /// The whole suite can refute a change and the base can excuse it, so nothing runs beside them.
    pub fn may_share(&self, job: &Job) -> bool {
        job.selection != Selection::All && job.tree != self.main.base
    }

    /// Runs each job so many times: the first on the main stage, and the other on the second.
    pub async fn run_ahead(&mut self, jobs: [(&Job, usize); 2]) {
        if jobs.iter().all(|(job, _)| self.may_share(job))
            && let Some(ahead) = &mut self.ahead
        {
            let [first, second] = jobs;
            let runs =
                tokio::join!(repeat(&mut self.main, first), repeat(&mut ahead.stage, second));
            ahead.early.extend(runs.0.into_iter().chain(runs.1));
        }
    }

    /// Whether `tree` was run ahead, with results that satisfy `check`.
    pub fn ran_ahead(&self, tree: TreeId, check: impl Fn(&Results) -> bool) -> bool {
        self.early().any(|(job, results)| job.tree == tree && results.as_ref().is_ok_and(&check))
    }

    pub(super) fn take_early(
        &mut self,
        tree: TreeId,
        fits: impl Fn(&Selection) -> bool,
    ) -> Option<Step<Results>> {
        let at = self.early().position(|(job, _)| job.tree == tree && fits(&job.selection))?;
        Some(self.ahead.as_mut()?.early.remove(at).1)
    }

    fn early(&self) -> impl Iterator<Item = &(Job, Step<Results>)> {
        self.ahead.iter().flat_map(|ahead| &ahead.early)
    }

    fn has_run(&self, Job { tree, selection, .. }: &Job) -> bool {
        self.recall(*tree, selection).is_some()
            || self.early().any(|(job, _)| job.tree == *tree && job.selection.covers(selection))
    }
}

async fn repeat(stage: &mut Stage, (job, times): (&Job, usize)) -> Vec<(Job, Step<Results>)> {
    let mut runs: Vec<(Job, Step<Results>)> = Vec::new();
    while runs.len() < times && runs.last().is_none_or(|(_, results)| results.is_ok()) {
        runs.push((job.clone(), stage.run(job).await));
    }
    runs
}

/// Whether copying all that is at `pending` should take less than `time`.
fn copies_within(mut pending: Vec<PathBuf>, time: Duration) -> bool {
    let mut files = 0;
    while let Some(path) = pending.pop() {
        let Ok(metadata) = path.symlink_metadata() else { return false };
        files += 1 + u128::from(metadata.len() / BYTES_PER_FILE);
        if files * TIME_PER_FILE.as_micros() > time.as_micros() {
            return false;
        }
        if metadata.is_dir() {
            pending.extend(
                fs::read_dir(path).into_iter().flatten().flatten().map(|entry| entry.path()),
            );
        }
    }
    true
}
