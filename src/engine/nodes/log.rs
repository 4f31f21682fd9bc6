//! One command's part of a gate's log, in which no known secret is written.

use std::fs::File;
use std::io::{self, LineWriter, Write};
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result};

use crate::secrets::Scrubbed;

/// Opens its file when first used, and keeps any failure for [`Log::end`].
pub struct Log {
    path: PathBuf,
    heading: String,
    file: Mutex<Option<io::Result<Lines>>>,
}

type Lines = LineWriter<Scrubbed<File>>;

impl Log {
    pub fn new(path: PathBuf, heading: String) -> Self {
        Self { path, heading, file: Mutex::default() }
    }

    pub fn open(&self) {
        self.append(&[]);
    }

    pub fn append(&self, bytes: &[u8]) {
        let write = |mut file: Lines, bytes| file.write_all(bytes).map(|()| file);
        let open = || {
            let file = File::options().create(true).append(true).open(&self.path)?;
            write(LineWriter::with_capacity(64 << 10, Scrubbed(file)), self.heading.as_bytes())
        };
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        *file = Some(file.take().unwrap_or_else(open).and_then(|file| write(file, bytes)));
    }

    pub fn end(self, last_line: &str) -> Result<()> {
        self.append(format!("{last_line}\n").as_bytes());
        let file = self.file.into_inner().unwrap_or_else(PoisonError::into_inner);
        file.transpose().map(drop).with_context(|| format!("writing {}", self.path.display()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_masked_though_it_arrives_in_pieces() {
        crate::secrets::remember("made-up-secret-in-a-log");
        let file = tempfile::NamedTempFile::new().unwrap();
        let log = Log::new(file.path().to_owned(), "$ a\n".to_owned());
        log.append(b"one\nkey=made-up-sec");
        log.append(b"ret-in-a-log\n");
        log.end("[done]").unwrap();
        assert_eq!(std::fs::read_to_string(file).unwrap(), "$ a\none\nkey=[secret]\n[done]\n");
    }
}
