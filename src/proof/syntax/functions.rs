//! The named functions in a file, and the definitions of its tests.

use std::collections::BTreeSet;
use std::ops::Range;

use tree_sitter::Node;

use super::{
    Parsed, ancestors, attributes, children, code_in, field, is_call, is_function, is_string,
    lines_of, words,
};

#[derive(Debug, Clone)]
pub struct Function {
    pub name: String,
    /// The name within its classes and functions.
    pub path: String,
    /// With its decorators and attributes.
    pub lines: Range<usize>,
    /// Where its first statement, or the comment before that, begins.
    pub body_line: usize,
    /// The shape of its parameters and body, which a move or a new name leaves alone.
    pub shape: String,
    /// Whether it is written within a class, a type's `impl` or another function.
    pub has_owner: bool,
    /// For each parameter, whether the body may refer to it.
    pub uses: Vec<bool>,
}

/// Where a test may be written: a function, or a call such as `it("works", () => {})`.
#[derive(Debug, Clone)]
pub struct Definition {
    pub title: String,
    pub lines: Range<usize>,
    /// The function that is called to declare it.
    pub declarer: Option<String>,
    pub first_parameter: Option<String>,
}

impl Parsed {
    pub fn functions(&self) -> Vec<Function> {
        let function = |node: Node<'_>| {
            let name = self.function_name(node)?.to_owned();
            let owners = ancestors(node).filter_map(|outer| match outer.kind() {
                "impl_item" => field(outer, &["type"]),
                kind if kind.contains("class") || is_function(outer) => field(outer, &["name"]),
                _ => None,
            });
            let receiver =
                field(node, &["receiver"]).and_then(|list| field(list.named_child(0)?, &["type"]));
            let owners: Vec<_> =
                receiver.into_iter().chain(owners).map(|owner| self.text_of(owner)).collect();
            let body = field(node, &["body"])?;
            let parts = field(node, &["parameters"]).into_iter().chain([body]);
            Some(Function {
                path: format!("{name} in {}", owners.join(" in ")),
                name,
                has_owner: !owners.is_empty(),
                uses: self.uses(node, body),
                lines: extent(node),
                body_line: body.named_child(0).unwrap_or(body).start_position().row,
                shape: parts.map(|part| self.shape_of(part)).collect(),
            })
        };
        code_in(self.root()).filter(|node| is_function(*node)).filter_map(function).collect()
    }

    pub fn definitions(&self) -> Vec<Definition> {
        let definition = |node: Node<'_>| {
            let (title, declarer, function) = if is_function(node) {
                (self.function_name(node)?.to_owned(), None, node)
            } else {
                let arguments: Vec<_> = children(field(node, &["arguments"])?).collect();
                let title = self.literal(*arguments.first().filter(|first| is_string(**first))?)?;
                let body = *arguments.iter().find(|argument| is_function(**argument))?;
                let declarer = self.text_of(field(node, &["function"])?).to_owned();
                (title.replace('\\', ""), Some(declarer), body)
            };
            let parameters = field(function, &["parameters", "parameter"]);
            let first = parameters.and_then(|list| words(self.text_of(list)).next());
            let first_parameter = first.map(str::to_owned);
            Some(Definition { title, lines: extent(node), declarer, first_parameter })
        };
        let nodes = code_in(self.root()).filter(|node| is_function(*node) || is_call(*node));
        nodes.filter_map(definition).collect()
    }

    fn uses(&self, function: Node<'_>, body: Node<'_>) -> Vec<bool> {
        let body: BTreeSet<_> = words(self.text_of(body)).collect();
        let is_reflective = ["arguments", "locals", "super"].iter().any(|word| body.contains(word));
        let parameters = field(function, &["parameters"]).into_iter().flat_map(children);
        let is_used = |parameter| {
            is_reflective || words(self.text_of(parameter)).any(|word| body.contains(word))
        };
        parameters.map(is_used).collect()
    }

    /// A function's own name, or that of what it is assigned to.
    pub(super) fn function_name(&self, node: Node<'_>) -> Option<&str> {
        let name = field(node, &["name"]).or_else(|| {
            let holder = node.parent().filter(|parent| !is_function(*parent))?;
            field(holder, &["name", "left", "key", "property"])
                .filter(|_| !holder.kind().contains("binary"))
        })?;
        words(self.text_of(name)).last()
    }
}

fn extent(node: Node<'_>) -> Range<usize> {
    let decorated = node.parent().filter(|parent| parent.kind() == "decorated_definition");
    let first = decorated.or(attributes(node).last().copied()).unwrap_or(node);
    first.start_position().row..lines_of(node).end
}

#[cfg(test)]
mod tests {
    use super::*;

    fn paths(file: &str, text: &str) -> Vec<String> {
        Parsed::new(file, text).unwrap().functions().into_iter().map(|found| found.path).collect()
    }

    #[test]
    fn a_function_is_known_by_its_name_and_its_owner() {
        assert_eq!(paths("a.py", "class A:\n  def f(self): pass\n"), ["f in A"]);
        assert_eq!(paths("a.rs", "impl A { fn f() { let _ = x.map(|y| y); } }"), ["f in A"]);
        assert_eq!(paths("a.go", "package a\nfunc (a *A) F() {}\n"), ["F in *A"]);
        assert_eq!(paths("a.js", "exports.f = function () {}; x.map(y => y);"), ["f in "]);
        assert_eq!(paths("a.ts", "export const f = (n: number): number => n;"), ["f in "]);
    }

    #[test]
    fn a_call_with_a_title_and_a_function_defines_a_test() {
        let file = Parsed::new("a.js", "\nit('it\\'s so', (t) => {\n});\n").unwrap();
        let [test] = &file.definitions()[..] else { panic!("one definition") };
        assert_eq!((test.title.as_str(), &test.lines), ("it's so", &(1..3)));
    }
}
