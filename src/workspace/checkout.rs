//! A user's own checkout. Its files, index and HEAD are only ever read.

use std::path::{Path, PathBuf};

use anyhow::Result;
use git2::{ErrorCode, Repository, StatusOptions};

use super::{CommitId, Repo};
use crate::fault::bad_input;

#[derive(Clone)]
pub struct Checkout {
    repo: Repo,
    root: PathBuf,
}

impl Checkout {
    /// The checkout that `dir` is in.
    pub fn discover(dir: &Path) -> Result<Self> {
        let place = dir.display();
        let git = Repository::discover(dir).map_err(|error| match error.code() {
            ErrorCode::NotFound => {
                bad_input!("{place} is not in a git repository; name one with --repo")
            }
            _ => bad_input!("cannot open the git repository at {place}: {}", error.message()),
        })?;
        let root = git.workdir().ok_or_else(|| {
            bad_input!("{place} is a bare repository; name a checkout of it with --repo")
        })?;
        Ok(Self { root: root.components().collect(), repo: Repo::new(git) })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn repo(&self) -> &Repo {
        &self.repo
    }

    pub fn resolve(&self, revision: &str) -> Result<CommitId> {
        self.repo.with(|git| {
            let commit = git.revparse_single(revision).and_then(|object| object.peel_to_commit());
            commit.map(|commit| CommitId(commit.id())).map_err(|error| {
                let root = self.root.display();
                bad_input!("`{revision}` names no commit in {root}: {}", error.message())
            })
        })
    }

    /// Whether git's index has `file`, which is an absolute path.
    pub fn tracks(&self, file: &Path) -> Result<bool> {
        let Ok(relative) = file.strip_prefix(&self.root) else { return Ok(false) };
        self.repo.with(|git| Ok(git.index()?.get_path(relative, 0).is_some()))
    }

    /// Whether a tracked file differs from HEAD.
    pub fn has_uncommitted_changes(&self) -> Result<bool> {
        let mut options = StatusOptions::new();
        options.include_untracked(false).update_index(false);
        self.repo.with(|git| Ok(!git.statuses(Some(&mut options))?.is_empty()))
    }
}
