//! The JSON lines that the kit's reporters write.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result};
use serde::Deserialize;

use super::lines::Lines;
use super::{Results, Runner, Status, TestId};

/// A larger report is not read to its end, and its missing tests then count as not run.
const MAX_REPORT_BYTES: u64 = 512 << 20;

#[derive(Deserialize)]
struct Line {
    runner: Runner,
    event: Event,
    group: String,
    name: String,
    detail: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Event {
    Ready,
    Started,
    Skipped,
    Passed,
    Failed,
}

pub fn read(path: &Path, results: &mut Results) -> Result<()> {
    let Some(mut file) = open_report(path)? else { return Ok(()) };
    let (mut lines, mut chunk) = (Lines::default(), vec![0; 64 << 10]);
    loop {
        match file.read(&mut chunk).with_context(|| format!("reading {}", path.display()))? {
            0 => return Ok(()),
            length => lines.push(&chunk[..length], |line| record(line, results)),
        }
    }
}

/// Opens a file that sandboxed code could have replaced with a link or a pipe.
pub fn open_report(path: &Path) -> Result<Option<io::Take<File>>> {
    if !path.symlink_metadata().is_ok_and(|metadata| metadata.is_file()) {
        return Ok(None);
    }
    let file = File::open(path).with_context(|| format!("opening {}", path.display()))?;
    Ok(Some(file.take(MAX_REPORT_BYTES)))
}

fn record(line: &str, results: &mut Results) {
    let Ok(Line { runner, event, group, name, detail }) = serde_json::from_str(line) else {
        // It may have been a failure.
        return results.fail(TestId::command(), "A line of the runner's report is unreadable.");
    };
    let test = TestId::new(runner, group, name);
    match event {
        Event::Ready => results.expect_tests(),
        Event::Started => results.record(test, Status::Started),
        Event::Skipped => results.record(test, Status::Skipped),
        Event::Passed => results.record(test, Status::Passed),
        Event::Failed => results.fail(test, &console::strip_ansi_codes(&detail)),
    }
}
