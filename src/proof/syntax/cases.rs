//! Places where code answers one particular input with one fixed value.

use std::collections::{BTreeSet, HashMap};

use tree_sitter::Node;

use super::{
    Parsed, ancestors, children, code_in, field, is_call, is_function, is_remark, is_string, words,
};

/// A branch, an arm of a `match` or an entry of a table.
#[derive(Debug, Clone)]
pub struct Case {
    pub line: usize,
    /// The literals that it matches.
    pub inputs: BTreeSet<String>,
    /// The literals in its answer. A truth value or `None` has none.
    pub answers: BTreeSet<String>,
    /// The same for cases that choose among each other.
    pub table: String,
    /// Whether its answer has a name that spells its input, as in `"red" => Colour::Red`.
    pub is_naming: bool,
}

impl Parsed {
    pub fn cases(&self) -> Vec<Case> {
        let (mut cases, mut tables) = (Vec::new(), HashMap::new());
        for node in code_in(self.root()) {
            let is_searched = |table: Node<'_>| {
                *tables.entry(table.id()).or_insert_with(|| self.is_looked_up(table))
            };
            if self.is_row_of_a_map(node) {
                cases.extend(halves(node).and_then(|parts| self.case(node, parts)));
            } else if !is_entry(node) || node.parent().is_some_and(is_searched) {
                cases.extend(guarded(node).and_then(|parts| self.case(node, parts)));
            }
        }
        cases
    }

    pub(super) fn fixed_answer<'a>(&self, branch: Node<'a>) -> Option<Node<'a>> {
        sole_value(branch).filter(|value| self.is_fixed(*value))
    }

    /// As in `new Map([[key, value]])`.
    fn is_row_of_a_map(&self, node: Node<'_>) -> bool {
        let makes_a_map = |call: Node<'_>| {
            let callee = field(call, &["constructor", "function"]).map(|name| self.text_of(name));
            callee.is_some_and(|name| {
                name == "dict" || name.ends_with("Map") || name.ends_with("Map::from")
            })
        };
        matches!(node.kind(), "array" | "tuple" | "tuple_expression")
            && ancestors(node).nth(2).is_some_and(makes_a_map)
    }

    fn case(&self, node: Node<'_>, (guard, body): (Guard<'_>, Node<'_>)) -> Option<Case> {
        let answer = self.fixed_answer(body)?;
        let (inputs, table) = match guard {
            Guard::Condition(condition) => (self.compared(condition), self.subject(condition)),
            Guard::Pattern(pattern) => (self.literals_in(pattern), node.parent()?.id().to_string()),
        };
        let spells = |name: Node<'_>| {
            let plain = |text: &str| text.replace(['_', '-'], "").to_lowercase();
            name.kind().contains("identifier")
                && inputs.iter().any(|input| plain(input) == plain(self.text_of(name)))
        };
        let (line, is_naming) = (node.start_position().row, code_in(answer).any(spells));
        (!inputs.is_empty()).then(|| Case {
            line,
            inputs,
            answers: self.literals_in(answer),
            table,
            is_naming,
        })
    }

    /// With those behind the names of the file's constants.
    pub(super) fn literals_in(&self, node: Node<'_>) -> BTreeSet<String> {
        let constants = code_in(node).filter_map(|name| self.constant(name));
        let tokens = code_in(node).chain(constants.flat_map(code_in));
        tokens.filter_map(|token| self.literal(token)).collect()
    }

    /// The top-level statement that gives a constant its value.
    fn constant(&self, name: Node<'_>) -> Option<Node<'_>> {
        let text = self.text_of(name);
        let is_constant = name.kind() == "identifier" && !text.contains(char::is_lowercase);
        let index = || {
            let mut index = HashMap::new();
            for (at, statement) in (0..).zip(children(self.root())) {
                let before_value =
                    self.text_of(statement).split_once('=').map(|(before, _)| before);
                let names = before_value.filter(|before| !before.contains(['(', '\n']));
                for name in names.into_iter().flat_map(words) {
                    index.entry(name.to_owned()).or_insert(at);
                }
            }
            index
        };
        let at = is_constant.then(|| self.constants.get_or_init(index).get(text))??;
        self.root().named_child(*at)
    }

    /// The literals that `condition` wants something to be or to contain. A bound is not one.
    fn compared(&self, condition: Node<'_>) -> BTreeSet<String> {
        let is_measure = |node: Node<'_>| {
            let text = self.text_of(node);
            ["len(", ".length", "typeof ", " % ", " & "]
                .iter()
                .any(|measure| text.contains(measure))
        };
        let is_match = |node: Node<'_>| {
            let callee = field(node, &["function", "macro"]).map_or("", |name| self.text_of(name));
            let callee = callee.rsplit('.').next().unwrap_or_default().to_lowercase();
            let tests =
                ["start", "end", "hasprefix", "hassuffix", "contains", "includes", "matches"];
            is_call(node)
                && (callee.contains("eq") || tests.iter().any(|test| callee.starts_with(test)))
        };
        let comparisons = code_in(condition).filter(|node| {
            has_operator(*node, &["==", "===", "in", "is"]) && !is_measure(*node)
                || is_match(*node)
                || node.kind() == "let_condition"
        });
        comparisons.flat_map(|node| self.literals_in(node)).collect()
    }

    /// A condition's function, with the condition less its literals.
    fn subject(&self, condition: Node<'_>) -> String {
        let function =
            ancestors(condition).find(|outer| is_function(*outer)).map(|found| found.id());
        let names = code_in(condition).filter(|node| node.kind().contains("identifier"));
        format!("{function:?} {}", names.map(|name| self.text_of(name)).collect::<String>())
    }

    /// Whether a table is searched by a variable, as opposed to being a record or an argument.
    fn is_looked_up(&self, table: Node<'_>) -> bool {
        let holder = ancestors(table).take(3).find_map(|outer| field(outer, &["left", "name"]));
        let name = holder.map_or(self.text_of(table), |name| self.text_of(name));
        self.text.match_indices(name).any(|(at, _)| {
            let after = self.text[at + name.len()..].trim_start_matches(')');
            let key = after.strip_prefix('[').or(after.strip_prefix(".get("));
            // A table of remainders is a general rule.
            let key = key
                .and_then(|key| key.split([']', ',', '\n']).next())
                .filter(|key| !key.contains('%'));
            key.is_some_and(|key| key.starts_with(char::is_alphabetic) || key.starts_with('('))
        })
    }

    /// Whether `value` depends on no variable. Constructors and conversions may be named.
    fn is_fixed(&self, value: Node<'_>) -> bool {
        code_in(value).all(|node| {
            let text = self.text_of(node);
            let is_variable = matches!(node.kind(), "identifier" | "this" | "self")
                && !text.trim_start_matches('_').starts_with(char::is_uppercase)
                && !self.text[node.end_byte()..].starts_with(['(', '!', ':']);
            let is_template = is_string(node)
                && children(node)
                    .any(|part| matches!(part.kind(), "interpolation" | "template_substitution"));
            !is_variable && !is_template
        })
    }
}

