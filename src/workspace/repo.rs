//! An object store: a mirror, a user's repository, or a run's own, which borrows from one of those.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result};
use git2::{ErrorCode, ObjectType, Odb, Oid, Repository, RepositoryInitOptions, Signature, Time};

use super::trees::{self, EXECUTABLE, Entry, FILE, SUBMODULE};
use super::{CommitId, TreeId};

const ALTERNATES: &str = "objects/info/alternates";

/// Cheap to clone.
#[derive(Clone)]
pub struct Repo {
    git: Arc<Mutex<Repository>>,
    dir: PathBuf,
    /// The lender's object directory, or this repository's own.
    history: PathBuf,
    /// If set, a sandbox is not shown the history, but this repository with copies of base commits.
    bases: Option<PathBuf>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Depth {
    Whole,
    Shallow,
}

/// Who made a commit, and when. The same author, tree, parents and message give the same id.
#[derive(Debug, Clone)]
pub struct Author {
    pub name: String,
    pub email: String,
    pub time: jiff::Timestamp,
}

impl Author {
    pub fn mini_ork(time: jiff::Timestamp) -> Self {
        Self { name: "mini-ork".to_owned(), email: "mini-ork@noreply.invalid".to_owned(), time }
    }
}

impl Repo {
    /// Opens the bare mirror at `dir`, creating it on first use.
    pub fn mirror(dir: &Path) -> Result<Self> {
        let _only_creator = super::files::lock_beside(dir)?;
        let git = Repository::open_bare(dir).or_else(|_| init(dir, &bare()));
        Ok(Self::new(git.with_context(|| format!("creating the mirror {}", dir.display()))?))
    }

    /// Opens or creates a repository at `dir` that reads this one's objects and keeps new ones
    /// to itself, so that one run never sees another's work.
    pub fn lend(&self, dir: &Path) -> Result<Self> {
        let format = self.with(|git| Ok(git.object_format()))?;
        let create = || -> Result<Repository> {
            let _only_creator = super::lock(&dir.join("mini-ork.lock"))?;
            // The alternates are written last, so a repository that has the right ones is whole.
            if fs::read(dir.join(ALTERNATES)).ok() != Some(alternates(&self.history)) {
                let git = init(dir, bare().object_format(format))?;
                // A checkpoint names a tree, which must therefore be on disk first.
                git.config()?.set_bool("core.fsyncObjectFiles", true)?;
                write_alternates(dir, &self.history)?;
            }
            Ok(Repository::open_bare(dir)?)
        };
        let git = create().with_context(|| format!("creating {}", dir.display()))?;
        Ok(Self { history: self.history.clone(), ..Self::new(git) })
    }

    /// Opens a repository that [`Self::lend`] made earlier, to copy from it.
    pub fn open(dir: &Path) -> Result<Self> {
        Repository::open_bare(dir)
            .map(Self::new)
            .with_context(|| format!("opening {}", dir.display()))
    }

    pub(super) fn new(git: Repository) -> Self {
        let dir = git.commondir().to_owned();
        Self { history: dir.join("objects"), bases: None, dir, git: Arc::new(Mutex::new(git)) }
    }

    /// libgit2 blocks, so the runtime is told to move its other tasks elsewhere meanwhile.
    pub(super) fn with<T>(&self, work: impl FnOnce(&Repository) -> Result<T>) -> Result<T> {
        tokio::task::block_in_place(|| {
            work(&self.git.lock().unwrap_or_else(PoisonError::into_inner))
        })
    }

    /// Keeps the history from sandboxes. A user's own repository also holds their stashes and
    /// private branches, so only each base commit and its files are copied to `dir` and shown.
    #[must_use]
    pub fn showing_only_bases(self, dir: PathBuf) -> Self {
        Self { bases: Some(dir), ..self }
    }

    /// The object directory that a sandbox at `base` may read, and whether `base` has its parents there.
    pub(super) fn shown_objects(&self, base: CommitId) -> Result<(PathBuf, Depth)> {
        let Some(dir) = &self.bases else { return Ok((self.history.clone(), Depth::Whole)) };
        self.with(|git| {
            let _only_writer = super::files::lock_beside(dir)?;
            let shown = Repository::open_bare(dir)
                .or_else(|_| init(dir, bare().object_format(git.object_format())))?;
            let (from, to) = (git.odb()?, shown.odb()?);
            copy_missing(git, &to, git.find_commit(base.0)?.tree_id())?;
            to.write(ObjectType::Commit, from.read(base.0)?.data())?;
            Ok((dir.join("objects"), Depth::Shallow))
        })
    }

    pub(super) fn history(&self) -> &Path {
        &self.history
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    pub fn tree_of(&self, commit: CommitId) -> Result<TreeId> {
        self.with(|git| Ok(TreeId(git.find_commit(commit.0)?.tree_id())))
    }

    /// The content of a file, or `None` if `tree` has no file at `path`.
    pub fn read(&self, tree: TreeId, path: &str) -> Result<Option<Vec<u8>>> {
        self.with(|git| {
            let blob =
                trees::leaf_at(git, tree, Path::new(path))?.filter(|it| it.mode != SUBMODULE);
            blob.map(|blob| Ok(git.find_blob(blob.id)?.content().to_vec())).transpose()
        })
    }

    pub fn read_text(&self, tree: TreeId, path: &str) -> Result<Option<String>> {
        Ok(self.read(tree, path)?.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()))
    }

