//! Giving disk space back: evidence that is past its retention, and what can be fetched or built again.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use jiff::{SignedDuration, Timestamp};

use super::{RunDir, RunId, Store};
use crate::workspace::{entries, remove_all};

/// A process may have made a run's directory, and not yet its row.
const TIME_TO_RECORD: SignedDuration = SignedDuration::from_hours(1);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Removal {
    Real,
    /// Only counts what would go.
    Rehearsed,
}

#[derive(Debug, Default)]
pub struct Removed {
    /// Those whose evidence is gone for good.
    pub runs: Vec<RunId>,
    /// From this machine's disk.
    pub bytes: u64,
}

impl Store {
    /// Removes the evidence of the runs that ended before `cutoff`, and the caches and copies that
    /// have not been used since.
    pub async fn clean_up(&self, cutoff: Timestamp, removal: Removal) -> Result<Removed> {
        let (home, mut removed) = (&self.home, Removed::default());
        for id in self.expired_runs(cutoff).await? {
            if removal == Removal::Rehearsed || self.collect(&id, cutoff).await? {
                removed.bytes += removal.apply(RunDir::of(home, &id).path())?;
                removed.bytes += removal.apply(&home.inbox_note(id.as_str()))?;
                removed.runs.push(id);
            }
        }
        // What another machine has collected, or a process has left that died half-way.
        let unrecorded_before = cutoff.min(Timestamp::now() - TIME_TO_RECORD);
        let kept = super::backup::runs_in(&self.pool).await?;
        let kept: HashSet<_> = kept.iter().map(RunId::as_str).collect();
        for (id, dir) in self.run_dirs().filter(|(id, _)| !kept.contains(id.as_str())) {
            let is_left_over = match self.is_collected(&id).await? {
                Some(is_collected) => is_collected,
                // One that has been worked in belongs to another database.
                None => {
                    !dir.join(RunDir::PLAN).exists()
                        && !dir.join(RunDir::VERDICT).exists()
                        && survey(&dir).last_change < unrecorded_before
                }
            };
            if is_left_over {
                removed.bytes +=
                    removal.apply(&dir)? + removal.apply(&home.inbox_note(id.as_str()))?;
            }
        }
        removed.bytes += self.drop_caches(cutoff, removal).await?;
        if removal == Removal::Real {
            removed.bytes += self.drop_copies(cutoff).await?;
            self.forget_notices(cutoff).await?;
            self.empty_archive().await?;
        }
        Ok(removed)
    }

    /// Removes this machine's copies of runs that are in the object store, at rest, and unchanged
    /// since `cutoff`. Returns their size.
    pub async fn drop_copies(&self, cutoff: Timestamp) -> Result<u64> {
        let mut bytes = 0;
        for (id, dir) in self.run_dirs().filter(|_| self.archive.is_some()) {
            if survey(&dir).last_change < cutoff {
                let _no_sitting_begins = self.lock_run_dirs().await?;
                if self.rests_in_archive(&id).await? {
                    bytes += Removal::Real.apply(&dir)?;
                }
            }
        }
        Ok(bytes)
    }

    /// Removes the caches that are unchanged since `cutoff`, unless a run is at work on this
    /// machine. Returns their size.
    pub async fn drop_caches(&self, cutoff: Timestamp, removal: Removal) -> Result<u64> {
        let mut unused: Vec<_> = entries(&self.home.cache()).collect();
        unused.retain(|dir| survey(dir).last_change < cutoff);
        let _no_sitting_begins = self.lock_run_dirs().await?;
        if self.is_any_run_held_here().await? {
            return Ok(0);
        }
        unused.iter().map(|dir| removal.apply(dir)).sum()
    }

    /// How much room is left where the run home is.
    pub fn free_bytes(&self) -> Result<u64> {
        let disk = rustix::fs::statvfs(self.home.dir());
        let disk = disk.with_context(|| format!("measuring {}", self.home.dir().display()))?;
        Ok(disk.f_bavail.saturating_mul(disk.f_frsize))
    }

    /// A new holder passes through this lock, so whoever has it sees every claim that counts.
    pub(super) async fn lock_run_dirs(&self) -> Result<std::fs::File> {
        let runs = self.home.runs();
        tokio::task::spawn_blocking(move || crate::workspace::lock_beside(&runs)).await?
    }

    pub(super) fn run_dirs(&self) -> impl Iterator<Item = (RunId, PathBuf)> + use<> {
        entries(&self.home.runs())
            .filter_map(|dir| Some((dir.file_name()?.to_str()?.parse().ok()?, dir)))
    }
}

impl Removal {
    /// Returns the size of what is at `path`.
    fn apply(self, path: &Path) -> Result<u64> {
        let bytes = survey(path).bytes;
        if self == Self::Real {
            let removed = tokio::task::block_in_place(|| remove_all(path));
            removed.with_context(|| format!("removing {}", path.display()))?;
        }
        Ok(bytes)
    }
}

struct Survey {
    bytes: u64,
    last_change: Timestamp,
}

fn survey(path: &Path) -> Survey {
    let files = ignore::WalkBuilder::new(path).standard_filters(false).build().flatten();
    let mut survey = Survey { bytes: 0, last_change: Timestamp::MIN };
    tokio::task::block_in_place(|| {
        for metadata in files.filter_map(|file| file.metadata().ok()) {
            let changed = metadata.modified().ok().and_then(|time| time.try_into().ok());
            survey.bytes += metadata.len();
            survey.last_change = survey.last_change.max(changed.unwrap_or(Timestamp::MAX));
        }
    });
    survey
}
