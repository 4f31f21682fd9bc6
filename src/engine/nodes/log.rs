//! One command's part of a gate's log.

use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result};

/// Opens its file when first used, and keeps any failure for [`Log::end`].
pub struct Log {
    path: PathBuf,
    heading: String,
    file: Mutex<Option<io::Result<File>>>,
}

impl Log {
    pub fn new(path: PathBuf, heading: String) -> Self {
        Self { path, heading, file: Mutex::default() }
    }

    pub fn open(&self) {
        self.append(&[]);
    }

    pub fn append(&self, bytes: &[u8]) {
        let write = |mut file: File, bytes| file.write_all(bytes).map(|()| file);
        let open = || {
            let file = File::options().create(true).append(true).open(&self.path)?;
            write(file, self.heading.as_bytes())
        };
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        *file = Some(file.take().unwrap_or_else(open).and_then(|file| write(file, bytes)));
    }

    pub fn end(self, last_line: &str) -> Result<()> {
        self.append(last_line.as_bytes());
        let file = self.file.into_inner().unwrap_or_else(PoisonError::into_inner);
        file.transpose().map(drop).with_context(|| format!("writing {}", self.path.display()))
    }
}
