//! Listing and copying directories of our own, in which work may be going on.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Links {
    Skip,
    Follow,
}

/// Sorted. A directory that cannot be read has none.
pub fn entries(dir: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let mut paths: Vec<_> =
        fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths.into_iter()
}

/// Copies a file, or a directory less what is `left_out`. What vanishes meanwhile is passed over.
pub fn copy_tree(from: &Path, to: &Path, left_out: &[PathBuf], links: Links) -> Result<()> {
    let copy = || -> std::io::Result<Vec<fs::DirEntry>> {
        let metadata =
            if links == Links::Follow { from.metadata() } else { from.symlink_metadata() }?;
        if metadata.is_dir() {
            fs::create_dir_all(to)?;
            return fs::read_dir(from)?.collect();
        } else if metadata.is_file() {
            // Git's objects are read-only, and could not be written over.
            super::remove_all(to)?;
            fs::copy(from, to)?;
        }
        Ok(Vec::new())
    };
    let inside = match copy() {
        Err(error) if error.kind() == ErrorKind::NotFound && !from.exists() => return Ok(()),
        copied => {
            copied.with_context(|| format!("copying {} to {}", from.display(), to.display()))?
        }
    };
    let mut wanted = inside.iter().filter(|entry| !left_out.contains(&entry.path()));
    wanted.try_for_each(|entry| {
        copy_tree(&entry.path(), &to.join(entry.file_name()), left_out, links)
    })
}
