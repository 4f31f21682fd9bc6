//! The patch as it grows out of several nodes' edits, and who wrote which file of it.

use std::collections::HashMap;

use anyhow::Result;

use crate::engine::nodes::Edit;
use crate::engine::session::Session;
use crate::engine::subject::Subject;
use crate::recipe::NodeId;
use crate::verdict::{Finding, Level};
use crate::workspace::{CommitId, Content, TreeId};

pub struct Draft<'a> {
    session: &'a Session<'a>,
    pub base: CommitId,
    pub base_tree: TreeId,
    /// The commit that the walk began with, if it was given one.
    revised: Option<Subject>,
    /// With the tests that the scope keeps out of the commit.
    pub tree: TreeId,
    /// Of `tree`, once something has asked for it.
    subject: Option<Subject>,
    pub account: Option<String>,
    /// The round of the last edit.
    pub round: u32,
    owners: HashMap<String, NodeId>,
    /// Paths that two nodes have claimed.
    pub clashes: Vec<Finding>,
    /// By path: the node that sealed it, and the tree that it left.
    seals: HashMap<String, (NodeId, TreeId)>,
}

impl<'a> Draft<'a> {
    pub fn new(session: &'a Session<'a>, revised: Option<Subject>) -> Result<Self> {
        let repo = &session.site.repo;
        let base = revised.as_ref().map_or(session.run.request.base, |subject| subject.base);
        let base_tree = repo.tree_of(base)?;
        Ok(Self {
            session,
            base,
            base_tree,
            tree: revised
                .as_ref()
                .map_or(Ok(base_tree), |subject| subject.tree_with_tests(repo))?,
            subject: revised.clone(),
            revised,
            account: None,
            round: 1,
            owners: HashMap::new(),
            clashes: Vec::new(),
            seals: HashMap::new(),
        })
    }

    /// Lays what `node` changed in `given` over whatever others have changed since.
    pub fn apply(&mut self, node: NodeId, round: u32, given: TreeId, edit: Edit) -> Result<()> {
        let (repo, graph) = (&self.session.site.repo, &self.session.recipe.graph);
        let changes = repo.changes(given, edit.tree)?;
        for path in changes.iter().map(|change| &change.path) {
            let is_ordered =
                |other: &NodeId| graph.leads_to(*other, node) || graph.leads_to(node, *other);
            if let Some(other) =
                self.owners.insert(path.clone(), node).filter(|other| !is_ordered(other))
            {
                let (first, second) = (&graph[other.min(node)].name, &graph[other.max(node)].name);
                let message = format!(
                    "`{first}` and `{second}` both claim it, and neither waits for the other"
                );
                self.clashes.push(Finding::new(Level::Failure, message).at(path, None));
            }
            if graph[node].seals && self.seals.get(path).is_none_or(|(owner, _)| *owner == node) {
                self.seals.insert(path.clone(), (node, edit.tree));
            }
        }
        let own = changes.into_iter().map(|change| (change.path, Content::From(edit.tree)));
        let tree = if given == self.tree { edit.tree } else { repo.edit(self.tree, own)? };
        self.subject.take_if(|_| tree != self.tree);
        (self.tree, self.round, self.account) = (tree, round, Some(edit.account));
        Ok(())
    }

    /// The sealed files that are no longer as their node left them.
    pub fn broken_seals(&self) -> Result<Vec<Finding>> {
        let (repo, mut broken) = (&self.session.site.repo, Vec::new());
        for (path, (owner, left)) in &self.seals {
            if repo.read(*left, path)? != repo.read(self.tree, path)? {
                let owner = &self.session.recipe.graph[*owner].name;
                let message = format!("`{owner}` has sealed it; put it back as it was");
                broken.push(Finding::new(Level::Failure, message).at(path, None));
            }
        }
        broken.sort_by(|one, other| one.file.cmp(&other.file));
        Ok(broken)
    }

    /// Absent while nothing differs from the base.
    pub fn subject(&mut self) -> Result<Option<Subject>> {
        if self.subject.is_none() && self.tree != self.base_tree {
            self.subject =
                Some(Subject::from_agents(self.session, self.tree, self.revised.as_ref())?);
        }
        Ok(self.subject.clone())
    }
}