    /// What is below `dir` in `tree`, by its path within that, with its size if it is a regular file.
    pub fn files_in(&self, tree: TreeId, dir: &str) -> Result<Vec<(String, Option<u64>)>> {
        self.with(|git| {
            let entry = found(git.find_tree(tree.0)?.get_path(Path::new(dir)))?;
            let Some(dir) = entry.filter(|entry| entry.kind() == Some(ObjectType::Tree)) else {
                return Ok(Vec::new());
            };
            let (listing, objects) = (trees::list(git, TreeId(dir.id()))?, git.odb()?);
            let sized = |(path, entry): (PathBuf, Entry)| {
                let header =
                    matches!(entry.mode, FILE | EXECUTABLE).then(|| objects.read_header(entry.id));
                Ok((
                    path.to_string_lossy().into_owned(),
                    header.transpose()?.map(|(bytes, _)| bytes as u64),
                ))
            };
            listing.into_iter().map(sized).collect()
        })
    }

    pub fn has_tree(&self, tree: TreeId) -> Result<bool> {
        self.with(|git| Ok(git.odb()?.exists(tree.0)))
    }

    /// Every file in `tree`, sorted.
    pub fn paths(&self, tree: TreeId) -> Result<Vec<String>> {
        let entries = self.with(|git| trees::list(git, tree))?;
        let mut paths: Vec<_> =
            entries.iter().map(|(path, _)| path.to_string_lossy().into_owned()).collect();
        paths.sort_unstable();
        Ok(paths)
    }

    pub fn commit(
        &self,
        tree: TreeId,
        parents: &[CommitId],
        author: &Author,
        message: &str,
    ) -> Result<CommitId> {
        self.with(|git| {
            let who = Signature::new(
                &author.name,
                &author.email,
                &Time::new(author.time.as_second(), 0),
            )?;
            let parents =
                parents.iter().map(|id| git.find_commit(id.0)).collect::<Result<Vec<_>, _>>()?;
            let parents: Vec<_> = parents.iter().collect();
            Ok(CommitId(git.commit(
                None,
                &who,
                &who,
                message,
                &git.find_tree(tree.0)?,
                &parents,
            )?))
        })
    }

    /// Whether `commit` is `ancestor` or descends from it.
    pub fn contains(&self, commit: CommitId, ancestor: CommitId) -> Result<bool> {
        self.with(|git| Ok(commit == ancestor || git.graph_descendant_of(commit.0, ancestor.0)?))
    }

    pub fn merge_base(&self, one: CommitId, other: CommitId) -> Result<Option<CommitId>> {
        self.with(|git| Ok(found(git.merge_base(one.0, other.0))?.map(CommitId)))
    }

    /// The tree that merging two commits gives, or `None` if they conflict.
    pub fn merged_tree(&self, ours: CommitId, theirs: CommitId) -> Result<Option<TreeId>> {
        self.with(|git| {
            let mut index =
                git.merge_commits(&git.find_commit(ours.0)?, &git.find_commit(theirs.0)?, None)?;
            if index.has_conflicts() {
                return Ok(None);
            }
            Ok(Some(TreeId(index.write_tree_to(git)?)))
        })
    }

    /// Copies over whatever objects of `tree` only `source` has.
    pub fn adopt_tree(&self, source: &Self, tree: TreeId) -> Result<()> {
        self.with(|git| source.with(|source| copy_missing(source, &git.odb()?, tree.0)))
    }

    /// Points `reference` at `commit`, copying over whatever objects only `source` has.
    pub fn adopt(&self, source: &Self, commit: CommitId, reference: &str) -> Result<()> {
        self.with(|git| {
            source.with(|source| copy_missing(source, &git.odb()?, commit.0))?;
            // No git locks a ref of ours that is not there yet, so such a lock is a killed process's.
            if found(git.find_reference(reference))?.is_none() {
                super::remove_all(&git.commondir().join(format!("{reference}.lock")))?;
            }
            git.reference(reference, commit.0, true, "mini-ork")?;
            Ok(())
        })
        .with_context(|| format!("writing {reference} in {}", self.dir.display()))
    }
}

/// The caller keeps other processes out, so a lock file in `dir` is one that a killed process left.
fn init(dir: &Path, options: &RepositoryInitOptions) -> Result<Repository> {
    for stale in ["config.lock", "HEAD.lock"] {
        super::remove_all(&dir.join(stale))?;
    }
    Ok(Repository::init_opts(dir, options)?)
}

fn bare() -> RepositoryInitOptions {
    let mut options = RepositoryInitOptions::new();
    options.bare(true).external_template(false);
    options
}

pub(super) fn write_alternates(git_dir: &Path, objects: &Path) -> std::io::Result<()> {
    fs::write(git_dir.join(ALTERNATES), alternates(objects))
}

fn alternates(objects: &Path) -> Vec<u8> {
    [objects.as_os_str().as_encoded_bytes(), b"\n"].concat()
}

/// Makes "not found" a value.
pub(super) fn found<T>(result: Result<T, git2::Error>) -> Result<Option<T>, git2::Error> {
    match result {
        Err(error) if error.code() == ErrorCode::NotFound => Ok(None),
        other => other.map(Some),
    }
}

/// Children go first, so that an interrupted copy never leaves an object without them.
pub(super) fn copy_missing(source: &Repository, target: &Odb<'_>, id: Oid) -> Result<()> {
    if target.exists(id) {
        return Ok(());
    }
    let object = source.find_object(id, None)?;
    let mut children = Vec::new();
    if let Some(commit) = object.as_commit() {
        children.extend(commit.parent_ids().chain([commit.tree_id()]));
    } else if let Some(tree) = object.as_tree() {
        let own = tree.iter().filter(|entry| entry.kind() != Some(ObjectType::Commit));
        children.extend(own.map(|entry| entry.id()));
    }
    for child in children {
        copy_missing(source, target, child)?;
    }
    let odb = source.odb()?;
    let raw = odb.read(id)?;
    target.write(raw.kind(), raw.data())?;
    Ok(())
}
