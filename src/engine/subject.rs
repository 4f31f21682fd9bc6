//! The commit that the gates judge.

use anyhow::Result;
use serde::Serialize;

use super::scope;
use super::session::Session;
use crate::store::{Overlay, Revision, Writer};
use crate::workspace::{CommitId, Content, Repo, TreeId};

#[derive(Debug, Clone, Serialize)]
pub struct Subject {
    pub base: CommitId,
    pub head: CommitId,
    pub tree: TreeId,
    pub writer: Writer,
    pub overlay: Option<Overlay>,
    /// The scope binds what has changed since this commit, and not a person's work before it.
    pub scoped_from: CommitId,
}

impl Subject {
    pub fn of(repo: &Repo, revision: &Revision) -> Result<Self> {
        let Revision { base, head, writer, .. } = *revision;
        let scoped_from = if writer == Writer::Person { head } else { base };
        Ok(Self {
            base,
            head,
            tree: repo.tree_of(head)?,
            writer,
            overlay: revision.overlay.clone(),
            scoped_from,
        })
    }

    /// Commits what the agents left, on top of the `revised` commit if they were given one, less any
    /// tests that the scope keeps out.
    pub fn from_agents(
        session: &Session<'_>,
        edited: TreeId,
        revised: Option<&Self>,
    ) -> Result<Self> {
        let (repo, start) = (&session.site.repo, session.run.request.base);
        let (base, writer, scoped_from) = revised
            .map_or((start, Writer::Agent, start), |it| (it.base, it.writer, it.scoped_from));
        // A commit that was never shown may hold a secret, so it must not become history.
        let parent = revised.filter(|_| session.run.branch.is_some()).map_or(base, |it| it.head);
        let before = repo.tree_of(scoped_from)?;
        let paths = scope::Rules::of(session, base)?.evidence_only(&repo.changes(before, edited)?);
        let tree =
            repo.edit(edited, paths.iter().map(|path| (path.clone(), Content::From(before))))?;
        let overlay = (!paths.is_empty()).then_some(Overlay { tree: edited, paths });
        let head = if tree == repo.tree_of(parent)? && parent != base {
            parent
        } else {
            session.commit(tree, parent)?
        };
        Ok(Self { base, head, tree, writer, overlay, scoped_from })
    }

    /// The tests that are evidence but are not committed, with their content.
    pub fn extra_tests(&self, repo: &Repo) -> Result<Vec<(String, Vec<u8>)>> {
        let mut tests = Vec::new();
        if let Some(Overlay { tree, paths }) = &self.overlay {
            for path in paths {
                tests.extend(repo.read(*tree, path)?.map(|content| (path.clone(), content)));
            }
        }
        Ok(tests)
    }

    /// What an agent is shown: the patch together with the tests that were written for it.
    pub fn tree_with_tests(&self, repo: &Repo) -> Result<TreeId> {
        let tests = self.overlay.iter().flat_map(|Overlay { tree, paths }| {
            paths.iter().map(|path| (path.clone(), Content::From(*tree)))
        });
        repo.edit(self.tree, tests)
    }
}
