//! What added branches ask, and what fixed values they give.

use std::collections::BTreeSet;
use std::ops::Range;

use tree_sitter::Node;

use super::cases::{Guard, guarded, has_operator, is_entry};
use super::{Parsed, ancestors, code_in, field};
use crate::text::patterns;

patterns! {
    REFUSAL = r"(?-u)^[{\s]*(raise|throw|panic|bail|(return )?Err|return (?u:.*)(errors\.New|Errorf))\b";
}

/// A branch or an arm of a `match`, whatever it does.
#[derive(Debug, Clone)]
pub struct Branch {
    pub line: usize,
    /// The code that it asks about.
    pub subject: String,
    /// The literals that it wants things to be equal to, all at once.
    pub equal_to: BTreeSet<String>,
    /// The literals in its answer, if it does nothing but give a fixed one.
    pub answers: Option<BTreeSet<String>>,
    /// Whether it does nothing but raise or return an error.
    pub refuses: bool,
}

impl Parsed {
    /// Those that start on `lines`.
    pub fn branches(&self, lines: &Range<usize>) -> Vec<Branch> {
        let branch = |node: Node<'_>| {
            let (guard, body, is_pattern) = match guarded(node)? {
                (Guard::Condition(condition), body) => (condition, body, false),
                (Guard::Pattern(pattern), body) => (pattern, body, true),
            };
            let matched =
                ancestors(node).take(2).find_map(|outer| field(outer, &["subject", "value"]));
            let subject = self.text_of(matched.filter(|_| is_pattern).unwrap_or(guard)).to_owned();
            let is_choice = code_in(guard).any(|part| matches!(part.kind(), "or" | "||" | "|"));
            let equalities = code_in(guard).filter(|part| {
                *part == guard && is_pattern
                    || part.kind() == "let_condition"
                    || has_operator(*part, &["==", "==="])
            });
            let equal_to =
                equalities.filter(|_| !is_choice).flat_map(|part| self.literals_in(part));
            let answers = self.fixed_answer(body).map(|answer| self.literals_in(answer));
            let refuses = REFUSAL.is_match(self.text_of(body));
            Some(Branch {
                refuses,
                line: node.start_position().row,
                subject,
                equal_to: equal_to.collect(),
                answers,
            })
        };
        let nodes = self.code_on(lines).filter(|node| lines.contains(&node.start_position().row));
        nodes.filter(|node| !is_entry(*node)).filter_map(branch).collect()
    }

    /// The line and the literals of each fixed value that is returned on `lines`.
    pub fn fixed_returns(&self, lines: &Range<usize>) -> Vec<(usize, BTreeSet<String>)> {
        let returns = self.code_on(lines).filter(|node| {
            matches!(node.kind(), "return_statement" | "return_expression" | "block")
        });
        let values = returns.filter_map(|node| self.fixed_answer(node));
        let values = values.map(|value| (value.start_position().row, self.literals_in(value)));
        values.filter(|(line, _)| lines.contains(line)).collect()
    }
}
