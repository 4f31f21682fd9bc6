//! A directory that shows one tree at a time.
//!
//! Files are a tree's bytes exactly, with no line-ending conversion, so what is tested is what is
//! committed. Only submodules and LFS pointers give way to what they name.
//!
//! No sandboxed process may be at work in the directory during these calls.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use git2::{Index, IndexEntry, IndexTime, Repository, RepositoryInitOptions};

use super::attached::{Attached, LfsPointer};
use super::files::{make_real_dirs, remove_all};
use super::repo::Depth;
use super::scan::{self, EXECUTABLE, Entry, FILE, LINK, Listing, SUBMODULE, Stamp};
use super::{CommitId, Repo, TreeId};
use crate::text::digest;

/// GitHub takes no larger file.
const MAX_FILE_BYTES: u64 = 100 << 20;

pub struct Worktree {
    repo: Repo,
    dir: PathBuf,
    base: CommitId,
    tree: TreeId,
    tracked: Arc<Listing>,
    /// What each file was last known to hold, and how it looked then.
    stamps: HashMap<PathBuf, (Entry, Stamp)>,
    /// The latest modification time that each path has had.
    dates: HashMap<PathBuf, SystemTime>,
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
            tracked: Arc::default(),
            stamps: HashMap::new(),
            dates: HashMap::new(),
            kept: HashSet::from([PathBuf::from(".git")]),
            attached: repo.attached(),
            submodules: Vec::new(),
        };
        worktree.switch(tree)?;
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
        self.repo.clone().with(|git| {
            let survey = scan::survey(&self.dir, &self.tracked, &self.kept)?;
            let previous = self.tracked.clone();
            // Most switches only clean up after a run, before the same tree runs again.
            let is_same = tree == self.tree && !previous.is_empty();
            let wanted = if is_same { previous.clone() } else { self.list(git, tree)?.into() };
            let unwanted: Vec<_> =
                previous.keys().filter(|path| !is_same && !wanted.contains_key(*path)).collect();
            let still_there =
                unwanted.iter().copied().filter(|path| survey.present.contains_key(*path));
            for path in survey.strays.iter().chain(still_there) {
                remove_all(&self.dir.join(path))
                    .with_context(|| format!("removing {}", path.display()))?;
            }
            let is_intact = |path: &Path, entry: &Entry| {
                survey
                    .present
                    .get(path)
                    .is_some_and(|now| self.stamps.get(path) == Some(&(*entry, *now)))
            };
            let mut stale: Vec<_> =
                wanted.iter().filter(|(path, entry)| !is_intact(path, entry)).collect();
            stale.sort_unstable_by_key(|(path, _)| path.as_os_str());
            for (path, entry) in stale {
                self.write(git, path, *entry)
                    .with_context(|| format!("writing {}", path.display()))?;
            }
            (self.tracked, self.tree) = (wanted, tree);
            for path in unwanted {
                self.remove_empty_parents(path);
            }
            Ok(())
        })
    }

    /// Stores the directory's files as a tree, leaving out what is kept or ignored.
    pub fn snapshot(&mut self) -> Result<TreeId> {
        self.repo.clone().with(|git| {
            let survey = scan::survey(&self.dir, &self.tracked, &self.kept)?;
            let mut index = Index::new_ext(git.object_format())?;
            index.read_tree(&git.find_tree(self.tree.0)?)?;
            let mut touched = Vec::new();
            let is_ours =
                |path: &Path| !self.submodules.iter().any(|place| path.starts_with(place));
            for (path, entry) in self.tracked.iter().filter(|(path, _)| is_ours(path)) {
                match survey.present.get(path) {
                    None => index.remove(path, 0)?,
                    Some(now)
                        if entry.mode == SUBMODULE
                            || self.stamps.get(path) == Some(&(*entry, *now)) => {}
                    Some(_) => touched.push(path.clone()),
                }
            }
            touched.extend(scan::unignored_files(&self.dir, survey.strays)?);
            touched.retain(|path| is_ours(path));
            let mut stamps = Vec::new();
            for path in touched {
                let (entry, metadata) = self
                    .store(git, &path)
                    .with_context(|| format!("storing {}", path.display()))?;
                index.add(&index_entry(&path, entry))?;
                self.dates.insert(path.clone(), metadata.modified()?);
                stamps.push((path, (entry, Stamp::from(&metadata))));
            }
            self.tree = TreeId(index.write_tree_to(git)?);
            self.tracked = self.list(git, self.tree)?.into();
            self.stamps.extend(stamps);
            Ok(self.tree)
        })
    }

    /// The outermost paths that are neither tracked nor kept.
    pub fn untracked(&self) -> Result<Vec<PathBuf>> {
        Ok(scan::survey(&self.dir, &self.tracked, &self.kept)?.strays)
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

    fn list(&mut self, git: &Repository, tree: TreeId) -> Result<Listing> {
        let mut listing = scan::list_tree(git, tree)?;
        self.submodules = self.attached.expand(&mut listing)?;
        Ok(listing)
    }

    fn write(&mut self, git: &Repository, path: &Path, entry: Entry) -> Result<()> {
        let on_disk = self.dir.join(path);
        make_real_dirs(&self.dir, path.parent().unwrap_or(Path::new("")))?;
        remove_all(&on_disk)?;
        self.kept.remove(path);
        match entry.mode {
            SUBMODULE => fs::create_dir(&on_disk)?,
            LINK => symlink(OsStr::from_bytes(&self.attached.content(git, entry.id)?), &on_disk)?,
            mode => {
                let mut file = File::options()
                    .write(true)
                    .create_new(true)
                    .mode(mode & 0o777)
                    .open(&on_disk)?;
                file.write_all(&self.attached.content(git, entry.id)?)?;
                let has_fine_dates = file.metadata()?.mtime_nsec() != 0;
                file.set_modified(self.next_date(path, has_fine_dates))?;
            }
        }
        self.stamps.insert(path.to_owned(), (entry, Stamp::from(&on_disk.symlink_metadata()?)));
        Ok(())
    }

    /// Build caches trust modification times, some only to the second. A rewritten file that
    /// seemed no newer would have them run the other tree's code.
    fn next_date(&mut self, path: &Path, has_fine_dates: bool) -> SystemTime {
        // Cargo reads a date exactly, and rebuilds on every run for as long as one lies ahead.
        let is_read_exactly = has_fine_dates && path.extension().is_some_and(|kind| kind == "rs");
        let step = Duration::from_millis(if is_read_exactly { 1 } else { 1000 });
        let now = SystemTime::now();
        let date = self.dates.get(path).map_or(now, |previous| now.max(*previous + step));
        self.dates.insert(path.to_owned(), date);
        date
    }

    fn store(&self, git: &Repository, path: &Path) -> Result<(Entry, fs::Metadata)> {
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
            .filter(is_pointer)
            .map_or_else(|| git.blob(&content), |old| Ok(old.id))?;
        Ok((Entry { id, mode }, metadata))
    }

    /// An empty directory is not nothing: Python imports it as a package.
    fn remove_empty_parents(&self, path: &Path) {
        let parents: Vec<_> =
            path.ancestors().skip(1).filter(|dir| !dir.as_os_str().is_empty()).collect();
        let is_real = |dir: &&Path| {
            self.dir.join(dir).symlink_metadata().is_ok_and(|metadata| metadata.is_dir())
        };
        let real = parents.iter().rev().take_while(|dir| is_real(dir)).count();
        for dir in &parents[parents.len() - real..] {
            if self.tracked.contains_key(*dir) || fs::remove_dir(self.dir.join(dir)).is_err() {
                break;
            }
        }
    }
}

pub(super) fn index_entry(path: &Path, Entry { id, mode }: Entry) -> IndexEntry {
    let never = IndexTime::new(0, 0);
    IndexEntry {
        ctime: never,
        mtime: never,
        dev: 0,
        ino: 0,
        mode,
        uid: 0,
        gid: 0,
        file_size: 0,
        id,
        flags: 0,
        flags_extended: 0,
        path: path.as_os_str().as_bytes().to_vec(),
    }
}
