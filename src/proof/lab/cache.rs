//! What one judgement of a repository leaves for the next: the base's results and its builds.
//!
//! Other judgements may be reading, and this one may be killed, so everything arrives by renaming.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, BufReader, BufWriter, Write};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::builds;
use crate::proof::runners::{Status, TestId};
use crate::workspace::{lock_beside, remove_all};

/// Results also depend on tools that we cannot see change, so they are not kept for long.
const RESULTS_LIFETIME: Duration = Duration::from_hours(24);

pub struct Cache<'a>(pub &'a Path);

/// One project's suite on the base.
#[derive(Serialize, Deserialize)]
pub struct Record {
    pub tests: Vec<(TestId, Status)>,
    pub duration: Duration,
    pub needed_setup: bool,
    pub overwritten: BTreeSet<String>,
}

impl Cache<'_> {
    /// A record that cannot be read is as good as none: the suite just runs again.
    pub fn record(&self, key: &str) -> Option<Record> {
        let path = self.0.join("results").join(key);
        let file = File::open(&path).ok().filter(|_| is_recent(&path))?;
        serde_json::from_reader(BufReader::new(file)).ok()
    }

    pub fn save_record(&self, key: &str, record: &Record) -> Result<()> {
        let dir = self.0.join("results");
        let save = || -> Result<()> {
            fs::create_dir_all(&dir)?;
            for entry in fs::read_dir(&dir)? {
                let path = entry?.path();
                if !is_recent(&path) {
                    remove_all(&path)?;
                }
            }
            let mut writer = BufWriter::new(tempfile::NamedTempFile::new_in(&dir)?);
            serde_json::to_writer(&mut writer, record)?;
            writer.flush()?;
            writer.into_parts().0.persist(dir.join(key))?;
            Ok(())
        };
        save().with_context(|| format!("writing to {}", dir.display()))
    }

    /// Copies the last builds of a base to `dir`.
    pub fn seed_builds(&self, dir: &Path) -> Result<()> {
        let _lock = lock_beside(&self.0.join(builds::DIR))?;
        let seed = self.0.join(builds::DIR);
        if seed.is_dir() { copy_all(&seed, dir) } else { Ok(()) }
    }

    pub fn save_builds(&self, dir: &Path) -> Result<()> {
        let _lock = lock_beside(&self.0.join(builds::DIR))?;
        let (seed, next) = (self.0.join(builds::DIR), self.0.join("builds.next"));
        let old = self.0.join("builds.old");
        remove_all(&next).and_then(|()| remove_all(&old))?;
        copy_all(dir, &next)?;
        if seed.exists() {
            fs::rename(&seed, &old)?;
        }
        fs::rename(&next, &seed)
            .and_then(|()| remove_all(&old))
            .with_context(|| format!("replacing {}", seed.display()))
    }
}

fn is_recent(path: &Path) -> bool {
    let age = || path.metadata().ok()?.modified().ok()?.elapsed().ok();
    age().is_none_or(|age| age < RESULTS_LIFETIME)
}

/// Copies files with their dates, and links as links.
pub fn copy_all(from: &Path, to: &Path) -> Result<()> {
    fn copy(from: &Path, to: &Path) -> io::Result<()> {
        let metadata = from.symlink_metadata()?;
        if metadata.is_dir() {
            fs::create_dir_all(to)?;
            for entry in fs::read_dir(from)? {
                let name = entry?.file_name();
                copy(&from.join(&name), &to.join(name))?;
            }
        } else if metadata.is_symlink() {
            std::os::unix::fs::symlink(fs::read_link(from)?, to)?;
        } else if metadata.is_file() {
            fs::copy(from, to)?;
            File::open(to)?.set_modified(metadata.modified()?)?;
        }
        Ok(())
    }
    tokio::task::block_in_place(|| copy(from, to))
        .with_context(|| format!("copying {} to {}", from.display(), to.display()))
}
