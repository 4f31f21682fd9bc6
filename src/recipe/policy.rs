//! What holds for a run as a whole.

use std::collections::BTreeSet;

use globset::GlobMatcher;
use serde::{Deserialize, Serialize};

use super::Escalation;
use super::written::{ArtifactKind, Risk, TaskClass};
use crate::config::DeliveryKind;
use crate::verdict::GateKind;

#[derive(Debug, Clone)]
pub struct Policy {
    /// How many people must approve a delivery.
    pub approvals: usize,
    /// Each is listed in the report, also if it has nothing to check.
    pub named_gates: BTreeSet<GateKind>,
    pub budget_usd: Option<f64>,
    pub max_rounds: u32,
    pub max_depth: u32,
    pub max_children: u32,
    /// For a failed check that has no edge of its own.
    pub escalation: Option<Escalation>,
    pub rollback: Rollback,
    pub delivery: DeliveryKind,
    pub needs_dependencies: bool,
}

/// Where unproven work is kept, beside the run directory.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Rollback {
    Revert,
    KeepBranch,
}

/// What the patch must be.
#[derive(Debug, Clone)]
pub struct Contract {
    pub kind: ArtifactKind,
    pub files: Vec<GlobMatcher>,
    /// Empty if any file may change.
    pub allowed: Vec<GlobMatcher>,
    pub max_bytes: Option<usize>,
}

/// What a task class demands of its runs.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Terms {
    pub gates: Vec<String>,
    pub risk: Risk,
    pub budget_usd: Option<f64>,
}

impl Contract {
    /// What the patch must hold a file of, and the endings of such files.
    pub fn wanted_files(&self) -> Option<(&'static str, &'static [&'static str])> {
        match self.kind {
            ArtifactKind::Patch | ArtifactKind::Data | ArtifactKind::Composite => None,
            ArtifactKind::Prose | ArtifactKind::DocPatch | ArtifactKind::Plan => Some((
                "text document",
                &["", "md", "mdx", "markdown", "rst", "adoc", "txt", "html", "tex", "org"],
            )),
            ArtifactKind::Image => Some(("image", &["png", "jpg", "jpeg", "gif", "svg", "webp"])),
        }
    }

    pub(super) fn has_terms(&self) -> bool {
        self.wanted_files().is_some()
            || !self.files.is_empty()
            || !self.allowed.is_empty()
            || self.max_bytes.is_some()
    }
}

impl Terms {
    pub(super) fn of(class: &TaskClass) -> Self {
        Self {
            gates: class.default_gates.clone(),
            risk: class.risk_class,
            budget_usd: class.budget_cap_usd.filter(|cap| *cap > 0.0),
        }
    }

    /// The stricter of the two in every respect.
    #[must_use]
    pub fn and(mut self, other: &Self) -> Self {
        self.gates.extend_from_slice(&other.gates);
        self.risk = self.risk.max(other.risk);
        self.budget_usd = self.budget_usd.into_iter().chain(other.budget_usd).reduce(f64::min);
        self
    }
}
