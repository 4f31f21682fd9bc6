//! A directory that shows one tree at a time.
//!
//! Files are a tree's bytes exactly, with no line-ending conversion, so what is tested is what is
//! committed. Only submodules and LFS pointers give way to what they name.
//!
//! No sandboxed process may be at work in the directory during these calls.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use git2::{Index, Repository, RepositoryInitOptions};

use super::attached::{Attached, LfsPointer};
use super::files::remove_all;
use super::ignored::unignored_files;
use super::inventory::{Inventory, Stamp, Survey, Tracked};
use super::repo::Depth;
use super::trees::{self, EXECUTABLE, Entry, FILE, LINK, Listing, SUBMODULE};
use super::writer::Writer;
use super::{CommitId, Repo, TreeId};
use crate::text::digest;

/// GitHub takes no larger file.
const MAX_FILE_BYTES: u64 = 100 << 20;

pub struct Worktree {
    repo: Repo,
    dir: PathBuf,
    base: CommitId,
    tree: TreeId,
    tracked: Inventory,
    /// The modification times of files that have since been removed or replaced.
    former_dates: HashMap<PathBuf, SystemTime>,
    /// Untracked paths that are neither removed nor committed.
    kept: HashSet<PathBuf>,
    attached: Attached,
    /// Where `tracked` has the files of a submodule, which no snapshot takes.
    submodules: Vec<PathBuf>,
}

