//! What a node made, as its checkpoint stores it.

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::event::Event;
use crate::recipe::{Node, Plan};
use crate::store::{BlindTest, Dispatch, Ending, Output, Point, RunId, Store};
use crate::text::{count, one_line};
use crate::verdict::{GateResult, Level, Need, Outcome};
use crate::workspace::TreeId;

const MAX_SUMMARY_CHARS: usize = 200;

#[derive(Debug, Serialize, Deserialize)]
pub struct Made {
    pub product: Product,
    pub outputs: Vec<Output>,
    /// Each provider that was tried for it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub dispatches: Vec<Dispatch>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Product {
    Plan(Plan),
    Notes(String),
    Tests(Vec<BlindTest>),
    Edit(Edit),
    Gate {
        gate: Box<GateResult>,
        /// The checker's own JSON, which an edge's condition looks into.
        answer: Option<Value>,
    },
    Child {
        edit: Option<Edit>,
        gate: Box<GateResult>,
        approvals: usize,
    },
    Question(String),
    Halt(Halt),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Edit {
    pub tree: TreeId,
    pub account: String,
    pub summary: String,
}

/// Why a node cannot go on. It says nothing about any patch.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Halt {
    pub cause: String,
    pub next_step: String,
    #[serde(default)]
    pub is_over_budget: bool,
}

impl Halt {
    pub const MEND: &str = "Mend that, and resume the run.";
    /// For an implementer that could work, and made nothing.
    pub const CLARIFY: &str =
        "Say more exactly what is wrong and what should happen, and start a new run.";

    pub fn is_giving_up(&self) -> bool {
        self.next_step == Self::CLARIFY
    }

    pub fn new(cause: String, next_step: &str) -> Self {
        Self { cause, next_step: next_step.to_owned(), is_over_budget: false }
    }
}

impl Product {
    pub fn edit(&self) -> Option<&Edit> {
        match self {
            Self::Edit(edit) | Self::Child { edit: Some(edit), .. } => Some(edit),
            _ => None,
        }
    }
}

impl From<Product> for Made {
    fn from(product: Product) -> Self {
        Self { product, outputs: Vec::new(), dispatches: Vec::new() }
    }
}

impl From<GateResult> for Made {
    fn from(gate: GateResult) -> Self {
        Product::Gate { gate: Box::new(gate), answer: None }.into()
    }
}

impl Made {
    pub fn event(&self, node: &Node, round: u32) -> Event {
        let node = node.name.clone();
        let summary = match &self.product {
            Product::Gate { gate, .. } | Product::Child { gate, .. } => {
                return Event::Gate { round, gate: gate.clone() };
            }
            Product::Halt(halt) => {
                return Event::NodeFailed { node, round, cause: halt.cause.clone() };
            }
            Product::Plan(Plan { objective: text, .. }) | Product::Notes(text) => text,
            Product::Tests(tests) => &wrote(tests),
            Product::Edit(edit) => &edit.summary,
            Product::Question(question) => &format!("asks: {question}"),
        };
        Event::NodeFinished { node, round, summary: one_line(summary, MAX_SUMMARY_CHARS) }
    }

    /// Failed if trying again on the same inputs could help. That an optional node failed is no reason
    /// to run again everything that came after it.
    pub fn ending(&self, node: &Node) -> Ending {
        let could_not_answer = match &self.product {
            Product::Halt(_) => true,
            Product::Gate { gate, .. } | Product::Child { gate, .. } => {
                let has_findings =
                    gate.findings.iter().any(|finding| finding.level == Level::Failure);
                gate.holds_delivery() || gate.outcome == Outcome::Unmeasured && !has_findings
            }
            _ => false,
        };
        if could_not_answer && node.need == Need::Required {
            Ending::Failed
        } else {
            Ending::Succeeded
        }
    }

    /// What a person is shown of a node that the run pauses after. One that did not succeed has nothing.
    pub fn account_for_review(&self) -> Option<String> {
        match &self.product {
            Product::Plan(plan) => Some(plan.objective.clone()),
            Product::Notes(notes) => Some(notes.clone()),
            Product::Tests(tests) => Some(wrote(tests)),
            Product::Edit(Edit { account, summary, .. }) => {
                Some(format!("{account}\n\nIt {summary}."))
            }
            Product::Gate { gate, .. } | Product::Child { gate, .. } => {
                (!gate.bars_proof()).then(|| gate.summary.clone())
            }
            Product::Question(_) | Product::Halt(_) => None,
        }
    }
}

/// Each execution of a node in `run`, oldest first, with the node's name.
pub async fn made_in(store: &Store, run: &RunId) -> Result<Vec<(String, Made)>> {
    let mut all = Vec::new();
    for checkpoint in store.checkpoints(run).await? {
        if let Point::Node(key) = checkpoint.point {
            all.push((key.node, serde_json::from_str(&checkpoint.output)?));
        }
    }
    Ok(all)
}

fn wrote(tests: &[BlindTest]) -> String {
    if tests.is_empty() {
        "wrote no test".to_owned()
    } else {
        format!("wrote {}", count(tests.len(), "test file"))
    }
}
