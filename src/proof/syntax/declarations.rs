//! Lines that state something, as opposed to doing something: constants, tables, types, exports.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::sync::PoisonError;

use tree_sitter::Node;

use super::{Parsed, ancestors, children, code_in, field, is_call, is_function, is_string, words};

#[derive(Debug, Clone, Default)]
pub struct Declaration {
    /// What the lines give a value to.
    pub names: BTreeSet<String>,
    pub literals: BTreeSet<String>,
    /// Whether the value has behaviour of its own for a test to try, as a pattern or a class has.
    pub is_active: bool,
}

impl Parsed {
    /// What `lines` declare, or `None` if some of them are a function's working code.
    pub fn declaration(&self, lines: &Range<usize>) -> Option<Declaration> {
        let mut declaration = Declaration { literals: self.literals(lines), ..Default::default() };
        for token in self.tokens(lines) {
            if let Some(function) = ancestors(token).find(|outer| is_function(*outer)) {
                let name = self.function_name(function).filter(|_| is_constant(function))?;
                declaration.names.insert(name.to_owned());
                continue;
            }
            let Some(holder) = ancestors(token).find(|outer| is_holder(*outer)) else { continue };
            let name =
                field(holder, &["left", "name"]).and_then(|name| words(self.text_of(name)).last());
            let name =
                name.filter(|name| *name != "exports" && !holder.kind().starts_with("import"));
            declaration
                .names
                .extend(name.or_else(|| self.exported_name(token, holder)).map(str::to_owned));
            let mut known = self.activity.lock().unwrap_or_else(PoisonError::into_inner);
            let is_active = || code_in(holder).any(|node| self.is_active(node));
            declaration.is_active |= *known.entry(holder.id()).or_insert_with(is_active);
        }
        Some(declaration)
    }

    /// An import that the file itself uses is a repair, and not something on offer.
    fn exported_name(&self, token: Node<'_>, holder: Node<'_>) -> Option<&str> {
        let name = self.text_of(token);
        let count = || {
            let mut counts = HashMap::new();
            for node in code_in(self.root()).filter(|node| node.kind() == "identifier") {
                *counts.entry(self.text_of(node).to_owned()).or_default() += 1;
            }
            counts
        };
        let own = usize::from(token.kind() == "identifier");
        let is_used =
            || self.identifiers.get_or_init(count).get(name).is_some_and(|all| *all > own);
        let is_repair = || holder.kind().starts_with("import") && is_used();
        (token.kind().contains("identifier") && !is_repair()).then_some(name)
    }

    fn is_active(&self, node: Node<'_>) -> bool {
        let is_pattern = is_string(node) && self.text_of(node).contains(['\\', '[', '^', '|', '{']);
        is_pattern || is_call(node) || node.kind() == "regex" || node.kind().contains("class")
    }
}

fn is_holder(node: Node<'_>) -> bool {
    matches!(
        node.kind(),
        "assignment"
            | "assignment_expression"
            | "variable_declarator"
            | "const_item"
            | "static_item"
            | "const_spec"
            | "var_spec"
            | "class_definition"
            | "class_declaration"
            | "import_statement"
            | "import_from_statement"
            | "export_statement"
    )
}

/// A function that takes nothing and names nothing is a constant in other clothes.
fn is_constant(function: Node<'_>) -> bool {
    let takes_nothing =
        field(function, &["parameters"]).is_some_and(|list| children(list).count() == 0);
    let names_nothing = |body| {
        !code_in(body).any(|node| node.kind().contains("identifier") || node.kind() == "this")
    };
    takes_nothing && field(function, &["body"]).is_some_and(names_nothing)
}
