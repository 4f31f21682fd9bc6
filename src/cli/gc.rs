//! `mini-ork gc`

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use jiff::{Span, Timestamp};
use serde_json::json;

use super::exit::Exit;
use super::records::{PlaceArgs, Records};
use crate::config::Environment;
use crate::fault::bad_input;
use crate::store::{RunDir, RunId};
use crate::text::count;
use crate::workspace::remove_all;

#[derive(clap::Args)]
pub struct Args {
    /// How long the evidence of a run that has ended is kept, such as 12h or 7d
    #[arg(long, value_name = "AGE", default_value = "30d")]
    older_than: Span,
    /// Only say what would be removed
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    place: PlaceArgs,
}

pub async fn run(args: Args, env: &Environment) -> Result<Exit> {
    let Records { home, store, .. } = Records::open(&args.place, env).await?;
    let now = Timestamp::now().to_zoned_datetime(jiff::tz::TimeZone::UTC);
    let cutoff = now
        .checked_sub(args.older_than.abs())
        .map_err(|error| bad_input!("--older-than: {error}"))?
        .timestamp();

    let (mut runs, mut paths) = (Vec::new(), Vec::new());
    for id in store.expired_runs(cutoff).await? {
        if args.dry_run || store.collect(&id).await? {
            paths.extend([RunDir::of(&home, &id).path().to_owned(), home.inbox_note(id.as_str())]);
            runs.push(id);
        }
    }
    // What a process left that died before it had recorded a run, or while it was removing one.
    for dir in entries(&home.runs()) {
        let Some(id) = dir.file_name().and_then(|name| name.to_str()?.parse::<RunId>().ok()) else {
            continue;
        };
        let is_left_over = match store.find_run(&id).await? {
            Some(run) => run.is_collected,
            None => {
                survey(&dir).last_change
                    < cutoff.min(now.timestamp() - jiff::SignedDuration::from_hours(1))
            }
        };
        paths.extend((is_left_over && !runs.contains(&id)).then_some(dir));
    }
    if !store.is_any_run_held().await? {
        paths.extend(entries(&home.cache()).filter(|dir| survey(dir).last_change < cutoff));
    }
    store.close().await;

    let bytes: u64 = paths.iter().map(|path| survey(path).bytes).sum();
    for path in paths.iter().filter(|_| !args.dry_run) {
        remove_all(path).with_context(|| format!("removing {}", path.display()))?;
    }
    args.place.print(&json!({"runs": runs, "bytes": bytes, "dry_run": args.dry_run}), || {
        let verb = if args.dry_run { "Would remove" } else { "Removed" };
        let (runs, bytes) = (count(runs.len(), "run"), indicatif::HumanBytes(bytes));
        Ok(format!("{verb} the evidence of {runs}, and unused caches: {bytes}."))
    })?;
    Ok(Exit::Done)
}

struct Survey {
    bytes: u64,
    last_change: Timestamp,
}

fn survey(path: &Path) -> Survey {
    let files = ignore::WalkBuilder::new(path).standard_filters(false).build().flatten();
    let mut survey = Survey { bytes: 0, last_change: Timestamp::MIN };
    for metadata in files.filter_map(|file| file.metadata().ok()) {
        let changed = metadata.modified().ok().and_then(|time| time.try_into().ok());
        survey.bytes += metadata.len();
        survey.last_change = survey.last_change.max(changed.unwrap_or(Timestamp::MAX));
    }
    survey
}

pub fn entries(dir: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let mut paths: Vec<_> =
        fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths.into_iter()
}
