//! Reading and rewriting git trees, at a cost that goes by what differs and not by their size.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use git2::{Oid, Repository};

use super::TreeId;

pub const FILE: u32 = 0o100_644;
pub const EXECUTABLE: u32 = 0o100_755;
pub const LINK: u32 = 0o120_000;
pub const SUBMODULE: u32 = 0o160_000;
const DIRECTORY: u32 = 0o040_000;

/// A tree may name one subtree many times over, and so stand for any number of files.
const MAX_FILES: usize = 2_000_000;
/// Linux opens no longer one.
const MAX_PATH_BYTES: usize = 4096;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Entry {
    pub id: Oid,
    pub mode: u32,
}

/// Files, links and submodules, in no order.
pub type Listing = Vec<(PathBuf, Entry)>;

/// What is to be at a path, which may be nothing.
pub type Edit = (PathBuf, Option<Entry>);

impl Entry {
    fn subtree(self) -> Option<Oid> {
        (self.mode == DIRECTORY).then_some(self.id)
    }

    fn leaf(self) -> Option<Self> {
        (self.mode != DIRECTORY).then_some(self)
    }
}

impl From<git2::TreeEntry<'_>> for Entry {
    fn from(entry: git2::TreeEntry<'_>) -> Self {
        Self { id: entry.id(), mode: entry.filemode().cast_unsigned() }
    }
}

pub fn list(git: &Repository, tree: TreeId) -> Result<Listing> {
    let edits = edits_between(git, None, tree)?.into_iter();
    Ok(edits.filter_map(|(path, entry)| Some((path, entry?))).collect())
}

/// The file, link or submodule at `path`.
pub fn leaf_at(git: &Repository, tree: TreeId, path: &Path) -> Result<Option<Entry>> {
    let mut names = path.as_os_str().as_bytes().split(|byte| *byte == b'/');
    if !names.all(|name| is_plain_name(name) && !name.contains(&0)) {
        return Ok(None);
    }
    let entry = super::repo::found(git.find_tree(tree.0)?.get_path(path))?;
    Ok(entry.map(Entry::from).and_then(Entry::leaf))
}

/// The edits that turn `old` into `new`. Fails on a path that could lead out of a worktree.
pub fn edits_between(git: &Repository, old: Option<TreeId>, new: TreeId) -> Result<Vec<Edit>> {
    let (mut edits, mut visited) = (Vec::new(), 0);
    let mut pending = vec![(PathBuf::new(), [old.map(|old| old.0), Some(new.0)])];
    while let Some((dir, ids)) = pending.pop() {
        let [old, new] = ids.map(|id| id.map(|id| git.find_tree(id)).transpose());
        let mut pairs = HashMap::<_, [Option<Entry>; 2]>::new();
        for (side, tree) in [old?, new?].iter().enumerate() {
            for entry in tree.iter().flatten() {
                let name = OsStr::from_bytes(entry.name_bytes()).to_owned();
                ensure!(
                    is_plain_name(name.as_bytes()),
                    "the tree has a forbidden path: {}",
                    dir.join(name).display()
                );
                pairs.entry(name).or_default()[side] = Some(entry.into());
            }
        }
        for (name, sides) in pairs.into_iter().filter(|(_, [old, new])| old != new) {
            let path = dir.join(name);
            visited += 1;
            ensure!(visited <= MAX_FILES, "the tree has more than the limit of {MAX_FILES} files");
            ensure!(
                path.as_os_str().len() <= MAX_PATH_BYTES,
                "the tree has a path that is longer than the limit of {MAX_PATH_BYTES} bytes"
            );
            let subtrees = sides.map(|side| side.and_then(Entry::subtree));
            if subtrees != [None, None] {
                pending.push((path.clone(), subtrees));
            }
            let [old, new] = sides.map(|side| side.and_then(Entry::leaf));
            if old != new {
                edits.push((path, new));
            }
        }
    }
    Ok(edits)
}

