//! What a test passes to the code that it tests, as opposed to what it expects back.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use tree_sitter::Node;

use super::{Language, Parsed, ancestors, code_in, field, is_call, is_function};
use crate::text::patterns;

patterns! {
    /// Functions that declare tests or compare results, and so take expected values.
    CHECKER = r"(?xi-u) assert | expect | equal | raises | throws | warns | match | contain | includes
        | (starts|ends)_?with | parametrize | errorf | fatal | ^(test|it|describe|is|same|ok|eq|run|check\w*)$
        | ^(?-i:to[A-Z])";
}

#[derive(Debug, Clone)]
pub struct Call {
    pub callee: String,
    /// The literals among its arguments, and behind those of its arguments that are variables.
    pub inputs: BTreeSet<String>,
}

impl Parsed {
    pub fn calls(&self, lines: &Range<usize>) -> Vec<Call> {
        let mut calls = BTreeMap::new();
        let mut variables = BTreeMap::new();
        for node in self.code_on(lines) {
            if let Some((name, value)) = self.assignment(node) {
                variables.insert(name, value);
            }
            let known = variables.get(self.text_of(node)).into_iter().flatten().cloned();
            let values: Vec<_> = self.literal(node).into_iter().chain(known).collect();
            if !values.is_empty()
                && let Some((arguments, callee)) = self.receiver(node)
            {
                let new = || Call { callee: callee.to_owned(), inputs: BTreeSet::new() };
                calls.entry(arguments).or_insert_with(new).inputs.extend(values);
            }
        }
        calls.into_values().collect()
    }

    /// A variable that is given plain data, with the literals in it.
    fn assignment(&self, node: Node<'_>) -> Option<(&str, Vec<String>)> {
        let kinds =
            ["assignment", "variable_declarator", "let_declaration", "short_var_declaration"];
        let name =
            kinds.contains(&node.kind()).then(|| field(node, &["left", "name", "pattern"]))??;
        let value = field(node, &["right", "value"])?;
        let is_data = !code_in(value).any(|part| is_call(part) || is_function(part));
        let literals = code_in(value).filter_map(|part| self.literal(part)).filter(|_| is_data);
        Some((self.text_of(name), literals.collect()))
    }

    /// Where the arguments that hold `value` start, and whose they are. This goes by the text,
    /// since the calls within a Rust macro are not parsed. Constructors only wrap their values.
    fn receiver(&self, value: Node<'_>) -> Option<(usize, &str)> {
        let enclosing = ancestors(value).take_while(|outer| !is_function(*outer));
        let lists = enclosing
            .filter(|outer| matches!(outer.kind(), "argument_list" | "arguments" | "token_tree"));
        let mut callees = lists.filter(|list| self.text_of(*list).starts_with('(')).map(|list| {
            let before = self.text[..list.start_byte()].trim_end_matches('!');
            let name = before.rsplit(|c: char| !c.is_alphanumeric() && c != '_').next();
            (list.start_byte(), name.unwrap_or_default())
        });
        // In Go, every exported function starts with a capital.
        let is_constructor =
            |name: &str| self.language != Language::Go && name.starts_with(char::is_uppercase);
        let nearest = callees.find(|(_, name)| !name.is_empty() && !is_constructor(name));
        nearest.filter(|(_, name)| !CHECKER.is_match(name))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tests_inputs_are_told_from_what_it_expects() {
        let forms = [
            ("a.py", "self.assertEqual(lib.f('a', [7]), ('b', 8))"),
            ("a.py", "x = 'a'\nwant = 'b'\nassert f(x, Box(7)) == want"),
            ("a.js", "it('works', () => { expect(f('a', 7)).toBe('b'); });"),
            ("a.rs", "fn t() { assert_eq!(m::f(\"a\", vec![7]), Some(8)); }"),
            ("a.go", "package a\nfunc T() {\n\tif f(\"a\", 7) != 8 {\n\t\tt.Errorf(\"b\")\n\t}\n}"),
        ];
        for (path, text) in forms {
            let calls = Parsed::new(path, text).unwrap().calls(&(0..9));
            let calls: Vec<_> =
                calls.iter().map(|call| format!("{} {:?}", call.callee, call.inputs)).collect();
            assert_eq!(calls, [r#"f {"7", "a"}"#], "{text}");
        }
    }
}
