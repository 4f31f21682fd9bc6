//! Reading Python, JavaScript, TypeScript, Rust and Go, through tree-sitter.
//!
//! The grammars mostly name alike things differently, so one list of node kinds serves them all.

mod branches;
mod calls;
mod cases;
mod declarations;
mod functions;
mod mutants;
mod text;

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::path::Path;
use std::sync::{Mutex, OnceLock};

use tree_sitter::{Node, Parser, Point, Tree};

pub use self::branches::Branch;
pub use self::calls::Call;
pub use self::cases::Case;
pub use self::declarations::Declaration;
pub use self::functions::{Definition, Function};
pub use self::mutants::Mutant;
pub use self::text::Text;

/// A syntax tree takes many times the room of its text.
const MAX_FILE_BYTES: usize = 4 << 20;
const ALL_LINES: Range<usize> = 0..usize::MAX;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Language {
    Python,
    JavaScript,
    TypeScript,
    Tsx,
    Rust,
    Go,
}

impl Language {
    pub fn of(path: &str) -> Option<Self> {
        Some(match Path::new(path).extension()?.to_str()? {
            "py" => Self::Python,
            "js" | "cjs" | "mjs" | "jsx" => Self::JavaScript,
            "ts" | "cts" | "mts" => Self::TypeScript,
            "tsx" => Self::Tsx,
            "rs" => Self::Rust,
            "go" => Self::Go,
            _ => return None,
        })
    }

    fn grammar(self) -> tree_sitter::Language {
        match self {
            Self::Python => tree_sitter_python::LANGUAGE.into(),
            Self::JavaScript => tree_sitter_javascript::LANGUAGE.into(),
            Self::TypeScript => tree_sitter_typescript::LANGUAGE_TYPESCRIPT.into(),
            Self::Tsx => tree_sitter_typescript::LANGUAGE_TSX.into(),
            Self::Rust => tree_sitter_rust::LANGUAGE.into(),
            Self::Go => tree_sitter_go::LANGUAGE.into(),
        }
    }
}

/// A file with its syntax tree. Lines count from 0.
pub struct Parsed {
    pub language: Language,
    pub text: Text,
    tree: Tree,
    /// For each name that the top level assigns to, the index of the first statement that does.
    constants: OnceLock<HashMap<String, u32>>,
    /// How often each identifier occurs.
    identifiers: OnceLock<HashMap<String, usize>>,
    /// By the id of a node that declares something, whether its value has behaviour.
    activity: Mutex<HashMap<usize, bool>>,
}

impl Parsed {
    /// `None` for a language that we cannot read, and for a file that is too large.
    pub fn new(path: &str, text: impl Into<Text>) -> Option<Self> {
        let (language, text) = (Language::of(path)?, text.into());
        let mut parser = Parser::new();
        parser.set_language(&language.grammar()).ok()?;
        let tree = (text.len() <= MAX_FILE_BYTES).then(|| parser.parse(&*text, None))??;
        let (constants, identifiers, activity) = Default::default();
        Some(Self { language, text, tree, constants, identifiers, activity })
    }

