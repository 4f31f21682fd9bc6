//! Reading a kickoff from a file.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::Result;

use crate::fault::bad_input;
use crate::kickoff::{self, Kickoff};

pub fn read_kickoff(path: &Path) -> Result<Kickoff> {
    let place = path.display().to_string();
    let unreadable = |error| bad_input!("cannot read {place}: {error}");
    let (file, mut bytes) = (File::open(path).map_err(unreadable)?, Vec::new());
    // One byte past the limit is enough to have the file refused.
    file.take(kickoff::MAX_BYTES as u64 + 1).read_to_end(&mut bytes).map_err(unreadable)?;
    Kickoff::check_size(&place, bytes.len())?;
    let text = String::from_utf8(bytes)
        .map_err(|_| bad_input!("{place} is not UTF-8; save it as that"))?;
    Kickoff::parse(&place, &text)
}
