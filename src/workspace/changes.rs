//! The difference between two trees.

use anyhow::Result;
use git2::{Delta, Diff, DiffFormat, DiffOptions, Repository};

use super::{Repo, TreeId};

/// A rename is a deletion and an addition, so that both paths are accounted for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FileChange {
    pub path: String,
    pub kind: ChangeKind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ChangeKind {
    Added,
    Modified,
    Deleted,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct AddedLine {
    pub path: String,
    pub number: u32,
    pub text: String,
}

impl Repo {
    pub fn changes(&self, base: TreeId, head: TreeId) -> Result<Vec<FileChange>> {
        self.with(|git| {
            let diff = diff(git, base, head, DiffOptions::new().include_typechange(true))?;
            let changes = diff.deltas().map(|delta| FileChange {
                path: path_of(&delta),
                kind: match delta.status() {
                    Delta::Added => ChangeKind::Added,
                    Delta::Deleted => ChangeKind::Deleted,
                    _ => ChangeKind::Modified,
                },
            });
            Ok(changes.collect())
        })
    }

    /// A patch that `git apply` takes, binary files included.
    pub fn patch(&self, base: TreeId, head: TreeId) -> Result<Vec<u8>> {
        self.with(|git| {
            let mut patch = Vec::new();
            let diff = diff(git, base, head, DiffOptions::new().show_binary(true))?;
            diff.print(DiffFormat::Patch, |_, _, line| {
                if let marker @ ('+' | '-' | ' ') = line.origin() {
                    patch.push(marker as u8);
                }
                patch.extend(line.content());
                true
            })?;
            Ok(patch)
        })
    }

    /// Equal for two changes that differ only in where their lines fall.
    pub fn patch_id(&self, base: TreeId, head: TreeId) -> Result<String> {
        self.with(|git| {
            Ok(diff(git, base, head, &mut DiffOptions::new())?.patchid(None)?.to_string())
        })
    }

    /// Binary files count as text here, so that one odd byte hides nothing.
    pub fn added_lines(&self, base: TreeId, head: TreeId) -> Result<Vec<AddedLine>> {
        self.with(|git| {
            let mut added = Vec::new();
            let diff = diff(git, base, head, DiffOptions::new().force_text(true).context_lines(0))?;
            diff.print(DiffFormat::Patch, |delta, _, line| {
                if let ('+', Some(number)) = (line.origin(), line.new_lineno()) {
                    let text = String::from_utf8_lossy(line.content()).into_owned();
                    added.push(AddedLine { path: path_of(&delta), number, text });
                }
                true
            })?;
            Ok(added)
        })
    }
}

/// Whether `text` is a patch in git's format that changes something.
pub fn is_patch(text: &[u8]) -> bool {
    Diff::from_buffer(text).is_ok_and(|diff| diff.deltas().len() > 0)
}

pub(super) fn diff<'git>(
    git: &'git Repository,
    base: TreeId,
    head: TreeId,
    options: &mut DiffOptions,
) -> Result<Diff<'git>> {
    let (base, head) = (git.find_tree(base.0)?, git.find_tree(head.0)?);
    // The operator's `diff.noprefix` must not change what we store.
    options.old_prefix("a/")?.new_prefix("b/")?;
    Ok(git.diff_tree_to_tree(Some(&base), Some(&head), Some(options))?)
}

pub(super) fn path_of(delta: &git2::DiffDelta<'_>) -> String {
    String::from_utf8_lossy(delta.new_file().path_bytes().unwrap_or_default()).into_owned()
}
