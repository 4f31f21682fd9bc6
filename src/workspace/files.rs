//! File operations in directories that untrusted code has written to.

use std::ffi::OsString;
use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use anyhow::{Context, Result};

/// Removes a file, link or directory, if there is one, whatever permissions it was left with.
pub fn remove_all(path: &Path) -> io::Result<()> {
    let metadata = match path.symlink_metadata() {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
        metadata => metadata?,
    };
    if !metadata.is_dir() {
        return fs::remove_file(path);
    }
    match fs::remove_dir_all(path) {
        Err(error) if error.kind() == ErrorKind::PermissionDenied => {
            open_up(path)?;
            fs::read_dir(path)?.try_for_each(|entry| remove_all(&entry?.path()))?;
            fs::remove_dir(path)
        }
        result => result,
    }
}

/// Gives a directory its ordinary permissions back.
fn open_up(dir: &Path) -> io::Result<()> {
    fs::set_permissions(dir, Permissions::from_mode(0o755))
}

/// Makes `root/relative` a real directory, replacing any link or file on the way.
pub(super) fn make_real_dirs(root: &Path, relative: &Path) -> io::Result<()> {
    let mut dir = root.to_owned();
    for name in relative {
        dir.push(name);
        if !dir.symlink_metadata().is_ok_and(|metadata| metadata.is_dir()) {
            remove_all(&dir)?;
            fs::create_dir(&dir)?;
        }
    }
    Ok(())
}

/// The entries of a directory, whatever permissions it was left with.
pub(super) fn list_dir(dir: &Path) -> Result<impl Iterator<Item = Result<(OsString, Metadata)>>> {
    let place = || format!("listing {}", dir.display());
    let open = || {
        if dir.symlink_metadata()?.mode() & 0o700 != 0o700 {
            open_up(dir)?;
        }
        fs::read_dir(dir)
    };
    let with_metadata = |entry: fs::DirEntry| Ok((entry.file_name(), entry.metadata()?));
    Ok(open()
        .with_context(place)?
        .map(move |entry| entry.and_then(with_metadata).with_context(place)))
}

/// Whether git can hold it.
pub(super) fn is_storable(metadata: &Metadata) -> bool {
    metadata.is_file() || metadata.is_symlink()
}

/// Waits for an exclusive lock on the file at `path`, which ends with the result or the process.
pub fn lock(path: &Path) -> Result<File> {
    let lock = || {
        path.parent().map(fs::create_dir_all).transpose()?;
        let file = File::create(path)?;
        file.try_lock().or_else(|_| tokio::task::block_in_place(|| file.lock())).map(|()| file)
    };
    lock().with_context(|| format!("locking {}", path.display()))
}

/// Locks `<dir>.lock`.
pub fn lock_beside(dir: &Path) -> Result<File> {
    lock(&dir.components().as_path().with_added_extension("lock"))
}
