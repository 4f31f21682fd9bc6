//! Small wrong versions of some lines, which a test of those lines should notice.

use std::ops::Range;

use tree_sitter::Node;

use super::{
    Language, Parsed, ancestors, children, field, is_call, is_function, is_number, is_remark,
    is_string, lines_of, overlap,
};

const OPERATORS: &[(&str, &str)] = &[
    ("==", "!="),
    ("!=", "=="),
    ("===", "!=="),
    ("!==", "==="),
    ("<", ">="),
    (">", "<="),
    ("<=", ">"),
    (">=", "<"),
    ("is", "is not"),
    ("is not", "is"),
    ("in", "not in"),
    ("not in", "in"),
    ("&&", "||"),
    ("||", "&&"),
    ("and", "or"),
    ("or", "and"),
    ("+", "-"),
    ("-", "+"),
    ("*", "+"),
    ("/", "*"),
    ("//", "*"),
    ("%", "*"),
    ("**", "*"),
    ("&", "|"),
    ("|", "&"),
    ("^", "&"),
    ("<<", ">>"),
    (">>", "<<"),
    ("+=", "-="),
    ("-=", "+="),
    ("*=", "+="),
];
const TRUTHS: &[(&str, &str)] =
    &[("true", "false"), ("false", "true"), ("True", "False"), ("False", "True")];

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Mutant {
    bytes: Range<usize>,
    replacement: String,
    kind: Kind,
}

/// In the order in which they are tried: the likeliest to matter first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Logic,
    Value,
    Text,
    /// Takes a whole result or effect away.
    Blunt,
}

impl Mutant {
    /// Whether a test could catch it merely by expecting there to be a result.
    pub fn is_blunt(&self) -> bool {
        self.kind == Kind::Blunt
    }

    pub fn apply(&self, text: &str) -> String {
        [&text[..self.bytes.start], &self.replacement, &text[self.bytes.end..]].concat()
    }
}

impl Parsed {
    /// The mutants of whatever starts on `lines`, best first.
    pub fn mutants(&self, lines: &Range<usize>) -> Vec<Mutant> {
        let nodes = self.code_on(lines).filter(|node| lines.contains(&node.start_position().row));
        let mut mutants: Vec<_> = nodes.filter_map(|node| self.mutate(node, lines)).collect();
        mutants.sort_by_key(|mutant| mutant.kind);
        mutants
    }

    fn mutate(&self, node: Node<'_>, lines: &Range<usize>) -> Option<Mutant> {
        let (text, parent) = (self.text_of(node), node.parent()?);
        let swapped = |pairs: &[(&str, &str)]| {
            pairs.iter().find(|(from, _)| *from == text).map(|(_, to)| (*to).to_owned())
        };
        let (kind, replacement) = if !node.is_named() && is_operation(parent) {
            (Kind::Logic, swapped(OPERATORS)?)
        } else if is_condition(node, parent) {
            let not = if self.language == Language::Python { "not " } else { "!" };
            (Kind::Logic, format!("({not}({text}))"))
        } else if is_number(node) {
            (Kind::Value, next_number(text)?)
        } else if let Some(opposite) = swapped(TRUTHS).filter(|_| node.is_named()) {
            (Kind::Value, opposite)
        } else if is_string(node) && !node.kind().contains("char") && !self.is_label(node) {
            let closing = text.trim_end_matches('#').trim_end_matches(['"', '\'', '`']).len();
            let closing =
                if closing < text.find(['"', '\'', '`'])? + 1 { text.len() - 1 } else { closing };
            (Kind::Text, format!("{}X{}", &text[..closing], &text[closing..]))
        } else if node.kind() == "regex" {
            (Kind::Text, format!("/X{}", &text[1..]))
        } else if is_function(node) {
            return self.return_at_once(node).filter(|_| is_wholly_on(node, lines));
        } else {
            (Kind::Blunt, self.without_effect(node)?)
        };
        Some(Mutant { bytes: node.byte_range(), replacement, kind })
    }

    /// Changing the name of an import or an attribute breaks the file, and tests nothing.
    fn is_label(&self, string: Node<'_>) -> bool {
        ancestors(string).take(3).any(|outer| {
            outer.kind().starts_with("import")
                || outer.kind() == "attribute_item"
                || self.text_of(outer).starts_with("require(")
        })
    }

    /// Drops a returned value, a call that stands as a statement, or a link in a chain of methods.
    fn without_effect(&self, node: Node<'_>) -> Option<String> {
        if node.kind() == "return_statement" && self.language != Language::Go {
            let (value, nothing) = (node.named_child(0)?, self.language.nothing());
            let end = &self.text[value.end_byte()..node.end_byte()];
            return (self.text_of(value) != nothing).then(|| format!("return {nothing}{end}"));
        }
        if node.kind() == "expression_statement" && is_call(node.named_child(0)?) {
            return Some(if self.language == Language::Python { "pass" } else { "{}" }.to_owned());
        }
        let method = field(node, &["function"]).filter(|_| is_call(node))?;
        let receiver = field(method, &["object", "value"])?;
        (children(field(node, &["arguments"])?).count() == 0)
            .then(|| self.text_of(receiver).to_owned())
    }

