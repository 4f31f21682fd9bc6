//! Telling a tree's test side from its source, and joining one tree's with another's.

mod inline;
mod manifest;
mod role;

use std::collections::BTreeSet;

use anyhow::Result;

pub use self::inline::test_lines;
pub use self::role::Role;
use crate::workspace::{ChangeKind, Content, FileChange, Repo, TreeId};

/// The roles of files in one change: what their paths say, and what only the repository knows.
pub struct Layout {
    repo: Repo,
    /// Scripts and settings that the test command names.
    harness: BTreeSet<String>,
    /// Files that a runner found tests in, and Rust files that are compiled for tests only.
    tests: BTreeSet<String>,
}

impl Layout {
    pub fn new(
        repo: &Repo,
        [base, head]: [TreeId; 2],
        changes: &[FileChange],
        harness: BTreeSet<String>,
        mut tests: BTreeSet<String>,
    ) -> Result<Self> {
        for FileChange { path, kind } in changes {
            let tree = if *kind == ChangeKind::Added { head } else { base };
            if inline::is_test_module(path, |file| repo.read_text(tree, file))? {
                tests.insert(path.clone());
            }
        }
        Ok(Self { repo: repo.clone(), harness, tests })
    }

    pub fn role(&self, path: &str) -> Role {
        match Role::of(path) {
            Role::Source if self.harness.contains(path) => Role::Harness,
            Role::Source if self.tests.contains(path) => Role::Test,
            role => role,
        }
    }

    /// The tree with the source of `source` and the test side of `tests`.
    pub fn blend(&self, source: TreeId, tests: TreeId) -> Result<TreeId> {
        let mut edits = Vec::new();
        for FileChange { path, .. } in self.repo.changes(source, tests)? {
            let blend_text = match self.role(&path) {
                Role::Test | Role::Harness => {
                    edits.push((path, Content::From(tests)));
                    continue;
                }
                Role::Manifest => manifest::blend,
                Role::Source if inline::is_rust(&path) => inline::blend,
                _ => continue,
            };
            let (ours, theirs) =
                (self.repo.read_text(source, &path)?, self.repo.read_text(tests, &path)?);
            if let Some(ours) = ours {
                let blended = blend_text(&path, &ours, theirs.as_deref());
                edits.extend(blended.map(|text| (path, text.into())));
            }
        }
        self.repo.edit(source, edits)
    }
}
