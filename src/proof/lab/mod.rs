//! Running a repository's commands on any tree, one tree at a time.

mod baseline;
mod builds;
mod cache;
mod run;
pub mod services;
mod setup;
mod stage;
mod supplies;

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;

use self::cache::Cache;
use self::run::Run;
pub use self::run::lacks_dependency;
use self::setup::Installation;
use self::stage::{Loan, Place, Stage, search_paths};
use self::supplies::Supplies;
use super::Brief;
use super::project::Project;
use super::ruling::{Ruling, Step};
use super::runners::{Kit, Results, Selection};
use super::syntax::Language;
use crate::sandbox::{Access, Command, Finished};
use crate::workspace::TreeId;

const KIT: &str = ".mini-ork";

pub struct Lab {
    brief: Arc<Brief>,
    base: TreeId,
    /// Those in focus.
    projects: Vec<Project>,
    stage: Stage,
    kit: Kit,
    cache: Cache,
    supplies: Supplies,
    installation: Option<Installation>,
    /// The tree whose build output is on the stage.
    built: Option<TreeId>,
    /// Whether only the base's code has run here, so that what is here may be shared.
    is_pristine: bool,
    /// By project directory.
    baselines: HashMap<String, Results>,
    runs: Vec<(TreeId, Selection, Arc<Results>)>,
    suite_time: Duration,
    deadline: Instant,
}

impl Lab {
    pub fn new(brief: Arc<Brief>, projects: &[Project], log: &Path) -> Result<Self> {
        let base = brief.repo.tree_of(brief.base)?;
        let tracked = brief.repo.paths(base)?;
        let (cache, builds) = (Cache(brief.cache.clone()), brief.scratch.join(builds::DIR));
        cache.seed_builds(&builds)?;
        let mut stage = Stage::new(&brief, log)?;

        let kit_dir = brief.scratch.join("kit");
        let is_installed = |program: &str| brief.env.find_program(program).is_some();
        let kit = Kit::install(kit_dir.clone(), stage.home().join(KIT), is_installed)?;
        let kit_parts = [(Kit::TOOLS, Access::ReadOnly), (Kit::REPORTS, Access::ReadWrite)];
        let kit_loans = kit_parts.map(|(name, access)| Loan {
            source: kit_dir.join(name),
            place: Place::Home(Path::new(KIT).join(name)),
            access,
        });
        for loan in builds::loans(&builds, &tracked, projects)?.iter().chain(&kit_loans) {
            stage.grant(loan)?;
        }
        // Python checks these against each file's date, which the worktree always advances.
        let modules = tracked.iter().filter(|path| Language::of(path) == Some(Language::Python));
        modules.for_each(|path| stage.worktree.keep(Path::new(path).with_file_name("__pycache__")));
        let supplies = Supplies::borrowed(&brief, &tracked);
        supplies.grant(&brief.sandbox, &mut stage.worktree, &mut stage.view)?;

        Ok(Self {
            brief,
            base,
            projects: projects.to_vec(),
            stage,
            kit,
            cache,
            supplies,
            installation: None,
            built: None,
            is_pristine: true,
            baselines: HashMap::new(),
            runs: Vec::new(),
            suite_time: Duration::ZERO,
            deadline: Instant::now(),
        })
    }

    /// Starts a judgement of `projects`, with a fresh time limit.
    pub fn focus(&mut self, projects: Vec<Project>, log: &Path) {
        self.projects = projects;
        log.clone_into(&mut self.stage.log);
        self.runs.clear();
        self.built = None;
        self.deadline = Instant::now() + self.brief.settings.certify.time_limit.0;
    }

    pub fn projects(&self) -> &[Project] {
        &self.projects
    }

    /// How long the whole suite takes.
    pub fn suite_time(&self) -> Duration {
        self.suite_time
    }

    /// Whether tests use dependencies that were installed for other manifests than `tree`'s.
    pub fn borrows_for(&self, tree: TreeId) -> Result<bool> {
        let is_lent = self.projects.iter().any(|project| self.supplies.cover(project));
        Ok(is_lent && self.dependencies_differ(self.base, tree)?)
    }

