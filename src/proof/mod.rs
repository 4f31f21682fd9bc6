//! Judging a change by running it. `docs/verdicts.md` has the rules.
//!
//! | Module | Job |
//! |---|---|
//! | `steps` | the rules: suite, integrity, witness, strength and honesty |
//! | `diff`, `layout`, `syntax` | what can be known of a change by reading it |
//! | `prose` | the links, citations and examples in documents |
//! | `lab`, `project`, `runners` | running a tree's tests and getting each one's result |

mod diff;
mod guard;
mod lab;
mod layout;
mod metamorphic;
mod project;
pub mod prose;
mod ruling;
mod runners;
mod steps;
mod syntax;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;

use self::lab::Lab;
pub use self::lab::services::start as start_services;
use self::metamorphic::Spec;
use self::project::Project;
use self::ruling::{Ruling, Step, Stop};
use crate::config::{Environment, RepoSettings};
use crate::sandbox::{Sandbox, View};
use crate::verdict::{Claim, Evidence, GateResult, Outcome};
use crate::workspace::{CommitId, Repo, TreeId, Worktree};

/// What a judge is given to work with.
pub struct Brief {
    pub sandbox: Sandbox,
    /// The run's own object store, to which the judge adds trees.
    pub repo: Repo,
    pub base: CommitId,
    /// From the base.
    pub settings: RepoSettings,
    /// The operator's shell command, which wins over the settings. Paths that it names are shown
    /// in the sandbox.
    pub test_command: Option<String>,
    /// Where every tree is shown.
    pub shown_at: PathBuf,
    /// The user's checkout, whose dependency folders are lent read-only.
    pub checkout: Option<PathBuf>,
    /// The host's, for finding toolchains and package caches.
    pub env: Environment,
    /// The judge's private directory, which the caller deletes afterwards.
    pub scratch: PathBuf,
    /// One repository's, across runs. Several may use it at once.
    pub cache: PathBuf,
    /// Takes short lines, such as `suite: 412 passed`.
    pub progress: Arc<dyn Fn(String) + Send + Sync>,
}

#[derive(Debug, Clone)]
pub struct Change {
    pub head: TreeId,
    pub claim: Claim,
    pub test_changes: TestChanges,
    /// The kickoff or issue. By naming a test, it accepts a change to that test.
    pub issue: Option<String>,
    /// New test files, laid over the head as evidence without being part of it.
    pub extra_tests: Vec<(String, Vec<u8>)>,
    /// Evidence for the claim `fix`. Other claims leave them out.
    pub blind_tests: Vec<BlindTest>,
    /// Each new test must be a witness, and not only one of them.
    pub has_scenarios: bool,
}

/// A file of tests that a model wrote from the kickoff alone. It is never part of the change.
#[derive(Debug, Clone)]
pub struct BlindTest {
    /// Where the test command would find it. The base must have no file there.
    pub path: String,
    pub content: Vec<u8>,
    pub kind: BlindKind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
pub enum BlindKind {
    #[strum(serialize = "the reproduction")]
    Reproduction,
    /// When it fails, the result tells neither its name nor its output.
    #[strum(serialize = "a hidden variation of the reproduction")]
    Variation,
}

/// Whether a writer has agreed to the change's rewriting and deleting of tests.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum TestChanges {
    #[default]
    Questioned,
    Accepted,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Guard {
    Typecheck,
    Lint,
}

/// Judges changes to one base.
///
/// Each method appends the commands that it runs to `log`. Trouble with the repository, a
/// toolchain or a limit is an unmeasured result; an error is a fault of ours.
pub struct Judge {
    brief: Arc<Brief>,
    base: TreeId,
    projects: Vec<Project>,
    /// Made on first use.
    lab: Option<Lab>,
}

impl Judge {
    pub fn new(brief: Brief) -> Result<Self> {
        let base = brief.repo.tree_of(brief.base)?;
        let projects =
            project::discover(&brief.repo, base, &brief.settings, brief.test_command.as_deref())?;
        Ok(Self { brief: Arc::new(brief), base, projects, lab: None })
    }

    /// Checks that set-up works and that the base's suite runs, red or green. If not, says why.
    pub async fn preflight(&mut self, log: &Path) -> Result<Option<GateResult>> {
        let check = async {
            let lab = self.lab(self.projects.clone(), log)?;
            steps::require_command(lab)?;
            let baseline = lab.baseline().await?;
            steps::require_runnable(&baseline)
        };
        check.await.err().map(|stop| Ok(stop.into_ruling()?.into_gate())).transpose()
    }