/// What decides whether a branch, an arm or an entry is taken.
pub(super) enum Guard<'a> {
    Condition(Node<'a>),
    Pattern(Node<'a>),
}

/// With what follows when it is.
pub(super) fn guarded(node: Node<'_>) -> Option<(Guard<'_>, Node<'_>)> {
    let part = |index| children(node).filter(|part| !is_remark(*part)).nth(index);
    Some(match node.kind() {
        "if_statement" | "elif_clause" | "if_expression" | "ternary_expression" => {
            (Guard::Condition(field(node, &["condition"])?), field(node, &["consequence"])?)
        }
        "conditional_expression" => (Guard::Condition(part(1)?), part(0)?),
        "match_arm" | "case_clause" | "switch_case" | "expression_case" | "pair"
        | "keyed_element" => halves(node)?,
        _ => return None,
    })
}

fn halves(node: Node<'_>) -> Option<(Guard<'_>, Node<'_>)> {
    let mut parts = children(node).filter(|part| !is_remark(*part));
    Some((Guard::Pattern(parts.next()?), parts.next()?))
}

pub(super) fn is_entry(node: Node<'_>) -> bool {
    matches!(node.kind(), "pair" | "keyed_element")
}

pub(super) fn has_operator(node: Node<'_>, operators: &[&str]) -> bool {
    node.children(&mut node.walk()).any(|part| operators.contains(&part.kind()))
}

/// The value that a branch does nothing but return, yield or assign.
fn sole_value(branch: Node<'_>) -> Option<Node<'_>> {
    let mut node = branch;
    loop {
        let mut parts = children(node).filter(|part| !is_remark(*part));
        node = match node.kind() {
            "assignment" | "assignment_expression" | "assignment_statement" => {
                field(node, &["right"])?
            }
            "block"
            | "statement_block"
            | "statement_list"
            | "expression_statement"
            | "return_statement"
            | "return_expression"
            | "literal_element" => parts.next().filter(|_| parts.next().is_none())?,
            // These, and calls made for their effect, answer nothing.
            kind if kind.ends_with("_statement") => return None,
            _ if is_call(node) && node.parent()?.kind() == "expression_statement" => {
                return None;
            }
            _ => return Some(node),
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cases(path: &str, text: &str) -> Vec<String> {
        let cases = Parsed::new(path, text).unwrap().cases();
        cases.iter().map(|case| format!("{:?} {:?}", case.inputs, case.answers)).collect()
    }

    #[test]
    fn a_fixed_answer_to_one_input_is_found_in_every_form() {
        let forms = [
            ("a.py", "if s == 'ab':\n  return 7"),
            ("a.py", "x = 7 if s.startswith('ab') else f(s)"),
            ("a.py", "KNOWN = {'ab': 7}\nx = KNOWN.get(s)"),
            ("a.py", "_IN = 'ab'\n_OUT = 7\nif s == _IN:\n  return _OUT"),
            ("a.js", "const known = new Map([['ab', 7]]);"),
            ("a.js", "if (s === 'ab') return [7];"),
            ("a.ts", "switch (s) { case 'ab': return 7; }"),
            ("a.rs", "fn f() { if s == \"ab\" { return Some(7); } }"),
            ("a.rs", "fn f() { match s { \"ab\" => Ok(7), _ => g(s) } }"),
            ("a.go", "package a\nfunc f() {\n\tif s == \"ab\" {\n\t\treturn 7, nil\n\t}\n}"),
            ("a.go", "package a\nfunc f() {\n\tswitch s {\n\tcase \"ab\":\n\t\treturn 7\n\t}\n}"),
        ];
        for (path, text) in forms {
            assert_eq!(cases(path, text), [r#"{"ab"} {"7"}"#], "{text}");
        }
    }

    #[test]
    fn bounds_errors_records_and_computed_answers_are_not_cases() {
        let text = "if n > 100:\n  return 100\nif s == 'ab':\n  raise E('ab')\n\
                    if s == 'cd':\n  return n + 7\nsend({'ab': 7})\nif len(s) == 3:\n  return 7\n";
        assert_eq!(cases("a.py", text), [""; 0]);
    }
}
