//! Making, snapshotting and reusing a worktree, beside git doing the same.

use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use mini_ork::workspace::{Checkout, Worktree};

use crate::{median, repository, shell, timed};

const REPEATS: usize = 3;
const WORK: [&str; 4] = [
    "a new worktree",
    "a first snapshot after editing 3 files",
    "a later one",
    "going back to the base",
];

/// Nothing is removed until the end, since a file system is slow to reuse what it has just freed.
pub fn run(files: usize) -> Result<()> {
    let (source, scratch) = (repository(files)?, tempfile::tempdir()?);
    let (mut ours, mut gits) = (Vec::new(), Vec::new());
    for repeat in 0..REPEATS {
        let dir = |name| scratch.path().join(format!("{name}-{repeat}"));
        let (our_times, our_tree) = with_mini_ork(source.path(), &dir("ours"))?;
        let (git_times, git_tree) = with_git(source.path(), &dir("git"))?;
        ensure!(our_tree == git_tree, "the snapshots differ");
        ours.push(our_times);
        gits.push(git_times);
    }
    for (at, work) in WORK.iter().enumerate() {
        let [ours, git] = [&ours, &gits].map(|all| median(all.iter().map(|it| it[at]).collect()));
        let ratio = git.div_duration_f64(ours);
        println!("{files} files, {work}: {ours:.2?}; git {git:.2?}; {ratio:.1} times as fast");
    }
    Ok(())
}

fn with_mini_ork(source: &Path, dir: &Path) -> Result<([Duration; 4], String)> {
    shell(source, "sync")?;
    let (checkout, started) = (Checkout::discover(source)?, Instant::now());
    let repo = checkout.repo().lend(&dir.with_extension("git"))?;
    let mut worktree = Worktree::create(&repo, dir, checkout.resolve("HEAD")?)?;
    worktree.create_private_git_dir(None)?;
    let (new, base) = (started.elapsed(), worktree.tree());
    edit(dir, "first")?;
    let first = timed(|| worktree.snapshot())?;
    edit(dir, "second")?;
    let later = timed(|| worktree.snapshot())?;
    let tree = worktree.tree().to_string();
    Ok(([new, first, later, timed(|| worktree.switch(base))?], tree))
}

fn with_git(source: &Path, dir: &Path) -> Result<([Duration; 4], String)> {
    shell(source, "sync")?;
    let new =
        timed(|| shell(source, &format!("git worktree add -q --detach '{}'", dir.display())))?;
    let snapshot = || shell(dir, "git add -A && git write-tree");
    edit(dir, "first")?;
    let first = timed(snapshot)?;
    edit(dir, "second")?;
    let later = timed(snapshot)?;
    let tree = shell(dir, "git write-tree")?.trim().to_owned();
    let back = timed(|| shell(dir, "git reset -q --hard && git clean -qfdx"))?;
    Ok(([new, first, later, back], tree))
}

/// Git reads again each file that is as young as its index, so a second goes by first.
fn edit(dir: &Path, text: &str) -> Result<()> {
    shell(dir, "sync; sleep 1")?;
    for file in ["lib.sh", "tests/run.sh", "data/0/1"] {
        fs::write(dir.join(file), text)?;
    }
    Ok(())
}
