//! The one integration-test binary: each further one would cost a link of its own.

mod heavy;
mod proof;
mod sandbox;
mod support;
mod worktree;
