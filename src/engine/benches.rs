//! The places where a run's code executes.
//!
//! Agents, scripts on the change, scripts on the base and the judge share nothing that can be
//! written, so none can prepare the ground for another's result. Each bench is set up when it is
//! first needed, and all are removed when the walk ends.

use std::fs;
use std::ops::{Deref, DerefMut};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};

use anyhow::Result;
use tokio::sync::{MappedMutexGuard, MutexGuard, OnceCell};

use super::scope;
use super::session::Session;
use crate::proof::{Brief, Judge};
use crate::sandbox::{Access, Mount, Sandbox, View};
use crate::workspace::{CommitId, Worktree, remove_all};

/// Where trees are shown when there is no checkout whose path they could take.
const NEUTRAL_PATH: &str = "/workspace";
const SHOWN_UNDER: &str = "/run/mini-ork/node";
/// The one directory of a recipe that its agents see too.
const TOOLS: &str = "tools";

pub struct Benches<'a> {
    session: &'a Session<'a>,
    pub base: CommitId,
    judge: tokio::sync::Mutex<Option<Judge>>,
    idle: Mutex<Vec<Bench>>,
    made: AtomicUsize,
    house_rules: OnceCell<HouseRules>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Agent,
    /// For an agent whose work other agents must not come across.
    Hidden,
    Change,
    Base,
}

pub struct Bench {
    pub purpose: Purpose,
    pub worktree: Worktree,
    pub view: View,
    /// Where a node writes its outputs, outside the tree.
    pub desk: PathBuf,
    /// What its home directory held to begin with.
    furniture: Vec<PathBuf>,
}

/// What every agent is told about the repository.
pub struct HouseRules {
    pub scope: String,
    pub test_command: Option<String>,
}

/// A bench that is one node's until it is dropped.
pub struct Loan<'a> {
    benches: &'a Benches<'a>,
    bench: Option<Bench>,
    pub is_new: bool,
    /// The implementer whose edits are in no snapshot yet. They are kept if it is stopped.
    pub unsaved_work_of: Option<&'a str>,
}

impl<'a> Benches<'a> {
    pub fn new(session: &'a Session<'a>, base: CommitId) -> Result<Self> {
        // What an earlier sitting left may still be in use by a process that outlived it.
        if let Err(error) = remove_all(&session.dir.scratch()) {
            tracing::warn!("cannot remove {}: {error}", session.dir.scratch().display());
        }
        fs::create_dir_all(&session.scratch)?;
        let (judge, idle, made, house_rules) = Default::default();
        Ok(Self { session, base, judge, idle, made, house_rules })
    }