fn is_plain_name(name: &[u8]) -> bool {
    !matches!(name, b"" | b"." | b"..")
        && !name.contains(&b'/')
        && !name.eq_ignore_ascii_case(b".git")
}

/// `tree` with `edits` made. A new file replaces whatever is in its way.
pub fn rewrite(git: &Repository, tree: TreeId, edits: &[Edit]) -> Result<TreeId> {
    if edits.is_empty() {
        return Ok(tree);
    }
    let edits = edits.iter().map(|(path, entry)| (path.as_path(), *entry));
    Ok(TreeId(rewritten(git, Some(tree.0), edits.collect())?.write()?))
}

fn rewritten<'git>(
    git: &'git Repository,
    tree: Option<Oid>,
    edits: Vec<(&Path, Option<Entry>)>,
) -> Result<git2::TreeBuilder<'git>> {
    let mut builder = git.treebuilder(tree.map(|id| git.find_tree(id)).transpose()?.as_ref())?;
    let (mut own, mut nested) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
    for (path, entry) in edits {
        let mut parts = path.iter();
        match (parts.next(), parts.as_path()) {
            (Some(name), rest) if rest != Path::new("") => {
                nested.entry(name).or_default().push((rest, entry));
            }
            _ => own.push((path, entry)),
        }
    }
    for (name, edits) in nested {
        let old = builder.get(name)?.map(Entry::from).and_then(Entry::subtree);
        let new = rewritten(git, old, edits)?;
        if !new.is_empty() {
            builder.insert(name, new.write()?, DIRECTORY.cast_signed())?;
        } else if old.is_some() {
            builder.remove(name)?;
        }
    }
    for (name, entry) in own {
        if let Some(Entry { id, mode }) = entry {
            builder.insert(name, id, mode.cast_signed())?;
        } else if builder.get(name)?.map(Entry::from).and_then(Entry::leaf).is_some() {
            builder.remove(name)?;
        }
    }
    Ok(builder)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn in_memory() -> (tempfile::TempDir, Repository, TreeId) {
        let dir = tempfile::tempdir().unwrap();
        let git = Repository::init_bare(&dir).unwrap();
        git.odb().unwrap().add_new_mempack_backend(i32::MAX).unwrap();
        let empty = TreeId(git.treebuilder(None).unwrap().write().unwrap());
        (dir, git, empty)
    }

    #[test]
    fn a_tree_that_could_lead_out_of_a_worktree_is_refused() {
        let (_dir, git, empty) = in_memory();
        for (entries, why) in [
            (["120000 a\0", "40000 a\0"], "duplicate"),
            (["40000 ..\0", "40000 a\0"], "forbidden path: .."),
            (["40000 .Git\0", "40000 a\0"], "forbidden path: .Git"),
        ] {
            let raw = entries.map(|entry| [entry.as_bytes(), empty.0.as_bytes()].concat()).concat();
            let tree = git.odb().unwrap().write(git2::ObjectType::Tree, &raw).unwrap();
            let refusal = list(&git, TreeId(tree)).unwrap_err().to_string();
            assert!(refusal.contains(why), "{refusal}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        /// The paths are few, so that files often turn into directories and back.
        #[test]
        fn the_edits_between_two_trees_turn_one_into_the_other(
            files in prop::array::uniform2(prop::collection::vec(("[ab](/[ab]){0,2}", 0..2_u8), 0..6))
        ) {
            let (_dir, git, empty) = in_memory();
            let [old, new] = files.map(|files| {
                files.into_iter().fold(empty, |tree, (path, byte)| {
                    let entry = Entry { id: git.blob(&[byte]).unwrap(), mode: FILE };
                    rewrite(&git, tree, &[(path.into(), Some(entry))]).unwrap()
                })
            });
            let edits = edits_between(&git, Some(old), new).unwrap();
            prop_assert_eq!(rewrite(&git, old, &edits).unwrap(), new);
            for (path, entry) in edits {
                prop_assert_ne!(leaf_at(&git, old, &path).unwrap(), entry);
            }
        }
    }
}