    /// The shell commands that run the tests from the repository's root, if any are known.
    pub fn test_command(&self) -> Option<String> {
        let commands =
            self.projects.iter().filter_map(|project| {
                let test = project.commands.test.as_ref()?;
                let build = project.commands.build.as_ref();
                Some(project.at_root(
                    &build.map_or_else(|| test.clone(), |build| format!("{build} && {test}")),
                ))
            });
        let commands = commands.reduce(|all, next| format!("{all}\n{next}"))?;
        Some(lab::services::start(&self.brief.settings.services) + &commands)
    }

    /// Whether the repository has dependencies that [`Self::furnish`] would provide.
    pub fn has_dependencies(&self) -> bool {
        self.projects.iter().any(|project| project.commands.setup.is_some())
    }

    /// Gives an agent's fresh worktree what it needs to run the tests, kept out of its snapshots.
    /// The agent gets copies and read-only loans, so nothing that it does can reach the judge.
    pub async fn furnish(&mut self, worktree: &mut Worktree, view: &mut View) -> Result<()> {
        let log = self.brief.scratch.join("furnish.log");
        let lab = self.lab(self.projects.clone(), &log)?;
        // The suite shows whether set-up is needed. If either fails, the gates will report it.
        if let Err(Stop::Fault(error)) = lab.baseline().await {
            return Err(error);
        }
        lab.furnish(worktree, view)
    }

    /// Runs the five steps on `change`.
    pub async fn tests(&mut self, change: &Change, log: &Path) -> Result<GateResult> {
        let mut evidence = Evidence { claim: change.claim, ..Evidence::default() };
        let brief = self.brief.clone();
        let judgement = async {
            let lab = self.lab(self.affected_by(change)?, log)?;
            Ok(steps::judge(&brief, lab, change, &mut evidence).await?)
        };
        let gate = gate(judgement.await)?;
        Ok(GateResult { evidence: Some(evidence), ..gate })
    }

    /// Checks the relations of the base's spec. Vacuous where there is none.
    pub async fn metamorphic(&mut self, change: &Change, log: &Path) -> Result<GateResult> {
        let trees = [self.base, change.head];
        let judgement = async {
            let spec = Spec::read(&self.brief.repo, self.base)?;
            spec.judge(self.lab(self.projects.clone(), log)?, trees).await
        };
        gate(judgement.await)
    }

    /// Runs the type check or the linter. A fault that the base has too is not the change's.
    pub async fn guard(&mut self, guard: Guard, change: &Change, log: &Path) -> Result<GateResult> {
        let trees = [self.base, change.head];
        let judgement = async {
            let projects = self.affected_by(change)?;
            if !projects.iter().any(|project| guard.command(project).is_some()) {
                return Ok(Ruling::new(
                    Outcome::NotApplicable,
                    format!("No {guard} command is set."),
                ));
            }
            let changes = self.brief.repo.changes(self.base, change.head)?;
            guard::run(self.lab(projects, log)?, guard, trees, &changes).await
        };
        gate(judgement.await)
    }

    fn affected_by(&self, change: &Change) -> Result<Vec<Project>> {
        let changes = self.brief.repo.changes(self.base, change.head)?;
        let paths: Vec<_> = changes.iter().map(|change| change.path.as_str()).collect();
        Ok(project::affected(&self.projects, &paths).into_iter().cloned().collect())
    }

    fn lab(&mut self, projects: Vec<Project>, log: &Path) -> Result<&mut Lab> {
        let lab = match self.lab.take() {
            Some(lab) => lab,
            None => Lab::new(&self.brief, &self.projects, log)?,
        };
        let lab = self.lab.insert(lab);
        lab.focus(projects, log);
        Ok(lab)
    }
}

/// Whether the file at `path` is a test, or belongs to the tests' data or harness.
pub fn is_test_side(path: &str) -> bool {
    layout::Role::of(path).is_test_side()
}

/// Whether the file at `path` is for people to read, and for no program.
pub fn is_prose(path: &str) -> bool {
    layout::Role::of(path) == layout::Role::Prose
}

fn gate(judgement: Step<Ruling>) -> Result<GateResult> {
    Ok(judgement.or_else(Stop::into_ruling)?.into_gate())
}