    /// There is one, so its users take turns.
    pub async fn judge(&self) -> Result<MappedMutexGuard<'_, Judge>> {
        let Session { engine, site, run, scratch, .. } = self.session;
        let mut slot = self.judge.lock().await;
        let judge = if let Some(judge) = slot.take() {
            judge
        } else {
            let scratch = scratch.join("judge");
            fs::create_dir_all(&scratch)?;
            Judge::new(Brief {
                sandbox: engine.sandbox.clone(),
                repo: site.repo.clone(),
                base: self.base,
                settings: site.settings.clone(),
                test_command: run.request.test_command.clone(),
                shown_at: self.shown_at(),
                checkout: site.checkout.clone(),
                env: engine.env.clone(),
                scratch,
                cache: site.cache.clone(),
                progress: self.session.on_activity(),
            })?
        };
        Ok(MutexGuard::map(slot, |slot| slot.insert(judge)))
    }

    pub async fn house_rules(&self) -> Result<&HouseRules> {
        let read = async || {
            let scope = scope::Rules::of(self.session, self.base)?.to_string();
            Ok(HouseRules { scope, test_command: self.judge().await?.test_command() })
        };
        self.house_rules.get_or_try_init(read).await
    }

    pub async fn borrow(&'a self, purpose: Purpose) -> Result<Loan<'a>> {
        let used = {
            let mut idle = self.idle.lock().unwrap_or_else(PoisonError::into_inner);
            idle.iter().rposition(|bench| bench.purpose == purpose).map(|at| idle.swap_remove(at))
        };
        let Some(bench) = used else { return self.borrow_new(purpose).await };
        if matches!(purpose, Purpose::Change | Purpose::Base) {
            for path in
                listing(&bench.view.home)?.iter().filter(|path| !bench.furniture.contains(path))
            {
                remove_all(path)?;
            }
        }
        Ok(Loan { benches: self, bench: Some(bench), is_new: false, unsaved_work_of: None })
    }

    /// One whose build caches, too, no other node has written to.
    pub async fn borrow_new(&'a self, purpose: Purpose) -> Result<Loan<'a>> {
        let bench = Some(Box::pin(self.build(purpose)).await?);
        Ok(Loan { benches: self, bench, is_new: true, unsaved_work_of: None })
    }

    async fn build(&self, purpose: Purpose) -> Result<Bench> {
        let Session { engine, site, recipe, dir, .. } = self.session;
        let scratch = self
            .session
            .scratch
            .join(format!("bench-{}", self.made.fetch_add(1, Ordering::Relaxed)));
        let mut worktree = Worktree::create(&site.repo, &scratch.join("tree"), self.base)?;
        let mut view =
            engine.sandbox.enclose(&worktree, &self.shown_at(), &scratch.join("home"))?;
        view.env.extend(site.settings.env.clone());
        if recipe.bundle.has_dir(TOOLS) {
            show(
                &engine.sandbox,
                &mut view,
                "MINI_ORK_TOOLS",
                Mount::new(dir.recipe().join(TOOLS), TOOLS, Access::ReadOnly),
            );
        }
        if recipe.policy.needs_dependencies {
            let mut judge = self.judge().await?;
            if recipe.runs_tests || judge.has_dependencies() {
                judge.furnish(&mut worktree, &mut view).await?;
            }
        }
        let desk = scratch.join("desk");
        fs::create_dir(&desk)?;
        Ok(Bench { purpose, worktree, furniture: listing(&view.home)?, view, desk })
    }

    fn shown_at(&self) -> PathBuf {
        self.session.site.checkout.as_deref().unwrap_or(Path::new(NEUTRAL_PATH)).to_owned()
    }

    fn salvage(&self, node: &str, worktree: &mut Worktree) -> Result<()> {
        let (before, tree) = (worktree.tree(), worktree.snapshot()?);
        if tree != before {
            self.session.write_patch(&format!("unfinished-{node}.patch"), self.base, tree)?;
        }
        Ok(())
    }
}

fn listing(dir: &Path) -> std::io::Result<Vec<PathBuf>> {
    fs::read_dir(dir)?.map(|entry| Ok(entry?.path())).collect()
}

/// Shows something of the run's, and says where in `variable`. The mount's target is only a name.
pub fn show(sandbox: &Sandbox, view: &mut View, variable: &str, mount: Mount) {
    let target = if sandbox.isolates() {
        Path::new(SHOWN_UNDER).join(&mount.target)
    } else {
        mount.source.clone()
    };
    view.env.insert(variable.to_owned(), target.to_string_lossy().into_owned());
    view.mounts.push(Mount { target, ..mount });
}

impl Drop for Benches<'_> {
    fn drop(&mut self) {
        *self.judge.get_mut() = None;
        let scratch = &self.session.scratch;
        if let Err(error) = tokio::task::block_in_place(|| remove_all(scratch)) {
            tracing::warn!("cannot remove {}: {error}", scratch.display());
        }
        // It fails only if another sitting has begun, whose it then is.
        fs::remove_dir(self.session.dir.scratch()).ok();
    }
}

impl Deref for Loan<'_> {
    type Target = Bench;

    fn deref(&self) -> &Bench {
        self.bench.as_ref().expect("it is there until the loan is dropped")
    }
}

impl DerefMut for Loan<'_> {
    fn deref_mut(&mut self) -> &mut Bench {
        self.bench.as_mut().expect("it is there until the loan is dropped")
    }
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        let Some(mut bench) = self.bench.take() else { return };
        if let Some(node) = self.unsaved_work_of
            && let Err(error) = self.benches.salvage(node, &mut bench.worktree)
        {
            tracing::warn!("cannot keep the unfinished edits of {node}: {error:#}");
        }
        self.benches.idle.lock().unwrap_or_else(PoisonError::into_inner).push(bench);
    }
}
