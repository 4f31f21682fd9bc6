//! What a run found, and the commits that it is given to judge.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::recipe::{Plan, Port};
use crate::verdict::{self, Finding, GateKind, GateResult, Obstacle, Outcome, Verdict};
use crate::workspace::{CommitId, TreeId};

/// An existing commit for a run to take up.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Revision {
    pub base: CommitId,
    pub head: CommitId,
    pub writer: Writer,
    pub overlay: Option<Overlay>,
    /// A model's review of this very patch, which need not be paid for again.
    pub reviews: Vec<GateResult>,
    /// What a person wants changed. With this the implementer goes on from `head`, and without it
    /// `head` is only judged.
    pub instructions: Option<String>,
    /// The parts of those that people with write access wrote themselves.
    #[serde(default)]
    pub wishes: Vec<String>,
    #[serde(default)]
    pub accepts_test_changes: bool,
    #[serde(default)]
    pub rounds: u32,
    pub account: Option<String>,
    #[serde(default)]
    pub carried: Carried,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Writer {
    Agent,
    /// A person's change is not bound by the kickoff's scope.
    Person,
}

/// Tests that count as evidence but are left out of the commit, because the scope says so.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Overlay {
    pub tree: TreeId,
    pub paths: Vec<String>,
}

/// What the gates found, for one base and one head.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Judgement {
    pub base: CommitId,
    /// Absent if the run never had a patch.
    pub head: Option<CommitId>,
    pub writer: Writer,
    pub overlay: Option<Overlay>,
    pub gates: Vec<GateResult>,
    pub rounds: u32,
    /// The implementer's own account. It is shown to people, and counts for nothing.
    pub account: Option<String>,
    /// Why the agents stopped early, if they did.
    pub halted: Option<String>,
    /// What the run needs to know before it can go on.
    pub question: Option<Question>,
    #[serde(default)]
    pub carried: Carried,
}

/// What nodes leave for later ones. It outlasts a walk, so that a revision is judged with it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Carried {
    pub plan: Option<Plan>,
    /// By node: the answer of a researcher that has no outputs.
    pub research: BTreeMap<String, String>,
    /// By node.
    pub outputs: BTreeMap<String, Vec<Output>>,
    /// The most approvals that the recipe of any child run asks for.
    pub approvals: usize,
    /// The planners and researchers that have done their part.
    pub finished: BTreeSet<String>,
    /// What was found of the work on its way, which judging the final patch cannot find again.
    pub interim: Vec<GateResult>,
    pub claims: Claims,
    /// By node. One that had its turn and wrote none has an empty entry.
    pub blind_tests: BTreeMap<String, Vec<BlindTest>>,
    /// The last tree on which a hidden variation failed.
    #[serde(default)]
    pub failed_variation: Option<TreeId>,
    /// `host:port` for each host that the proxy would not connect an agent to.
    pub refused_hosts: BTreeSet<String>,
}

/// A file of tests that was written without a sight of the patch.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct BlindTest {
    /// In the repository.
    pub path: String,
    #[serde(flatten)]
    pub kept: Kept,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Kept {
    Reproduction {
        text: String,
    },
    /// In the run directory, since rows may be pushed to where anyone can read them.
    Variation {
        file: String,
        sha256: String,
    },
}

impl Carried {
    /// What it keeps in the run directory.
    pub fn files(&self) -> impl Iterator<Item = &str> {
        let variations = self.blind_tests.values().flatten().filter_map(|test| match &test.kept {
            Kept::Variation { file, .. } => Some(file.as_str()),
            Kept::Reproduction { .. } => None,
        });
        self.outputs.values().flatten().map(|output| output.file.as_str()).chain(variations)
    }

    pub fn reproductions(&self) -> impl Iterator<Item = &BlindTest> {
        let all = self.blind_tests.values().flatten();
        all.filter(|test| matches!(test.kept, Kept::Reproduction { .. }))
    }
}

/// Which paths nodes have kept for themselves, or taken from each other.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Claims {
    /// Paths that two nodes wrote, of which neither waits for the other.
    pub clashes: Vec<Finding>,
    /// By path: the node that sealed it.
    pub seals: BTreeMap<String, String>,
    /// By a path that a node changed without leave: why it had none, and the hash that it had, if any.
    pub trespasses: BTreeMap<String, (String, Option<String>)>,
}

/// An artifact that a node left on one of its ports.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Output {
    #[serde(flatten)]
    pub port: Port,
    /// Within the run directory.
    pub file: String,
    pub sha256: String,
    pub bytes: usize,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Question {
    /// What an answer names, so that it never counts for another question.
    pub id: String,
    pub node: String,
    pub text: String,
    /// The text is the node's work, which the recipe has a person look at. Otherwise the node asks.
    pub is_review: bool,
}

impl Revision {
    /// A person's commit, with no run before it.
    pub fn new(base: CommitId, head: CommitId) -> Self {
        Self {
            base,
            head,
            writer: Writer::Person,
            overlay: None,
            reviews: Vec::new(),
            instructions: None,
            wishes: Vec::new(),
            accepts_test_changes: false,
            rounds: 1,
            account: None,
            carried: Carried::default(),
        }
    }
}

impl Judgement {
    pub fn verdict(&self) -> Verdict {
        verdict::decide(&self.gates)
    }

    /// A patch that may hold a secret, or edit a workflow, must not leave the run directory.
    pub fn may_be_shown(&self) -> bool {
        self.question.is_none() && self.is_within_scope()
    }

    /// Whether the suite passes, though that proves nothing.
    pub fn is_merely_green(&self) -> bool {
        self.verdict() == Verdict::Vacuous
            && self.gates.iter().all(|gate| gate.obstacle != Some(Obstacle::NoTestPasses))
    }

    /// Not so where the scope gate did not get to run.
    pub fn is_within_scope(&self) -> bool {
        let mut scopes = self.gates.iter().filter(|gate| gate.kind == GateKind::Scope);
        scopes.all(|gate| gate.outcome == Outcome::Passed)
    }

    /// The same patch at `base` and `head`, to be run again but not reviewed again.
    pub fn revised(&self, base: CommitId, head: CommitId) -> Revision {
        let reviews = self.gates.iter().filter(|gate| gate.kind == GateKind::Reviewer);
        Revision {
            writer: self.writer,
            overlay: self.overlay.clone(),
            reviews: reviews.filter(|gate| gate.outcome != Outcome::Unmeasured).cloned().collect(),
            rounds: self.rounds,
            account: self.account.clone(),
            carried: self.carried.clone(),
            ..Revision::new(base, head)
        }
    }
}
