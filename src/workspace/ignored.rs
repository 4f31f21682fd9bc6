//! Which untracked files belong in a commit.

use std::collections::HashMap;
use std::fs::{self, Metadata};
use std::path::{Path, PathBuf};

use anyhow::Result;
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::files::{is_storable, list_dir};

/// What tools leave behind, also where the repository has forgotten to ignore it.
const LITTER: &[&str] =
    &[".git", "__pycache__/", "*.pyc", "node_modules/", "*.egg-info/", ".coverage", ".nyc_output/"];
/// Files that mark their directory as a cache or a virtual environment.
const LITTER_MARKS: &[&str] = &["CACHEDIR.TAG", "pyvenv.cfg"];

/// The files under `strays` that belong in a commit.
pub fn unignored_files(root: &Path, strays: Vec<PathBuf>) -> Result<Vec<PathBuf>> {
    let mut rules = IgnoreRules {
        root,
        litter: rules_from(root, LITTER.iter().copied())?,
        by_dir: HashMap::new(),
    };
    let mut files = Vec::new();
    let mut pending = Vec::new();
    'strays: for path in strays {
        // A directory may be ignored though a file in it is tracked.
        for dir in path.ancestors().skip(1).filter(|dir| !dir.as_os_str().is_empty()) {
            if rules.ignores(dir, &root.join(dir).symlink_metadata()?)? {
                continue 'strays;
            }
        }
        pending.push(path);
    }
    while let Some(path) = pending.pop() {
        let metadata = root.join(&path).symlink_metadata()?;
        if rules.ignores(&path, &metadata)? {
            continue;
        }
        if metadata.is_dir() {
            let children = list_dir(&root.join(&path))?.collect::<Result<Vec<_>>>()?;
            if !children.iter().any(|(child, _)| LITTER_MARKS.iter().any(|mark| child == mark)) {
                pending.extend(children.into_iter().map(|(child, _)| path.join(child)));
            }
        } else if is_storable(&metadata) {
            files.push(path);
        }
    }
    Ok(files)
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
