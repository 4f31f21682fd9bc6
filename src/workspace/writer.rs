//! Writing a tree's files into a directory that untrusted code has written to.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use git2::Odb;
use rayon::prelude::*;

use super::attached::Attached;
use super::files::{make_real_dirs, remove_all};
use super::inventory::{Stamp, Tracked};
use super::trees::{Entry, LINK, Listing, SUBMODULE};

/// Fewer are written sooner than another thread wakes.
const FILES_PER_THREAD: usize = 64;

pub struct Writer<'a> {
    pub dir: &'a Path,
    pub objects: Odb<'a>,
    pub attached: &'a Attached,
    pub former_dates: &'a HashMap<PathBuf, SystemTime>,
}

impl Writer<'_> {
    pub fn write_all(&self, mut listing: Listing) -> Result<Vec<(PathBuf, Tracked)>> {
        listing.sort_unstable_by(|one, other| one.0.as_os_str().cmp(other.0.as_os_str()));
        let (others, files): (Listing, Listing) =
            listing.into_iter().partition(|(_, entry)| matches!(entry.mode, LINK | SUBMODULE));
        for siblings in files.chunk_by(|one, other| one.0.parent() == other.0.parent()) {
            self.make_parents(&siblings[0].0)?;
        }
        let files = files.into_par_iter().with_min_len(FILES_PER_THREAD);
        let mut written: Vec<_> = files.map(|file| self.write(file)).collect::<Result<_>>()?;
        // One by one and last, so that nothing is ever written through a new link.
        for other in others {
            self.make_parents(&other.0)?;
            written.push(self.write(other)?);
        }
        Ok(written)
    }

    fn make_parents(&self, path: &Path) -> Result<()> {
        make_real_dirs(self.dir, path.parent().unwrap_or(Path::new("")))
            .with_context(|| format!("writing {}", path.display()))
    }

    fn write(&self, (path, entry): (PathBuf, Entry)) -> Result<(PathBuf, Tracked)> {
        let written = self.replace(&path, entry);
        let written = written.with_context(|| format!("writing {}", path.display()))?;
        Ok((path, Tracked { entry, stamp: Some(Stamp::from(&written)) }))
    }

    fn replace(&self, path: &Path, Entry { id, mode }: Entry) -> Result<fs::Metadata> {
        let (on_disk, content) = (self.dir.join(path), || self.attached.content(&self.objects, id));
        remove_all(&on_disk)?;
        match mode {
            SUBMODULE => fs::create_dir(&on_disk)?,
            LINK => symlink(OsStr::from_bytes(&content()?), &on_disk)?,
            _ => {
                let mut file = File::options()
                    .write(true)
                    .create_new(true)
                    .mode(mode & 0o777)
                    .open(on_disk)?;
                file.write_all(&content()?)?;
                file.set_modified(self.next_date(path))?;
                return Ok(file.metadata()?);
            }
        }
        Ok(on_disk.symlink_metadata()?)
    }

    /// Build caches trust modification times, some only to the second. A rewritten file that
    /// seemed no newer would have them run the other tree's code.
    fn next_date(&self, path: &Path) -> SystemTime {
        let now = SystemTime::now();
        let Some(&former) = self.former_dates.get(path) else { return now };
        let is_fine =
            former.duration_since(SystemTime::UNIX_EPOCH).is_ok_and(|it| it.subsec_nanos() > 0);
        // Cargo reads a date exactly, and rebuilds on every run for as long as one lies ahead.
        let is_read_exactly = is_fine && path.extension().is_some_and(|kind| kind == "rs");
        now.max(former + Duration::from_millis(if is_read_exactly { 1 } else { 1000 }))
    }
}
