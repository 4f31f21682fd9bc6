//! Making new trees out of old ones, and comparing two versions of a file.

use std::ops::Range;
use std::path::PathBuf;

use anyhow::Result;
use git2::{DiffOptions, Patch};

use super::trees::{self, Entry, FILE};
use super::{Repo, TreeId};

/// What is to be at a path.
#[derive(Debug, Clone)]
pub enum Content {
    /// Whatever that tree has there, which may be nothing.
    From(TreeId),
    /// A file with these bytes, executable if it was so before.
    Bytes(Vec<u8>),
}

impl From<String> for Content {
    fn from(text: String) -> Self {
        Self::Bytes(text.into_bytes())
    }
}

/// Lines of the old version that were replaced by lines of the new. Both count from 0.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Replacement {
    pub old: Range<usize>,
    pub new: Range<usize>,
}

impl Repo {
    /// `tree` with other content at some paths.
    pub fn edit(
        &self,
        tree: TreeId,
        edits: impl IntoIterator<Item = (String, Content)>,
    ) -> Result<TreeId> {
        let edits: Vec<_> = edits.into_iter().collect();
        self.with(|git| {
            let stored = |(path, content): (String, Content)| {
                let path = PathBuf::from(path);
                let entry = match content {
                    Content::From(other) => trees::leaf_at(git, other, &path)?,
                    Content::Bytes(bytes) => {
                        let mode = trees::leaf_at(git, tree, &path)?.map_or(FILE, |it| it.mode);
                        Some(Entry { id: git.blob(&bytes)?, mode })
                    }
                };
                Ok((path, entry))
            };
            trees::rewrite(git, tree, &edits.into_iter().map(stored).collect::<Result<Vec<_>>>()?)
        })
    }
}

/// The stretches in which two texts differ, in order and without context.
pub fn replacements(old: &str, new: &str) -> Result<Vec<Replacement>> {
    let mut options = DiffOptions::new();
    options.context_lines(0).interhunk_lines(0).force_text(true).indent_heuristic(true);
    let patch =
        Patch::from_buffers(old.as_bytes(), None, new.as_bytes(), None, Some(&mut options))?;
    // Git counts from 1, and places an empty range after the line that it names.
    let lines = |start: u32, count: u32| {
        let first = (start - count.min(1)) as usize;
        first..first + count as usize
    };
    (0..patch.num_hunks())
        .map(|index| {
            let (hunk, _) = patch.hunk(index)?;
            Ok(Replacement {
                old: lines(hunk.old_start(), hunk.old_lines()),
                new: lines(hunk.new_start(), hunk.new_lines()),
            })
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn undoing_every_replacement_gives_the_old_text(old in "[ab\n]{0,30}", new in "[ab\n]{0,30}") {
            let old_lines: Vec<_> = old.split_inclusive('\n').collect();
            let mut lines: Vec<_> = new.split_inclusive('\n').collect();
            for change in replacements(&old, &new).unwrap().into_iter().rev() {
                lines.splice(change.new, old_lines[change.old].iter().copied());
            }
            prop_assert_eq!(lines.concat(), old);
        }
    }
}
