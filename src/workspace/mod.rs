//! Git: repositories, trees and the directories in which they are worked on.
//!
//! Nothing here runs a git program, hook or filter, and nothing follows a link in a worktree.

mod attached;
mod bundle;
mod changes;
mod checkout;
mod copy;
mod edit;
mod files;
mod id;
mod ignored;
mod inventory;
mod log;
mod parcel;
mod remote;
mod repo;
mod trees;
mod worktree;
mod writer;

pub use attached::{LfsPointer, MAX_NESTING, Submodule};
pub use changes::{AddedLine, ChangeKind, FileChange, is_patch};
pub use checkout::Checkout;
pub use copy::{Links, copy_tree, entries};
pub use edit::{Content, Replacement, replacements};
pub use files::{lock, lock_beside, remove_all};
pub use id::{CommitId, TreeId};
pub use inventory::Survey;
pub use log::Logged;
pub use remote::{PushRefused, Remote, is_forbidden, is_missing, is_server_error, is_unreachable};
pub use repo::{Author, Repo};
pub use worktree::Worktree;

/// Starts libgit2 now, and not at its first use.
pub fn start_git() -> anyhow::Result<()> {
    Ok(git2::Config::new().map(drop)?)
}