    pub fn root(&self) -> Node<'_> {
        self.tree.root_node()
    }

    pub fn text_of(&self, node: Node<'_>) -> &str {
        &self.text[node.byte_range()]
    }

    /// The code without its comments and layout: equal shapes behave alike.
    pub fn shape(&self) -> String {
        self.shape_of(self.root())
    }

    fn shape_of(&self, node: Node<'_>) -> String {
        let parts = code_in(node).map(|node| match node.kind() {
            _ if is_token(node) => self.text_of(node).to_owned(),
            // In Python, only indentation tells where a block ends.
            "block" => format!("<{}>", children(node).filter(|node| !is_remark(*node)).count()),
            _ => String::new(),
        });
        parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" ")
    }

    /// The tokens of code that touch `lines`.
    pub fn tokens(&self, lines: &Range<usize>) -> impl Iterator<Item = Node<'_>> {
        self.code_on(lines).filter(|node| is_token(*node))
    }

    /// The code on `lines`, with blanks in place of its comments.
    pub fn without_comments(&self, lines: &Range<usize>) -> String {
        let mut code = String::new();
        let mut end = None;
        for token in self.tokens(lines) {
            let between = &self.text[end.unwrap_or(token.start_byte())..token.start_byte()];
            code.extend(between.chars().map(|c| if c == '\n' { c } else { ' ' }));
            code.push_str(self.text_of(token));
            end = Some(token.end_byte());
        }
        code
    }

    /// The values of the strings and numbers on `lines`.
    pub fn literals(&self, lines: &Range<usize>) -> BTreeSet<String> {
        self.tokens(lines).filter_map(|token| self.literal(token)).collect()
    }

    /// Whether a comment put before `line` would land inside a string or another comment.
    pub fn splits_a_token_at(&self, line: usize) -> bool {
        let spans = |node: Node<'_>| node.start_position().row < line && lines_of(node).end > line;
        walk(self.root(), line..line + 1, spans).any(|node| is_token(node) || node.is_extra())
    }

    fn literal(&self, token: Node<'_>) -> Option<String> {
        let text = self.text_of(token);
        if is_string(token) {
            let quotes = ['"', '\'', '`'];
            return Some(
                text[text.find(quotes)?..].trim_end_matches('#').trim_matches(quotes).to_owned(),
            );
        }
        is_number(token).then(|| text.replace('_', ""))
    }

    fn code_on(&self, lines: &Range<usize>) -> impl Iterator<Item = Node<'_>> {
        walk(self.root(), lines.clone(), |node| !is_remark(node))
    }
}

pub fn overlap(one: &Range<usize>, other: &Range<usize>) -> bool {
    one.start.max(other.start) < one.end.min(other.end)
}

/// The identifiers in any text, and the words of its strings.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

pub fn mentions(text: &str, name: &str) -> bool {
    words(text).any(|word| word == name)
}

/// The name by which other code would import the file at `path`.
pub fn module_name(path: &str) -> &str {
    let is_telling = |word: &&str| !matches!(*word, "mod" | "lib" | "index" | "__init__" | "src");
    let stem = path.rsplit_once('.').map_or(path, |(stem, _)| stem);
    words(stem).filter(is_telling).last().unwrap_or(stem)
}

pub fn children(node: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    node.named_children(&mut node.walk()).collect::<Vec<_>>().into_iter()
}

/// The attributes before a Rust item, nearest first.
pub fn attributes(item: Node<'_>) -> Vec<Node<'_>> {
    let before = std::iter::successors(item.prev_named_sibling(), Node::prev_named_sibling);
    let before = before.filter(|node| !node.is_extra());
    before.take_while(|node| node.kind() == "attribute_item").collect()
}

/// `node` and what lies within it on `lines`, in order, leaving out whole whatever `keep` refuses.
fn walk<'a>(
    node: Node<'a>,
    lines: Range<usize>,
    keep: impl Fn(Node<'a>) -> bool,
) -> impl Iterator<Item = Node<'a>> {
    let (mut pending, mut cursor) = (vec![node], node.walk());
    let just_before = lines.start.checked_sub(1).map(|row| Point::new(row, u32::MAX as usize));
    std::iter::from_fn(move || {
        let is_wanted = |node: &Node<'a>| overlap(&lines_of(*node), &lines) && keep(*node);
        let node = std::iter::from_fn(|| pending.pop()).find(is_wanted)?;
        if !is_token(node) {
            let first = pending.len();
            cursor.reset(node);
            // The jump passes over thousands of siblings at once. It can miss behind a hidden token.
            let mut has_child =
                just_before.and_then(|point| cursor.goto_first_child_for_point(point)).is_some()
                    || cursor.goto_first_child();
            while has_child && cursor.node().start_position().row < lines.end {
                pending.push(cursor.node());
                has_child = cursor.goto_next_sibling();
            }
            pending[first..].reverse();
        }
        Some(node)
    })
}

fn code_in(node: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    walk(node, ALL_LINES, |node| !is_remark(node))
}

