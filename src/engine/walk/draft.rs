//! The patch as it grows out of several nodes' edits, and who wrote which file of it.

use std::collections::{HashMap, HashSet};

use anyhow::Result;

use crate::engine::nodes::Edit;
use crate::engine::session::Session;
use crate::engine::subject::Subject;
use crate::proof::is_test_side;
use crate::recipe::{NodeId, Remit};
use crate::store::Claims;
use crate::text::digest;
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
    /// The nodes whose edits it holds.
    pub editors: HashSet<NodeId>,
    owners: HashMap<String, NodeId>,
    pub claims: Claims,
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
            editors: HashSet::new(),
            owners: HashMap::new(),
            claims: Claims::default(),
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
                self.claims.clashes.push(Finding::new(Level::Failure, message).at(path, None));
            }
            if let Some(why) = self.forbids(node, path) {
                let before = repo.read(given, path)?.map(digest);
                self.claims.trespasses.entry(path.clone()).or_insert((why, before));
            } else if graph[node].seals {
                self.claims.seals.insert(path.clone(), graph[node].name.clone());
                self.claims.trespasses.remove(path);
            }
        }
        let own = changes.into_iter().map(|change| (change.path, Content::From(edit.tree)));
        let tree = if given == self.tree { edit.tree } else { repo.edit(self.tree, own)? };
        self.editors.insert(node);
        self.subject.take_if(|_| tree != self.tree);
        (self.tree, self.round, self.account) = (tree, round, Some(edit.account));
        Ok(())
    }

    fn forbids(&self, node: NodeId, path: &str) -> Option<String> {
        let graph = &self.session.recipe.graph;
        if let Some(owner) = self.claims.seals.get(path).filter(|owner| **owner != graph[node].name)
        {
            return Some(format!("`{owner}` has sealed it"));
        }
        let remit =
            graph[node].remit.filter(|remit| is_test_side(path) != (*remit == Remit::Tests))?;
        Some(format!("`{}` may change only {remit}", graph[node].name))
    }

    /// The files that were changed without leave, and have not been put back.
    pub fn trespasses(&self) -> Result<Vec<Finding>> {
        let (repo, mut findings) = (&self.session.site.repo, Vec::new());
        for (path, (why, before)) in &self.claims.trespasses {
            if *before != repo.read(self.tree, path)?.map(digest) {
                findings.push(
                    Finding::new(Level::Failure, format!("{why}; put it back as it was"))
                        .at(path, None),
                );
            }
        }
        Ok(findings)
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
