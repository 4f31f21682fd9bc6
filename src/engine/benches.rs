//! The two places where a run's code executes: the agents' worktree and the judge's.
//!
//! They share nothing that can be written, so an agent cannot prepare the ground for its own
//! verdict. Each is set up when it is first needed, and removed when the run rests.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::session::Session;
use crate::proof::{Brief, Judge};
use crate::sandbox::View;
use crate::store::Entry;
use crate::workspace::{CommitId, Worktree, remove_all};

/// Where trees are shown when there is no checkout whose path they could take.
const NEUTRAL_PATH: &str = "/workspace";
/// Edits that no gate has judged, because their implementer was stopped.
const UNFINISHED_PATCH: &str = "unfinished.patch";

pub struct Benches<'a> {
    session: &'a Session<'a>,
    judge: Option<(CommitId, Judge)>,
    agents: Option<AgentBench>,
}

pub struct AgentBench {
    pub worktree: Worktree,
    pub view: View,
    /// An implementer is at work, and its edits are in no snapshot yet.
    pub has_unsaved_work: bool,
}

impl<'a> Benches<'a> {
    pub fn new(session: &'a Session<'a>) -> Result<Self> {
        remove_all(&session.dir.scratch())?;
        Ok(Self { session, judge: None, agents: None })
    }

    pub fn judge(&mut self, base: CommitId) -> Result<&mut Judge> {
        let Session { engine, site, run, dir, .. } = self.session;
        let judge = if let Some((_, judge)) = self.judge.take().filter(|(own, _)| *own == base) {
            judge
        } else {
            let scratch = dir.scratch().join("judge");
            remove_all(&scratch)?;
            std::fs::create_dir_all(&scratch)?;
            Judge::new(Brief {
                sandbox: engine.sandbox.clone(),
                repo: site.repo.clone(),
                base,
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
        Ok(&mut self.judge.insert((base, judge)).1)
    }

    pub async fn agents(&mut self) -> Result<&mut AgentBench> {
        let Session { engine, site, run, dir, .. } = self.session;
        let bench = if let Some(bench) = self.agents.take() {
            bench
        } else {
            let scratch = dir.scratch().join("agents");
            let mut worktree =
                Worktree::create(&site.repo, &scratch.join("tree"), run.request.base)?;
            let mut view =
                engine.sandbox.enclose(&worktree, &self.shown_at(), &scratch.join("home"))?;
            self.judge(run.request.base)?.furnish(&mut worktree, &mut view).await?;
            AgentBench { worktree, view, has_unsaved_work: false }
        };
        Ok(self.agents.insert(bench))
    }

    /// Keeps the edits of an implementer that did not get to finish.
    pub async fn salvage(&mut self) -> Result<()> {
        let Some(bench) = self.agents.as_mut().filter(|bench| bench.has_unsaved_work) else {
            return Ok(());
        };
        bench.has_unsaved_work = false;
        let before = bench.worktree.tree();
        match bench.worktree.snapshot() {
            Ok(tree) if tree != before => {
                let patch = self.session.write_patch(
                    UNFINISHED_PATCH,
                    self.session.run.request.base,
                    tree,
                )?;
                self.session.write(&[Entry::Artifact(&patch)]).await?;
            }
            Ok(_) => {}
            Err(error) => tracing::warn!("cannot keep the unfinished edits: {error:#}"),
        }
        Ok(())
    }

    fn shown_at(&self) -> PathBuf {
        self.session.site.checkout.as_deref().unwrap_or(Path::new(NEUTRAL_PATH)).to_owned()
    }
}

impl Drop for Benches<'_> {
    fn drop(&mut self) {
        self.judge = None;
        let scratch = self.session.dir.scratch();
        if let Err(error) = tokio::task::block_in_place(|| remove_all(&scratch)) {
            tracing::warn!("cannot remove {}: {error}", scratch.display());
        }
    }
}
