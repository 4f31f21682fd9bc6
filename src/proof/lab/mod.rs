//! Running a repository's commands on any tree.
//!
//! | Stage | Runs |
//! |---|---|
//! | main | the base first, and then everything that no other stage takes |
//! | second | selected tests, at the same time as the main stage |
//! | control | the base, once a change's code has run on the main stage |

mod ahead;
mod baseline;
mod builds;
mod cache;
mod loan;
mod run;
pub mod services;
mod setup;
mod stage;
mod supplies;

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use self::ahead::Ahead;
use self::cache::Cache;
pub use self::run::lacks_dependency;
use self::stage::{Focus, Stage};
use super::Brief;
use super::project::Project;
use super::ruling::Step;
use super::runners::{Results, Selection};
use crate::sandbox::{Finished, View};
use crate::workspace::{TreeId, Worktree};

/// One run of some tests on a tree.
#[derive(Debug, Clone)]
pub struct Job {
    pub tree: TreeId,
    pub selection: Selection,
    pub limit: Duration,
    pub overrun: Overrun,
}

/// What it means when selected tests reach their time limit.
#[derive(Debug, Clone, Copy)]
pub enum Overrun {
    Unmeasured,
    Fails,
}

pub struct Lab {
    /// In focus or not.
    all_projects: Vec<Project>,
    main: Stage,
    ahead: Option<Ahead>,
    control: Option<Stage>,
    /// Whether the base's suite turned out to need the set-up command.
    needs_setup: bool,
    /// By project directory.
    baselines: HashMap<String, Results>,
    runs: Vec<(TreeId, Selection, Arc<Results>)>,
    suite_time: Duration,
}

impl Lab {
    pub fn new(brief: &Arc<Brief>, projects: &[Project], log: &Path) -> Result<Self> {
        let focus = Focus::new(brief, projects.to_vec(), log);
        Ok(Self {
            all_projects: projects.to_vec(),
            main: pristine_stage(brief, "main", projects, &focus)?,
            ahead: None,
            control: None,
            needs_setup: false,
            baselines: HashMap::new(),
            runs: Vec::new(),
            suite_time: Duration::ZERO,
        })
    }

    /// Starts a judgement of `projects`, with a fresh time limit.
    pub fn focus(&mut self, projects: Vec<Project>, log: &Path) {
        let focus = Focus::new(&self.main.brief, projects, log);
        for stage in self.control.iter_mut().chain([&mut self.main]) {
            (stage.focus, stage.built) = (focus.clone(), None);
        }
        self.runs.clear();
        self.close_second_stage();
    }

    pub fn projects(&self) -> &[Project] {
        &self.main.focus.projects
    }

    /// How long the whole suite takes.
    pub fn suite_time(&self) -> Duration {
        self.suite_time
    }

    /// The longest first run of selected tests on a tree, which includes building it.
    pub fn selection_time(&self) -> Option<Duration> {
        let selected = self.runs.iter().filter(|(_, selection, _)| *selection != Selection::All);
        selected.map(|(_, _, results)| results.duration()).max()
    }

    /// Whether tests use dependencies that were installed for other manifests than `tree`'s.
    pub fn borrows_for(&self, tree: TreeId) -> Result<bool> {
        let is_lent = self.projects().iter().any(|project| self.main.supplies.cover(project));
        Ok(is_lent && self.main.dependencies_differ(self.main.base, tree)?)
    }

    pub fn may_hold_stale_output(&self) -> bool {
        self.main.may_hold_stale_output()
    }

    pub fn furnish(&self, worktree: &mut Worktree, view: &mut View) -> Result<()> {
        self.main.furnish(worktree, view)
    }

    /// The results of `job`, from an earlier run if one covers it.
    pub async fn results(&mut self, job: &Job) -> Step<Arc<Results>> {
        if let Some(known) = self.recall(job.tree, &job.selection) {
            return Ok(known);
        }
        let results = match self.take_early(job.tree, |ran| ran.covers(&job.selection)) {
            Some(early) => early?,
            None => self.run(job).await?,
        };
        Ok(self.remember(job.tree, job.selection.clone(), results))
    }

    /// The results of a run of `job` that nothing has counted yet.
    pub async fn run(&mut self, job: &Job) -> Step<Results> {
        match self.take_early(job.tree, |ran| *ran == job.selection) {
            Some(early) => early,
            None => self.stage_for(job.tree).await?.run(job).await,
        }
    }

    /// Runs `job`, whose tree holds none of a change's code, where the base would run.
    pub async fn run_apart(&mut self, job: &Job) -> Step<Results> {
        self.stage_for(self.main.base).await?.run(job).await
    }

    /// Runs a command other than the tests on `tree`, which is set up and built first.
    pub async fn check(
        &mut self,
        project: &Project,
        tree: TreeId,
        what: &str,
        script: &str,
    ) -> Step<Finished> {
        self.stage_for(tree).await?.check(project, tree, what, script).await
    }

    /// A failure on the base excuses a change, so the base never runs where a change could have
    /// left something behind. Without a sandbox there is no such place.
    async fn stage_for(&mut self, tree: TreeId) -> Step<&mut Stage> {
        let Stage { brief, base, focus, is_pristine, .. } = &self.main;
        let stage = if tree == *base && !is_pristine && brief.sandbox.isolates() {
            let control = match self.control.take() {
                Some(control) => control,
                None => pristine_stage(brief, "control", &self.all_projects, focus)?,
            };
            self.control.insert(control)
        } else {
            &mut self.main
        };
        if self.needs_setup && stage.can_install() {
            stage.install(stage.base).await?;
        }
        stage.install_if_required().await?;
        Ok(stage)
    }

    fn recall(&self, tree: TreeId, wanted: &Selection) -> Option<Arc<Results>> {
        let known = self.runs.iter().find(|(ran_on, ran, _)| *ran_on == tree && ran.covers(wanted));
        known.map(|(_, _, results)| results.clone())
    }

    fn remember(&mut self, tree: TreeId, selection: Selection, results: Results) -> Arc<Results> {
        let results = Arc::new(results);
        self.runs.push((tree, selection, results.clone()));
        results
    }
}

fn pristine_stage(
    brief: &Arc<Brief>,
    name: &str,
    all_projects: &[Project],
    focus: &Arc<Focus>,
) -> Result<Stage> {
    let dir = brief.scratch.join(name);
    Cache(&brief.cache).seed_builds(&dir.join(builds::DIR))?;
    Stage::new(brief, dir, all_projects, focus)
}
