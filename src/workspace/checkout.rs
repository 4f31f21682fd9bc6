//! A user's own checkout. Its files, index and HEAD are only ever read.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use git2::{
    ErrorCode, IndexAddOption, IndexEntry, IndexEntryExtendedFlag, Repository, StatusOptions,
};

use super::repo::{copy_missing, found};
use super::{CommitId, Repo, TreeId};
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
                if revision == "HEAD" && git.head().is_err() {
                    return bad_input!("{root} has no commit yet; commit its files first");
                }
                bad_input!("`{revision}` names no commit in {root}: {}", error.message())
            })
        })
    }

    /// The tip of the branch that changes are merged into: `named`, or the default branch.
    /// Where a remote has it too, the one that HEAD has more in common with.
    pub fn base_branch_tip(&self, named: Option<&str>, head: CommitId) -> Result<CommitId> {
        let default = self.repo.with(|git| {
            let origin_head = found(git.find_reference("refs/remotes/origin/HEAD"))?;
            let target = origin_head.as_ref().and_then(|head| head.symbolic_target_bytes());
            let name = target.and_then(|target| target.strip_prefix(b"refs/remotes/origin/"));
            let configured = found(git.config()?.get_string("init.defaultBranch"))?;
            Ok([name.map(|name| String::from_utf8_lossy(name).into_owned()), configured])
        })?;
        let [origin_default, configured] = default.each_ref().map(Option::as_deref);
        let usual = [
            origin_default,
            Some("main"),
            Some("master"),
            configured,
            Some("trunk"),
            Some("develop"),
        ];
        let candidates: Vec<_> =
            named.map_or(usual.into_iter().flatten().collect(), |name| vec![name]);
        for name in &candidates {
            let mut nearest: Option<(CommitId, CommitId)> = None;
            for place in ["remotes/upstream", "remotes/origin", "heads"] {
                let Ok(tip) = self.resolve(&format!("refs/{place}/{name}")) else { continue };
                let Some(fork) = self.repo.merge_base(tip, head)? else { continue };
                // Commits on the local branch that no remote has yet are the change, not its base.
                let is_unpushed = place == "heads" && tip == head;
                nearest = match nearest {
                    Some((_, other)) if is_unpushed || self.repo.contains(other, fork)? => nearest,
                    _ => Some((tip, fork)),
                };
            }
            if let Some((tip, _)) = nearest {
                return Ok(tip);
            }
        }
        Err(bad_input!(
            "none of the branches {} shares history with the change; name the base with --base",
            candidates.join(", ")
        ))
    }

    /// Stores the working tree in `store` as `git add -A` would, but without touching the index.
    pub fn working_tree(&self, store: &Repo) -> Result<TreeId> {
        // A handle of its own, whose new objects stay in memory and whose index is never saved.
        let git = Repository::open(&self.root)?;
        let odb = git.odb()?;
        odb.add_new_mempack_backend(i32::MAX)?;
        let mut index = git.index()?;
        let entries = index.iter().filter(|entry| {
            IndexEntryExtendedFlag::from_bits_truncate(entry.flags_extended).is_skip_worktree()
        });
        let outside_sparse_checkout: Vec<_> = entries.collect();
        // Only a repository nested in this one is offered as a directory, and it cannot be added.
        let mut skip =
            |path: &Path, _: &[u8]| i32::from(path.as_os_str().as_encoded_bytes().ends_with(b"/"));
        index.add_all(["*"], IndexAddOption::DEFAULT, Some(&mut skip))?;
        for entry in &outside_sparse_checkout {
            index.add(entry)?;
        }
        let tree = index
            .write_tree()
            .map_err(|error| bad_input!("cannot read the working tree: {}", error.message()))?;
        store.with(|store| copy_missing(&git, &store.odb()?, tree))?;
        Ok(TreeId(tree))
    }

    /// The absolute paths of the files, links and submodules in git's index.
    pub fn tracked(&self) -> Result<Vec<PathBuf>> {
        let absolute = |entry: IndexEntry| self.root.join(OsStr::from_bytes(&entry.path));
        self.repo.with(|git| Ok(git.index()?.iter().map(absolute).collect()))
    }

    /// `origin`, or else the only remote.
    pub fn push_remote(&self) -> Result<Option<String>> {
        self.repo.with(|git| {
            let remotes = git.remotes()?;
            let names: Vec<_> = remotes.iter_bytes().map(String::from_utf8_lossy).collect();
            let chosen = names.iter().find(|name| *name == "origin" || names.len() == 1);
            Ok(chosen.map(ToString::to_string))
        })
    }

    /// Whether a tracked file differs from HEAD.
    pub fn has_uncommitted_changes(&self) -> Result<bool> {
        let mut options = StatusOptions::new();
        options.include_untracked(false).update_index(false);
        self.repo.with(|git| Ok(!git.statuses(Some(&mut options))?.is_empty()))
    }
}
