//! What a worktree should hold, and how its directory differs from that.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use rayon::prelude::*;

use super::files::{is_storable, list_dir};
use super::trees::{Entry, SUBMODULE};

/// Fewer are listed sooner than another thread wakes.
const DIRS_PER_THREAD: usize = 16;

/// One directory's tracked files, and those below it.
#[derive(Default)]
pub struct Inventory {
    files: HashMap<OsString, Tracked>,
    dirs: HashMap<OsString, Inventory>,
}

#[derive(Debug, Clone, Copy)]
pub struct Tracked {
    pub entry: Entry,
    /// How the file looked when it was last known to hold `entry`.
    pub stamp: Option<Stamp>,
}

/// Changes whenever a file does: a program can set its modification time, but not its change time.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Stamp {
    pub modified: Option<std::time::SystemTime>,
    changed: [i64; 2],
    inode: u64,
    bytes: u64,
}

/// Where a directory differs from its inventory.
#[derive(Default)]
pub struct Survey {
    /// Tracked files that have been written to.
    pub altered: Vec<PathBuf>,
    /// Tracked files that are gone, or are no longer files or links.
    pub missing: Vec<PathBuf>,
    /// The outermost paths that are neither tracked nor kept.
    pub strays: Vec<PathBuf>,
}

type Below<'a> = Vec<(PathBuf, &'a Inventory)>;

impl From<&Metadata> for Stamp {
    fn from(file: &Metadata) -> Self {
        let (modified, changed) = (file.modified().ok(), [file.ctime(), file.ctime_nsec()]);
        Self { modified, changed, inode: file.ino(), bytes: file.len() }
    }
}

impl Inventory {
    pub fn get(&self, path: &Path) -> Option<&Tracked> {
        self.below(path.parent()?)?.files.get(path.file_name()?)
    }

    pub fn has_dir(&self, path: &Path) -> bool {
        self.below(path).is_some()
    }

    fn below(&self, path: &Path) -> Option<&Self> {
        path.iter().try_fold(self, |dir, name| dir.dirs.get(name))
    }

    pub fn insert(&mut self, path: &Path, tracked: Tracked) {
        let Some((parent, name)) = path.parent().zip(path.file_name()) else { return };
        let dir = parent.iter().fold(self, |dir, name| dir.dirs.entry(name.into()).or_default());
        dir.files.insert(name.into(), tracked);
    }

    /// Removes and returns the file at `path`, or all the files below it.
    pub fn take(&mut self, path: &Path) -> Vec<(PathBuf, Tracked)> {
        self.take_within(path, path)
    }

    fn take_within(&mut self, rest: &Path, path: &Path) -> Vec<(PathBuf, Tracked)> {
        let mut parts = rest.iter();
        let Some(name) = parts.next() else { return Vec::new() };
        if parts.as_path() == Path::new("") {
            let below = self.dirs.remove(name).map_or_default(|dir| dir.all_files(path));
            let file = self.files.remove(name).map(|file| (path.to_owned(), file));
            return below.into_iter().chain(file).collect();
        }
        let Some(dir) = self.dirs.get_mut(name) else { return Vec::new() };
        let taken = dir.take_within(parts.as_path(), path);
        if dir.files.is_empty() && dir.dirs.is_empty() {
            self.dirs.remove(name);
        }
        taken
    }

    pub fn all_files(&self, place: &Path) -> Vec<(PathBuf, Tracked)> {
        let (mut files, mut pending) = (Vec::new(), vec![(place.to_owned(), self)]);
        while let Some((place, dir)) = pending.pop() {
            files.extend(dir.files.iter().map(|(name, file)| (place.join(name), *file)));
            pending.extend(dir.dirs.iter().map(|(name, dir)| (place.join(name), dir)));
        }
        files
    }

    pub fn survey(&self, root: &Path, kept: &HashSet<PathBuf>) -> Result<Survey> {
        let (mut all, mut level) = (Survey::default(), vec![(PathBuf::new(), self)]);
        while !level.is_empty() {
            let dirs = std::mem::take(&mut level).into_par_iter().with_min_len(DIRS_PER_THREAD);
            let surveys: Result<Vec<_>> =
                dirs.map(|(place, dir)| dir.survey_own(root, &place)).collect();
            for (Survey { altered, missing, strays }, below) in surveys? {
                all.altered.extend(altered);
                all.missing.extend(missing);
                all.strays.extend(strays);
                level.extend(below);
            }
        }
        all.strays.retain(|path| !path.ancestors().any(|outer| kept.contains(outer)));
        Ok(all)
    }

    /// Also returns the tracked directories in this one that are still real directories.
    fn survey_own(&self, root: &Path, place: &Path) -> Result<(Survey, Below<'_>)> {
        let (mut survey, mut below) = (Survey::default(), Vec::new());
        let (mut files, mut dirs) = (Vec::with_capacity(self.files.len()), Vec::new());
        for listed in list_dir(&root.join(place))? {
            let (name, now) = listed?;
            let fits = |it: &Tracked| {
                if it.entry.mode == SUBMODULE { now.is_dir() } else { is_storable(&now) }
            };
            if let Some((name, file)) = self.files.get_key_value(&name).filter(|(_, it)| fits(it)) {
                survey
                    .altered
                    .extend((file.stamp != Some(Stamp::from(&now))).then(|| place.join(name)));
                files.push(name);
            } else if let Some((name, dir)) =
                self.dirs.get_key_value(&name).filter(|_| now.is_dir())
            {
                below.push((place.join(name), dir));
                dirs.push(name);
            } else {
                survey.strays.push(place.join(name));
            }
        }
        survey.missing.extend(all_but(&self.files, files).map(|(name, _)| place.join(name)));
        for (name, dir) in all_but(&self.dirs, dirs) {
            survey
                .missing
                .extend(dir.all_files(&place.join(name)).into_iter().map(|(path, _)| path));
        }
        Ok((survey, below))
    }
}

/// `found` are keys of `all`, and usually every one, which then costs no lookup.
fn all_but<'a, T>(
    all: &'a HashMap<OsString, T>,
    found: Vec<&'a OsString>,
) -> impl Iterator<Item = (&'a OsString, &'a T)> {
    let found = (found.len() < all.len()).then(|| HashSet::<_>::from_iter(found));
    found
        .into_iter()
        .flat_map(move |found| all.iter().filter(move |(name, _)| !found.contains(name)))
}
