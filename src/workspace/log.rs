//! Reading a branch's recent history.

use std::collections::{HashSet, VecDeque};

use anyhow::Result;
use jiff::Timestamp;

use super::repo::found;
use super::{CommitId, Repo};

pub struct Logged {
    pub id: CommitId,
    /// The first, unless a shallow history ends here.
    pub parent: Option<CommitId>,
    pub message: String,
}

impl Repo {
    /// At most `limit` commits that were made `since` then, the nearest to `tip` first. A sorted
    /// walk by libgit2 would read the whole history first.
    pub fn log(&self, tip: CommitId, since: Timestamp, limit: usize) -> Result<Vec<Logged>> {
        self.with(|git| {
            let (mut pending, mut met) =
                (VecDeque::from([git.find_commit(tip.0)?]), HashSet::new());
            let mut log = Vec::new();
            while let Some(commit) = pending.pop_front().filter(|_| log.len() < limit) {
                if commit.time().seconds() < since.as_second() {
                    continue;
                }
                let mut first = None;
                for id in commit.parent_ids() {
                    let Some(parent) = found(git.find_commit(id))? else { continue };
                    first.get_or_insert(CommitId(id));
                    pending.extend(met.insert(id).then_some(parent));
                }
                let message = String::from_utf8_lossy(commit.message_bytes()).into_owned();
                log.push(Logged { id: CommitId(commit.id()), parent: first, message });
            }
            Ok(log)
        })
    }
}