impl Worktree {
    /// Replaces whatever is at `dir` with the files of `base`.
    pub fn create(repo: &Repo, dir: &Path, base: CommitId) -> Result<Self> {
        remove_all(dir)
            .and_then(|()| fs::create_dir_all(dir))
            .with_context(|| format!("creating {}", dir.display()))?;
        let tree = repo.tree_of(base)?;
        let mut worktree = Self {
            repo: repo.clone(),
            dir: dir.to_owned(),
            base,
            tree,
            tracked: Inventory::default(),
            former_dates: HashMap::new(),
            kept: HashSet::from([PathBuf::from(".git")]),
            attached: repo.attached(),
            submodules: Vec::new(),
        };
        repo.with(|git| worktree.show(git, None, tree))?;
        Ok(worktree)
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// The tree that was last switched to or snapshotted.
    pub fn tree(&self) -> TreeId {
        self.tree
    }

    /// Makes the directory hold exactly `tree` and the kept paths, undoing what commands wrote.
    pub fn switch(&mut self, tree: TreeId) -> Result<()> {
        self.repo.clone().with(|git| self.show(git, Some(self.tree), tree))
    }

    fn show(&mut self, git: &Repository, shown: Option<TreeId>, tree: TreeId) -> Result<()> {
        let Survey { mut altered, missing, strays } = self.survey()?;
        for path in &altered {
            self.remember_date(path, self.dir.join(path).symlink_metadata()?.modified().ok());
        }
        // Most switches only clean up after a run, before the same tree runs again.
        let edits =
            if shown == Some(tree) { Vec::new() } else { trees::edits_between(git, shown, tree)? };
        let added = edits.iter().filter_map(|(path, entry)| Some((path.clone(), (*entry)?)));
        let (mut stale, missing) =
            (added.collect::<Listing>(), HashSet::<PathBuf>::from_iter(missing));
        let submodules = self.attached.expand(&mut stale)?;
        // A cache goes by the date of what a link leads to, which could be any file.
        if stale.iter().any(|(path, new)| new.mode == LINK && self.tracked.get(path).is_some()) {
            let all = self.tracked.all_files(Path::new("")).into_iter().map(|(path, _)| path);
            altered = all.filter(|path| !missing.contains(path)).collect();
        }

        // The books are brought up to date in one go, so that a later switch mends any failure.
        let unwanted: Vec<_> = edits.iter().flat_map(|(path, _)| self.forget(path)).collect();
        for path in altered.into_iter().chain(missing.iter().cloned()) {
            let Some(&Tracked { entry, stamp }) = self.tracked.get(&path) else { continue };
            self.remember_date(&path, stamp.and_then(|stamp| stamp.modified));
            stale.push((path, entry));
        }
        for (path, entry) in &stale {
            self.tracked.insert(path, Tracked { entry: *entry, stamp: None });
            self.kept.remove(path);
        }
        self.submodules.extend(submodules);
        self.tree = tree;

        for path in strays.iter().chain(unwanted.iter().filter(|path| !missing.contains(*path))) {
            remove_all(&self.dir.join(path))
                .with_context(|| format!("removing {}", path.display()))?;
        }
        for path in &unwanted {
            self.remove_abandoned_parents(path)?;
        }
        let Self { dir, attached, former_dates, .. } = &*self;
        let written =
            Writer { dir, objects: git.odb()?, attached, former_dates }.write_all(stale)?;
        for (path, tracked) in written {
            self.tracked.insert(&path, tracked);
        }
        Ok(())
    }

    /// Stores the directory's files as a tree, leaving out what is kept or ignored.
    pub fn snapshot(&mut self) -> Result<TreeId> {
        self.repo.clone().with(|git| {
            let Survey { mut altered, missing, strays } = self.survey()?;
            altered
                .retain(|path| self.tracked.get(path).is_some_and(|it| it.entry.mode != SUBMODULE));
            altered.extend(unignored_files(&self.dir, strays)?);
            let is_ours =
                |path: &PathBuf| !self.submodules.iter().any(|place| path.starts_with(place));
            let mut found: Vec<_> =
                missing.into_iter().filter(is_ours).map(|path| (path, None)).collect();
            for path in altered.into_iter().filter(is_ours) {
                let stored = self.store(git, &path);
                let stored = stored.with_context(|| format!("storing {}", path.display()))?;
                found.push((path, Some(stored)));
            }
            let edits = found.iter().map(|(path, now)| (path.clone(), now.map(|it| it.entry)));
            self.tree = trees::rewrite(git, self.tree, &edits.collect::<Vec<_>>())?;
            for (path, now) in found {
                self.forget(&path);
                if let Some(now) = now {
                    self.tracked.insert(&path, now);
                }
            }
            Ok(self.tree)
        })
    }

    /// How the directory differs from [`Self::tree`].
    pub fn survey(&self) -> Result<Survey> {
        self.tracked.survey(&self.dir, &self.kept)
    }

    /// Keeps one untracked path, such as a build cache or a mount point.
    pub fn keep(&mut self, path: impl Into<PathBuf>) {
        self.kept.insert(path.into());
    }

    /// Stops keeping `path`, so that the next switch removes it.
    pub fn release(&mut self, path: &Path) {
        self.kept.remove(path);
    }

    /// Creates a `.git` at the base commit for the sandbox's use. The host never reads it again.
    ///
    /// Returns the object directory that it borrows from, which must be shown at `seen_at`, if given.
    pub fn create_private_git_dir(&self, seen_at: Option<&Path>) -> Result<PathBuf> {
        let (objects, depth) = self.repo.shown_objects(self.base)?;
        self.repo.with(|git| {
            let git_dir = self.dir.join(".git");
            remove_all(&git_dir)?;
            let mut options = RepositoryInitOptions::new();
            options.external_template(false).object_format(git.object_format());
            Repository::init_opts(&self.dir, &options)?;
            super::repo::write_alternates(&git_dir, seen_at.unwrap_or(&objects))?;
            fs::write(git_dir.join("HEAD"), format!("{}\n", self.base))?;
            if depth == Depth::Shallow {
                fs::write(git_dir.join("shallow"), format!("{}\n", self.base))?;
            }
            let mut index = Index::open_ext(&git_dir.join("index"), git.object_format())?;
            index.read_tree(&git.find_commit(self.base.0)?.tree()?)?;
            Ok(index.write()?)
        })?;
        Ok(objects)
    }

    /// Stops tracking what is at or below `path`, and returns the files that were there.
    fn forget(&mut self, path: &Path) -> Vec<PathBuf> {
        self.submodules.retain(|place| !place.starts_with(path));
        let taken = self.tracked.take(path).into_iter();
        taken
            .inspect(|(path, it)| self.remember_date(path, it.stamp.and_then(|it| it.modified)))
            .map(|(path, _)| path)
            .collect()
    }

    fn remember_date(&mut self, path: &Path, date: Option<SystemTime>) {
        // A test can set any date.
        let Some(date) = date.map(|it| it.min(SystemTime::now() + Duration::from_hours(1))) else {
            return;
        };
        let known = self.former_dates.entry(path.to_owned()).or_insert(date);
        *known = date.max(*known);
    }

    fn store(&self, git: &Repository, path: &Path) -> Result<Tracked> {
        let on_disk = self.dir.join(path);
        let metadata = on_disk.symlink_metadata()?;
        ensure!(
            metadata.len() <= MAX_FILE_BYTES,
            "it is larger than the limit of {} MiB",
            MAX_FILE_BYTES >> 20
        );
        let (content, mode) = if metadata.is_symlink() {
            (fs::read_link(&on_disk)?.into_os_string().into_vec(), LINK)
        } else {
            (fs::read(&on_disk)?, if metadata.mode() & 0o100 == 0 { FILE } else { EXECUTABLE })
        };
        // An LFS file that was only touched is still its pointer.
        let is_pointer = |old: &&Entry| {
            let blob = git.find_blob(old.id).ok();
            blob.and_then(|blob| LfsPointer::parse(blob.content()))
                .is_some_and(|it| it.oid == digest(&content))
        };
        let id = self
            .tracked
            .get(path)
            .map(|old| &old.entry)
            .filter(is_pointer)
            .map_or_else(|| git.blob(&content), |old| Ok(old.id))?;
        Ok(Tracked { entry: Entry { id, mode }, stamp: Some(Stamp::from(&metadata)) })
    }

    /// A directory that is empty, or holds only a cache, is not nothing: Python imports it as a package.
    fn remove_abandoned_parents(&self, path: &Path) -> Result<()> {
        let mut dir = PathBuf::new();
        for name in path.parent().into_iter().flatten() {
            dir.push(name);
            let on_disk = self.dir.join(&dir);
            if !on_disk.symlink_metadata().is_ok_and(|it| it.is_dir()) || self.kept.contains(&dir) {
                break;
            }
            if !self.tracked.has_dir(&dir) {
                return remove_all(&on_disk).with_context(|| format!("removing {}", dir.display()));
            }
        }
        Ok(())
    }
}