    /// The results of `selection` on `tree`, from an earlier run if one covers it.
    pub async fn results(
        &mut self,
        tree: TreeId,
        selection: Selection,
        limit: Duration,
    ) -> Step<Arc<Results>> {
        if let Some(known) = self.recall(tree, &selection) {
            return Ok(known);
        }
        let results = self.run(tree, &selection, limit).await?;
        Ok(self.remember(tree, selection, results))
    }

    /// Runs `selection` on `tree`, whether or not it has run before.
    pub async fn run(
        &mut self,
        tree: TreeId,
        selection: &Selection,
        limit: Duration,
    ) -> Step<Results> {
        let mut all = Results::default();
        for project in self.tested_projects() {
            let own = match selection {
                Selection::All => Selection::All,
                Selection::Only(tests) => {
                    Selection::of(tests.iter().filter(|test| test.project == project.dir))
                }
            };
            if own != Selection::of([]) {
                let run = self.run_tests(&project, tree, &own, Some(limit)).await?;
                all.absorb(&project.dir, self.measured(run, tree)?);
            }
        }
        Ok(all)
    }

    /// Runs a command other than the tests on `tree`, which is set up and built first.
    pub async fn check(
        &mut self,
        project: &Project,
        tree: TreeId,
        what: &str,
        script: &str,
    ) -> Step<Finished> {
        self.install_if_required().await?;
        self.follow_manifests(tree).await?;
        loop {
            let finished = match self.show(tree, None).await? {
                Some(failed_build) => failed_build,
                None => self.stage.run(what, &self.command(project, script, None)?, |_| {}).await?,
            };
            let run = Run { results: Results::default(), finished };
            if !(run.lacks_dependencies() && self.can_install()) {
                self.check_measured(&run.finished, what, tree)?;
                return Ok(run.finished);
            }
            self.install(self.base).await?;
            self.follow_manifests(tree).await?;
        }
    }

    fn tested_projects(&self) -> Vec<Project> {
        self.projects.iter().filter(|project| project.commands.test.is_some()).cloned().collect()
    }

    fn measured(&self, run: Run, tree: TreeId) -> Step<Results> {
        self.check_measured(&run.finished, "The test command", tree)?;
        if run.results.has_overflowed() {
            let next_step = "Split the suite with `projects` in .github/mini-ork.yml.";
            return Err(Ruling::unmeasured(
                "The suite reports more tests than can be held.",
                next_step,
            )
            .into());
        }
        Ok(run.results)
    }

    fn recall(&self, tree: TreeId, wanted: &Selection) -> Option<Arc<Results>> {
        let covers = |ran: &Selection| match (ran, wanted) {
            (Selection::Only(ran), Selection::Only(wanted)) => ran.is_superset(wanted),
            (ran, _) => *ran == Selection::All,
        };
        let known = self.runs.iter().find(|(ran_on, ran, _)| *ran_on == tree && covers(ran));
        known.map(|(_, _, results)| results.clone())
    }

    fn remember(&mut self, tree: TreeId, selection: Selection, results: Results) -> Arc<Results> {
        let results = Arc::new(results);
        self.runs.push((tree, selection, results.clone()));
        results
    }

    /// `script` for `project`'s directory, with its errors on standard output to keep their order.
    fn command(&self, project: &Project, script: &str, limit: Option<Duration>) -> Step<Command> {
        let remaining = self.deadline.checked_duration_since(Instant::now()).ok_or_else(|| {
            let next_step = "Raise `certify.time_limit` in .github/mini-ork.yml.";
            Ruling::unmeasured("The time limit for judging one change ran out.", next_step)
        })?;
        // A directory that a tree lacks is the tests' failure, and not the sandbox's.
        let dir = super::project::quote(&format!("./{}", project.dir));
        Ok(Command {
            env: search_paths(project, &self.stage.view, &self.brief),
            time_limit: Some(limit.map_or(remaining, |limit| limit.min(remaining))),
            ..Command::shell(&format!("exec 2>&1\ncd {dir} || exit\n{script}"))
        })
    }
}
