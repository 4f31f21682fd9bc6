//! Carrying a run's trees to another machine, and keeping small files in a commit.

use std::collections::{BTreeMap, HashSet};
use std::io::Write;

use anyhow::Result;
use git2::{Buf, ObjectType, Oid, Repository, TreeWalkMode, TreeWalkResult};

use super::repo::found;
use super::trees::FILE;
use super::{CommitId, Repo, TreeId};

impl Repo {
    /// A git pack of the trees and commits with these `ids`, less what the tree of `base` has and
    /// without their history. Ids of anything else are passed over.
    pub fn pack(&self, base: CommitId, ids: &[String]) -> Result<Vec<u8>> {
        self.with(|git| {
            let mut known = HashSet::new();
            contents(git, git.find_commit(base.0)?.tree_id(), &mut known)?;
            let mut pack = git.packbuilder()?;
            for id in ids {
                let TreeId(id) = id.parse()?;
                let Some(object) = found(git.find_object(id, None))? else { continue };
                let Ok(tree) = object.peel_to_tree() else { continue };
                for id in contents(git, tree.id(), &mut known)?.into_iter().chain([id]) {
                    pack.insert_object(id, None)?;
                }
            }
            let mut bytes = Buf::new();
            pack.write_buf(&mut bytes)?;
            Ok(bytes.to_vec())
        })
    }

    pub fn unpack(&self, pack: &[u8]) -> Result<()> {
        self.with(|git| {
            let odb = git.odb()?;
            let mut writer = odb.packwriter()?;
            writer.write_all(pack)?;
            writer.commit()?;
            Ok(())
        })
    }

    /// A tree of these files, with no directories.
    pub fn flat_tree(&self, files: &BTreeMap<String, Vec<u8>>) -> Result<TreeId> {
        self.with(|git| {
            let mut tree = git.treebuilder(None)?;
            for (name, content) in files {
                tree.insert(name, git.blob(content)?, FILE.cast_signed())?;
            }
            Ok(TreeId(tree.write()?))
        })
    }

    pub fn message_and_parents(&self, commit: CommitId) -> Result<(String, Vec<CommitId>)> {
        self.with(|git| {
            let commit = git.find_commit(commit.0)?;
            let message = String::from_utf8_lossy(commit.message_bytes()).into_owned();
            Ok((message, commit.parent_ids().map(CommitId).collect()))
        })
    }

    pub fn has(&self, commit: CommitId) -> Result<bool> {
        self.with(|git| Ok(found(git.find_commit(commit.0))?.is_some()))
    }
}

/// The objects of `tree` that are not yet `known`, which they are from now on.
fn contents(git: &Repository, tree: Oid, known: &mut HashSet<Oid>) -> Result<Vec<Oid>> {
    let mut new = Vec::from_iter(known.insert(tree).then_some(tree));
    git.find_tree(tree)?.walk(TreeWalkMode::PreOrder, |_, entry| {
        if entry.kind() == Some(ObjectType::Commit) || !known.insert(entry.id()) {
            return TreeWalkResult::Skip;
        }
        new.push(entry.id());
        TreeWalkResult::Ok
    })?;
    Ok(new)
}
