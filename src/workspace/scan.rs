//! Listing what a tree holds, and what a directory holds now.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::fs::{self, Metadata};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use git2::{ObjectType, Oid, Repository};
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::TreeId;
use super::files::open_up;

pub const FILE: u32 = 0o100_644;
pub const EXECUTABLE: u32 = 0o100_755;
pub const LINK: u32 = 0o120_000;
pub const SUBMODULE: u32 = 0o160_000;

/// A tree may name one subtree many times over, and so stand for any number of files.
const MAX_FILES: usize = 2_000_000;

/// What tools leave behind, also where the repository has forgotten to ignore it.
const LITTER: &[&str] =
    &[".git", "__pycache__/", "*.pyc", "node_modules/", "*.egg-info/", ".coverage", ".nyc_output/"];
/// Files that mark their directory as a cache or a virtual environment.
const LITTER_MARKS: &[&str] = &["CACHEDIR.TAG", "pyvenv.cfg"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Entry {
    pub id: Oid,
    pub mode: u32,
}

/// Changes whenever a file does: a program can set its modification time, but not its change time.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Stamp([i64; 4], [u64; 2]);

impl From<&Metadata> for Stamp {
    fn from(file: &Metadata) -> Self {
        Self(
            [file.mtime(), file.mtime_nsec(), file.ctime(), file.ctime_nsec()],
            [file.ino(), file.len()],
        )
    }
}

pub type Listing = HashMap<PathBuf, Entry>;

pub fn list_tree(git: &Repository, tree: TreeId) -> Result<Listing> {
    let mut entries = Listing::new();
    let mut pending = vec![(PathBuf::new(), tree.0)];
    let mut visited = 0;
    while let Some((dir, id)) = pending.pop() {
        for entry in &git.find_tree(id)? {
            let name = entry.name_bytes();
            let path = dir.join(OsStr::from_bytes(name));
            let escapes = matches!(name, b"" | b"." | b"..") || name.contains(&b'/');
            ensure!(
                !escapes && !name.eq_ignore_ascii_case(b".git"),
                "the tree has a forbidden path: {}",
                path.display()
            );
            visited += 1;
            ensure!(visited <= MAX_FILES, "the tree has more than the limit of {MAX_FILES} files");
            if entry.kind() == Some(ObjectType::Tree) {
                pending.push((path, entry.id()));
            } else {
                entries
                    .insert(path, Entry { id: entry.id(), mode: entry.filemode().cast_unsigned() });
            }
        }
    }
    Ok(entries)
}

/// A worktree's directory, set against the tree that it should hold.
pub struct Survey {
    /// Tracked files that are still files or links.
    pub present: HashMap<PathBuf, Stamp>,
    /// The outermost paths that are neither tracked nor kept.
    pub strays: Vec<PathBuf>,
}

pub fn survey(root: &Path, tracked: &Listing, kept: &HashSet<PathBuf>) -> Result<Survey> {
    let parents: HashSet<_> = tracked.keys().filter_map(|path| path.parent()).collect();
    let tracked_dirs: HashSet<_> = parents.into_iter().flat_map(Path::ancestors).collect();
    let mut survey = Survey { present: HashMap::with_capacity(tracked.len()), strays: Vec::new() };
    let mut pending = vec![PathBuf::new()];
    while let Some(dir) = pending.pop() {
        for (path, metadata) in list_dir(root, &dir)? {
            let mode = tracked.get(&path).map(|entry| entry.mode);
            if metadata.is_dir() && tracked_dirs.contains(path.as_path()) {
                pending.push(path);
            } else if mode.is_some_and(|mode| {
                if mode == SUBMODULE { metadata.is_dir() } else { is_storable(&metadata) }
            }) {
                survey.present.insert(path, Stamp::from(&metadata));
            } else if !path.ancestors().any(|outer| kept.contains(outer)) {
                survey.strays.push(path);
            }
        }
    }
    Ok(survey)
}

/// The files under `strays` that belong in a commit.
pub fn unignored_files(root: &Path, strays: Vec<PathBuf>) -> Result<Vec<PathBuf>> {
    let mut rules = IgnoreRules {
        root,
        litter: rules_from(root, LITTER.iter().copied())?,
        by_dir: HashMap::new(),
    };
    let mut files = Vec::new();
    let mut pending = strays;
    while let Some(path) = pending.pop() {
        let metadata = root.join(&path).symlink_metadata()?;
        if rules.ignores(&path, &metadata)? {
            continue;
        }
        if metadata.is_dir() {
            let children = list_dir(root, &path)?;
            if !children
                .iter()
                .any(|(child, _)| LITTER_MARKS.iter().any(|mark| child.ends_with(mark)))
            {
                pending.extend(children.into_iter().map(|(child, _)| child));
            }
        } else if is_storable(&metadata) {
            files.push(path);
        }
    }
    Ok(files)
}

fn is_storable(metadata: &Metadata) -> bool {
    metadata.is_file() || metadata.is_symlink()
}

fn list_dir(root: &Path, dir: &Path) -> Result<Vec<(PathBuf, Metadata)>> {
    let on_disk = root.join(dir);
    let list = || -> std::io::Result<Vec<_>> {
        if on_disk.symlink_metadata()?.mode() & 0o700 != 0o700 {
            open_up(&on_disk)?;
        }
        let entries = fs::read_dir(&on_disk)?;
        entries
            .map(|entry| {
                entry.and_then(|entry| Ok((dir.join(entry.file_name()), entry.metadata()?)))
            })
            .collect()
    };
    list().with_context(|| format!("listing {}", on_disk.display()))
}

struct IgnoreRules<'a> {
    root: &'a Path,
    litter: Gitignore,
    by_dir: HashMap<PathBuf, Gitignore>,
}

impl IgnoreRules<'_> {
    /// The nearest `.gitignore` with something to say decides.
    fn ignores(&mut self, path: &Path, metadata: &Metadata) -> Result<bool> {
        let on_disk = self.root.join(path);
        if self.litter.matched(&on_disk, metadata.is_dir()).is_ignore() {
            return Ok(true);
        }
        for dir in path.ancestors().skip(1) {
            if !self.by_dir.contains_key(dir) {
                self.by_dir.insert(dir.to_owned(), read_rules(&self.root.join(dir))?);
            }
            let decision = self.by_dir[dir].matched(&on_disk, metadata.is_dir());
            if !decision.is_none() {
                return Ok(decision.is_ignore());
            }
        }
        Ok(false)
    }
}

fn read_rules(dir: &Path) -> Result<Gitignore> {
    const MAX_BYTES: u64 = 1 << 20;
    let file = dir.join(".gitignore");
    // Like git, this follows no link: one could lead to a device that never ends.
    if !file
        .symlink_metadata()
        .is_ok_and(|metadata| metadata.is_file() && metadata.len() <= MAX_BYTES)
    {
        return Ok(Gitignore::empty());
    }
    let text = String::from_utf8_lossy(&fs::read(file)?).into_owned();
    rules_from(dir, text.trim_start_matches('\u{feff}').lines())
}

fn rules_from<'a>(dir: &Path, lines: impl Iterator<Item = &'a str>) -> Result<Gitignore> {
    let mut rules = GitignoreBuilder::new(dir);
    for line in lines {
        // Git, too, passes over a pattern that it cannot read.
        rules.add_line(None, line).ok();
    }
    Ok(rules.build()?)
}