fn ancestors(node: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    std::iter::successors(node.parent(), Node::parent)
}

fn field<'a>(node: Node<'a>, names: &[&str]) -> Option<Node<'a>> {
    names.iter().find_map(|name| node.child_by_field_name(name))
}

fn lines_of(node: Node<'_>) -> Range<usize> {
    let (start, end) = (node.start_position(), node.end_position());
    start.row..end.row + usize::from(end.column > 0 || end.row == start.row)
}

/// A comment, or a string that stands alone as Python's documentation does.
fn is_remark(node: Node<'_>) -> bool {
    let is_docstring = || {
        let string = node.child(0).filter(|child| child.kind() == "string");
        node.child_count() == 1
            && string
                .and_then(|string| string.child(0))
                .is_some_and(|quote| quote.kind() == "string_start")
    };
    node.kind().ends_with("comment") || node.kind() == "expression_statement" && is_docstring()
}

fn is_token(node: Node<'_>) -> bool {
    node.child_count() == 0 || is_string(node) || node.kind() == "regex"
}

fn is_string(node: Node<'_>) -> bool {
    let kind = node.kind();
    let is_quoted = matches!(kind, "string" | "template_string" | "char_literal" | "rune_literal");
    node.is_named() && (is_quoted || kind.ends_with("string_literal"))
}

fn is_number(node: Node<'_>) -> bool {
    let kinds = ["integer", "float", "number", "integer_literal", "float_literal", "int_literal"];
    node.is_named() && kinds.contains(&node.kind())
}

fn is_call(node: Node<'_>) -> bool {
    matches!(node.kind(), "call" | "call_expression" | "new_expression" | "macro_invocation")
}

fn is_function(node: Node<'_>) -> bool {
    matches!(
        node.kind(),
        "function_definition"
            | "lambda"
            | "function_declaration"
            | "function_expression"
            | "generator_function"
            | "generator_function_declaration"
            | "arrow_function"
            | "method_definition"
            | "function_item"
            | "closure_expression"
            | "method_declaration"
            | "func_literal"
    ) && node.is_named()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shape(path: &str, text: &str) -> String {
        Parsed::new(path, text).unwrap().shape()
    }

    #[test]
    fn comments_and_layout_leave_the_shape_alone() {
        let documented = "def f():\n    'Says why.'\n    return  1  # one\n";
        assert_eq!(shape("a.py", documented), shape("a.py", "def f():\n  return 1\n"));
        assert_eq!(shape("a.rs", "/// Why.\nfn f() { /* x */ }"), shape("a.rs", "fn f() {}"));
    }

    #[test]
    fn skipping_to_some_lines_finds_what_a_whole_walk_does() {
        let samples = [
            (
                "a.py",
                "a = 1\n\n# c\ndef f(\n  x):\n  if x:\n    g('''\n''')\n\n  return [1,\n2]\nb; c\nif (\n",
            ),
            ("a.js", "let a = 1\n\nfunction f() {\n  g(`\n`)\n  /*\n */ h()\n}\nb\n{ ( \n"),
            ("a.go", "package a\n\nfunc f() {\n\tg()\n\n\th(1,\n2)\n}\nvar b = 1\n"),
            ("a.rs", "/// d\nfn f() {\n  g!(1,\n2);\n}\n\nconst A: u8 = 1\nmod b {\n"),
        ];
        for (path, text) in samples {
            let file = Parsed::new(path, text).unwrap();
            for lines in (0..16).flat_map(|start| (start..16).map(move |end| start..end)) {
                let keep = |node| overlap(&lines_of(node), &lines) && !is_remark(node);
                assert!(
                    file.code_on(&lines).eq(walk(file.root(), ALL_LINES, keep)),
                    "{path} {lines:?}"
                );
            }
        }
    }

    #[test]
    fn indentation_is_part_of_pythons_shape() {
        assert_ne!(shape("a.py", "if a:\n  b\n  c\n"), shape("a.py", "if a:\n  b\nc\n"));
    }
}
