//! Times each way in beside its peer or its floor: `cargo bench [-- PART... FILES...]`.
//!
//! The parts are `webhooks`, `sandbox`, `worktree`, `label`, `action` and `queue`. A number replaces the
//! usual sizes of repository or queue.

mod bot;
mod queue;
mod sandbox;
mod webhooks;
mod worktree;

use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use tempfile::TempDir;

const BINARY: &str = env!("CARGO_BIN_EXE_mini-ork");

#[tokio::main]
async fn main() -> Result<()> {
    let arguments = std::env::args().skip(1).filter(|argument| !argument.starts_with('-'));
    let (numbers, parts): (Vec<_>, Vec<_>) = arguments.partition(|it| it.parse::<usize>().is_ok());
    let is_wanted = |part: &str| parts.is_empty() || parts.iter().any(|it| it == part);
    let sizes = |part, usual: &[usize]| match numbers.as_slice() {
        _ if !is_wanted(part) => Vec::new(),
        [] => usual.to_vec(),
        numbers => numbers.iter().flat_map(|number| number.parse()).collect(),
    };
    if is_wanted("webhooks") {
        webhooks::run().await?;
    }
    if is_wanted("sandbox") {
        sandbox::run().await?;
    }
    for files in sizes("action", &[10, 5_000]) {
        bot::job_to_first_work(files).await?;
    }
    for files in sizes("label", &[10, 5_000, 100_000]) {
        bot::label_to_verdict(files).await?;
    }
    for runs in sizes("queue", &[100, 1_000]) {
        queue::run(runs).await?;
    }
    sizes("worktree", &[100_000]).into_iter().try_for_each(worktree::run)
}

fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times[times.len() / 2]
}

fn timed<T>(work: impl FnOnce() -> Result<T>) -> Result<Duration> {
    let started = Instant::now();
    work().map(|_| started.elapsed())
}

fn median_of(times: usize, mut work: impl FnMut() -> Result<()>) -> Result<Duration> {
    Ok(median((0..times).map(|_| timed(&mut work)).collect::<Result<_>>()?))
}

/// Returns what it prints.
fn shell(dir: &Path, script: &str) -> Result<String> {
    let ran = Command::new("sh").args(["-ec", script]).current_dir(dir).output()?;
    ensure!(ran.status.success(), "`{script}` failed: {}", String::from_utf8_lossy(&ran.stderr));
    Ok(String::from_utf8(ran.stdout)?)
}

/// A packed repository with a bug, a test that takes no time, and so many files of a hundred to a directory.
fn repository(files: usize) -> Result<TempDir> {
    const START: &str = r"git init -q -b main; mkdir .github tests
        echo 'commands: {test: sh tests/run.sh}' > .github/mini-ork.yml
        echo 'answer() { echo 41; }' > lib.sh
        echo '. ./lib.sh; echo 1..1; echo ok 1 loads' > tests/run.sh
        git add .; git -c user.name=a -c user.email=a@example.invalid commit -qm Start";
    const FILL: &str = r#"awk '
        BEGIN { print "commit refs/heads/main\ncommitter a <a@example.invalid> 0 +0000\ndata 0\nfrom main^0" }
        { print "M 644 inline data/" int($1 / 100) "/" $1 "\ndata <<END\n" $1 "\nEND" }
        ' | git fast-import --quiet"#;
    let dir = tempfile::tempdir()?;
    shell(dir.path(), &format!("{START}; seq {files} | {FILL}"))?;
    Ok(dir)
}
