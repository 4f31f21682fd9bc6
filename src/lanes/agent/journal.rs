//! What a conversation has been told so far, so that after a crash it is not paid for again.
//!
//! The agent is a function of what it hears from the model and from its tools. Given the same
//! again, it takes the same steps and arrives where it was.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::chat::Heard;
use crate::secrets;

pub struct Journal {
    path: PathBuf,
    /// What an earlier process wrote, and this one has not come to yet.
    earlier: VecDeque<Entry>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Entry<H = Heard, T = String> {
    Model(H),
    Tool(T),
}

impl Journal {
    pub fn open(path: PathBuf) -> Result<Self> {
        let written = match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            read => read.with_context(|| format!("reading {}", path.display()))?,
        };
        let (mut earlier, mut sound_bytes) = (VecDeque::new(), 0);
        for line in written.split_inclusive(|&byte| byte == b'\n') {
            let entry = line.strip_suffix(b"\n").and_then(|line| serde_json::from_slice(line).ok());
            let Some(entry) = entry else {
                // The crash came in the middle of this line.
                File::options().write(true).open(&path)?.set_len(sound_bytes)?;
                break;
            };
            earlier.push_back(entry);
            sound_bytes += line.len() as u64;
        }
        Ok(Self { path, earlier })
    }

    pub fn is_replaying(&self) -> bool {
        !self.earlier.is_empty()
    }

    pub fn recall_model(&mut self) -> Option<Heard> {
        match self.earlier.pop_front()? {
            Entry::Model(heard) => Some(heard),
            Entry::Tool(_) => self.diverge(),
        }
    }

    pub fn recall_tool(&mut self) -> Option<String> {
        match self.earlier.pop_front()? {
            Entry::Tool(result) => Some(result),
            Entry::Model(_) => self.diverge(),
        }
    }

    /// Another version of the agent wrote it, so the rest is of no use.
    fn diverge<T>(&mut self) -> Option<T> {
        self.earlier.clear();
        None
    }

    pub fn note_model(&self, heard: &Heard) -> Result<()> {
        Ok(self.append(&Entry::Model(heard))?.sync_data()?)
    }

    pub fn note_tool(&self, result: &str) -> Result<()> {
        self.append(&Entry::Tool(result)).map(drop)
    }

    pub fn remove(&self) -> Result<()> {
        Ok(crate::workspace::remove_all(&self.path)?)
    }

    fn append(&self, entry: &Entry<&Heard, &str>) -> Result<File> {
        self.path.parent().map(fs::create_dir_all).transpose()?;
        let mut file = File::options().create(true).append(true).open(&self.path)?;
        file.write_all(secrets::scrub(&(serde_json::to_string(entry)? + "\n")).as_bytes())?;
        Ok(file)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_that_was_half_written_is_dropped_and_the_journal_goes_on() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("journal");
        fs::write(&path, "{\"tool\":\"first\"}\n{\"tool\":\"sec").unwrap();
        Journal::open(path.clone()).unwrap().note_tool("second").unwrap();

        let mut journal = Journal::open(path).unwrap();
        assert_eq!(
            std::iter::from_fn(|| journal.recall_tool()).collect::<Vec<_>>(),
            ["first", "second"]
        );
    }
}
