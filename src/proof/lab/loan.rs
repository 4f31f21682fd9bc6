//! Directories that a stage is shown but does not own.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::sandbox::{Access, Mount, Sandbox, View};
use crate::workspace::{Worktree, remove_all};

/// A directory of the host's, shown within the tree or the home.
#[derive(Debug, Clone)]
pub struct Loan {
    pub source: PathBuf,
    pub place: Place,
    pub access: Access,
}

#[derive(Debug, Clone)]
pub enum Place {
    Tree(PathBuf),
    Home(PathBuf),
}

impl Loan {
    pub fn grant(&self, sandbox: &Sandbox, worktree: &mut Worktree, view: &mut View) -> Result<()> {
        if let Place::Tree(path) = &self.place {
            worktree.keep(path);
        }
        let target = self.target(sandbox, view);
        if sandbox.isolates() {
            view.mounts.push(Mount::new(&self.source, target, self.access));
            return Ok(());
        }
        let link = || {
            target.parent().map(fs::create_dir_all).transpose()?;
            remove_all(&target)?;
            std::os::unix::fs::symlink(&self.source, &target)
        };
        link().with_context(|| format!("linking {}", target.display()))
    }

    pub fn withdraw(&self, sandbox: &Sandbox, worktree: &mut Worktree, view: &mut View) {
        if let Place::Tree(path) = &self.place {
            worktree.release(path);
        }
        let target = self.target(sandbox, view);
        view.mounts.retain(|mount| mount.target != target);
    }

    fn target(&self, sandbox: &Sandbox, view: &View) -> PathBuf {
        match &self.place {
            Place::Tree(path) => view.shown_at.join(path),
            Place::Home(path) => sandbox.home_in(view).join(path),
        }
    }
}
