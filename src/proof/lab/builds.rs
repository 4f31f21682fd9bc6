//! The compilers' caches, which last while trees come and go.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::loan::{Loan, Place};
use crate::proof::project::Project;
use crate::proof::syntax::Language;
use crate::sandbox::Access;
use crate::text::digest;

/// Their directory's name, in a stage and in the cache.
pub const DIR: &str = "builds";
/// With less Rust than this, keeping rustc's incremental cache takes about as long as it saves.
const SMALL_CRATE_BYTES: u64 = 64 << 10;

/// Python's caches. It checks them against each file's date, which a worktree always advances.
pub fn bytecode(tracked: &[String]) -> impl Iterator<Item = PathBuf> {
    written_in(Language::Python, tracked).map(|module| module.with_file_name("__pycache__"))
}

pub fn is_small_crate(tree: &Path, tracked: &[String]) -> bool {
    let files = written_in(Language::Rust, tracked)
        .filter_map(|path| tree.join(path).symlink_metadata().ok());
    (1..SMALL_CRATE_BYTES).contains(&files.map(|file| file.len()).sum())
}

fn written_in(language: Language, paths: &[String]) -> impl Iterator<Item = &Path> {
    paths.iter().filter(move |path| Language::of(path) == Some(language)).map(Path::new)
}

/// Each has a directory of its own in `dir`, so that no command can swap one for a link.
pub fn loans(dir: &Path, tracked: &[String], projects: &[Project]) -> Result<Vec<Loan>> {
    let is_crate = |project: &&Project| tracked.contains(&project.path("Cargo.toml"));
    let root = Project::default();
    let targets: BTreeSet<_> = projects
        .iter()
        .chain([&root])
        .filter(is_crate)
        .map(|project| project.path("target"))
        .collect();
    let targets = targets.into_iter().map(|target| (digest(&target), Place::Tree(target.into())));
    let places = targets.chain([("go".to_owned(), Place::Home(".cache/go-build".into()))]);
    places
        .map(|(name, place)| {
            let source = dir.join(name);
            fs::create_dir_all(&source)
                .with_context(|| format!("creating {}", source.display()))?;
            Ok(Loan { source, place, access: Access::ReadWrite })
        })
        .collect()
}
