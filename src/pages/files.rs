//! The one way in which a page reads a run's files, and how much of them it takes.

use anyhow::Result;
use serde::Serialize;

use crate::secrets;
use crate::store::{RunFiles, RunId, Store};
use crate::text::shorten;

const MAX_EXCERPT_BYTES: usize = 40_000;
/// Once a page's excerpts come to this, it only names the files that are left.
const MAX_TOTAL_BYTES: usize = 1_000_000;

pub struct Files {
    files: RunFiles,
    room: usize,
}

/// A file of text, or its two ends.
#[derive(Debug, Serialize)]
pub struct Excerpt {
    /// Within the run directory.
    pub path: String,
    /// Of the whole file, if it was read.
    bytes: Option<usize>,
    text: String,
    is_cut: bool,
}

impl Files {
    pub async fn of(store: &Store, run: &RunId) -> Result<Self> {
        Ok(Self { files: store.files_of(run).await?, room: MAX_TOTAL_BYTES })
    }

    /// Masks what has become known as a secret since the file was written.
    pub async fn read(&self, path: &str) -> Result<Option<Vec<u8>>> {
        Ok(self.files.read(path).await?.map(|content| secrets::scrub_bytes(&content).into_owned()))
    }

    pub async fn excerpt(&mut self, path: String) -> Result<Option<Excerpt>> {
        if self.room == 0 {
            let exists = self.files.paths().any(|listed| listed == path);
            return Ok(exists.then(|| Excerpt {
                path,
                bytes: None,
                text: String::new(),
                is_cut: true,
            }));
        }
        let excerpt = self.read(&path).await?.map(|content| Excerpt::of(path, &content));
        self.room = self.room.saturating_sub(excerpt.as_ref().map_or(0, |it| it.text.len()));
        Ok(excerpt)
    }
}

impl Excerpt {
    pub fn of(path: String, content: &[u8]) -> Self {
        let whole = String::from_utf8_lossy(content);
        let text = console::strip_ansi_codes(&shorten(&whole, MAX_EXCERPT_BYTES)).into_owned();
        Self { path, bytes: Some(content.len()), text, is_cut: whole.len() > MAX_EXCERPT_BYTES }
    }
}