    /// The rest of the body stays, since compilers object to unused names.
    fn return_at_once(&self, function: Node<'_>) -> Option<Mutant> {
        self.function_name(function)?;
        let body = field(function, &["body"])?;
        let result = field(function, &["return_type", "result"]);
        let nothing = self.language.nothing();
        let after_brace = body.start_byte() + 1..body.start_byte() + 1;
        let (bytes, replacement) = match self.language {
            Language::Python if function.kind() == "lambda" => {
                (body.byte_range(), nothing.to_owned())
            }
            Language::Python => {
                let first = children(body).find(|node| !is_remark(*node))?;
                let line = &self.text
                    [first.start_byte() - first.start_position().column..first.start_byte()];
                let gap =
                    if line.trim().is_empty() { format!("\n{line}") } else { "; ".to_owned() };
                (first.start_byte()..first.start_byte(), format!("return None{gap}"))
            }
            _ if !self.text_of(body).starts_with('{') => (body.byte_range(), nothing.to_owned()),
            Language::Rust => {
                let is_fallible = result.is_some_and(|kind| self.text_of(kind).contains("Result"));
                let value = if is_fallible { format!("Ok({nothing})") } else { nothing.to_owned() };
                (after_brace, format!(" if true {{ return {value}; }}"))
            }
            Language::Go => {
                (after_brace, format!(" if true {{ return {} }};", self.go_zeros(result)))
            }
            _ => (after_brace, format!(" if (Math.PI) return {nothing};")),
        };
        Some(Mutant { bytes, replacement, kind: Kind::Blunt })
    }

    fn go_zeros(&self, result: Option<Node<'_>>) -> String {
        let types: Vec<_> = match result {
            Some(list) if list.kind() == "parameter_list" => {
                children(list).filter_map(|value| field(value, &["type"])).collect()
            }
            single => single.into_iter().collect(),
        };
        let zeros = types.into_iter().map(|kind| format!("*new({})", self.text_of(kind)));
        zeros.collect::<Vec<_>>().join(", ")
    }
}

impl Language {
    /// The value that stands for no result.
    fn nothing(self) -> &'static str {
        match self {
            Self::Python => "None",
            Self::JavaScript => "undefined",
            Self::TypeScript | Self::Tsx => "undefined as any",
            Self::Rust => "Default::default()",
            Self::Go => "nil",
        }
    }
}

fn is_wholly_on(node: Node<'_>, lines: &Range<usize>) -> bool {
    let own = lines_of(node);
    overlap(&own, lines) && own.end <= lines.end
}

fn is_operation(node: Node<'_>) -> bool {
    let kinds = ["binary_", "boolean_operator", "comparison_", "augmented_", "compound_assignment"];
    kinds.iter().any(|kind| node.kind().starts_with(kind)) || node.kind() == "assignment_statement"
}

/// A comparison is left out, because swapping its operator already negates it.
fn is_condition(node: Node<'_>, parent: Node<'_>) -> bool {
    let is_choice = parent.kind().contains("if_") || parent.kind() == "ternary_expression";
    let inner = node.named_child(0).filter(|_| node.kind() == "parenthesized_expression");
    is_choice
        && field(parent, &["condition"]) == Some(node)
        && !node.kind().starts_with("let_")
        && !is_operation(inner.unwrap_or(node))
}

fn next_number(text: &str) -> Option<String> {
    let (digits, rest) =
        text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    if digits == "0" && rest.starts_with(['x', 'X', 'o', 'b']) {
        let last = if text.ends_with('1') { '0' } else { '1' };
        return Some(format!("{}{last}", &text[..text.len() - 1]));
    }
    Some(format!("{}{rest}", digits.parse::<u64>().ok()?.checked_add(1)?))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::select;

    use super::*;

    const SAMPLES: [(&str, &str); 5] = [
        (
            "a.py",
            "def f(a):\n    'Doc.'\n    log(a)\n    if a:\n        return ''\n    return a.x() + 1\n",
        ),
        ("a.js", "function f(a) { log(a); if (a) return ''; return /é/.test(a.x()); }\n"),
        ("a.ts", "const f = (a: string): string => a.trim() + `x`;\n"),
        (
            "a.rs",
            "fn f(a: &str) -> Result<u8, E> { log(a); if a.b() { g(r#\"é\"#) } else { h(0xF) } }\n",
        ),
        ("a.go", "package a\nfunc f(a int) (int, error) {\n\tlog(\"\")\n\treturn a * 2, nil\n}\n"),
    ];

    fn mutated(path: &str, text: &str, lines: &Range<usize>) -> Vec<String> {
        let file = Parsed::new(path, text).unwrap();
        file.mutants(lines).iter().map(|mutant| mutant.apply(text)).collect()
    }

    #[test]
    fn every_mutant_is_other_code_that_still_parses() {
        for (path, text) in SAMPLES {
            let mutants = mutated(path, text, &(0..9));
            assert!(mutants.len() >= 3, "{path}: {mutants:?}");
            for mutant in mutants {
                let parsed = Parsed::new(path, mutant).unwrap();
                assert!(!parsed.root().has_error(), "{}", &*parsed.text);
                assert_ne!(parsed.shape(), Parsed::new(path, text).unwrap().shape());
            }
        }
    }

    #[test]
    fn only_the_given_lines_are_mutated() {
        let mutants = mutated("a.py", "a = 1\nb = c < d\ne = 2\n", &(1..2));
        assert_eq!(mutants, ["a = 1\nb = c >= d\ne = 2\n"]);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn broken_code_is_read_without_a_panic(
            (path, sample) in select(SAMPLES.to_vec()),
            cut in 0..80_usize,
            noise in "[(){}'\"`é#/\n a1]{0,8}",
        ) {
            let (before, after) = sample.split_at(sample.floor_char_boundary(cut));
            let text = format!("{before}{noise}{after}");
            let file = Parsed::new(path, text.as_str()).unwrap();
            let _ = (file.functions(), file.definitions(), file.cases(), file.declaration(&(0..9)));
            let _ = (file.calls(&(0..9)), file.branches(&(0..9)), file.fixed_returns(&(0..9)));
            prop_assert!(!mutated(path, &text, &(0..20)).contains(&text));
        }
    }
}
