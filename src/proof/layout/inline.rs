//! The tests that Rust keeps inside its source files.

use std::ops::Range;
use std::path::Path;

use anyhow::Result;
use tree_sitter::Node;

use crate::proof::syntax::{Language, Parsed, attributes, children};
use crate::text::patterns;

patterns! {
    TEST_ATTRIBUTE = r"^#\[\s*(cfg\(\s*(all\(([^()]*,)?\s*)?test\b|(\w+::)*(rs)?test(_case)?\b)";
}

/// A file, an inline module or an `impl` block, with the test items directly in it.
struct Scope {
    /// The headers of the blocks that lead to it.
    path: String,
    items: Vec<Range<usize>>,
    end: usize,
}

pub fn is_rust(path: &str) -> bool {
    Language::of(path) == Some(Language::Rust)
}

/// The lines of `file` that hold test items, counted from 0.
pub fn test_lines(file: &Parsed) -> Vec<Range<usize>> {
    let items = scopes(file).into_iter().flat_map(|scope| scope.items);
    items
        .map(|bytes| file.text.line_at(bytes.start)..file.text.line_at(bytes.end - 1) + 1)
        .collect()
}

/// Whether the file at `path`, or a module above it, is declared for tests only.
pub fn is_test_module(path: &str, read: impl Fn(&str) -> Result<Option<String>>) -> Result<bool> {
    let Some(module) = path.strip_suffix(".rs") else { return Ok(false) };
    for module in Path::new(module.trim_end_matches("/mod")).ancestors() {
        let (Some(dir), Some(name)) = (module.parent(), module.file_name()) else { break };
        let declaration = format!("mod {};", name.display());
        let parents = ["mod.rs", "lib.rs", "main.rs"].map(|file| dir.join(file));
        for parent in parents.into_iter().chain([dir.with_extension("rs")]) {
            let parent = parent.to_string_lossy();
            let text = if is_rust(&parent) { read(&parent)? } else { None };
            let text = text.filter(|text| text.contains(&declaration));
            let Some(file) = text.and_then(|text| Parsed::new(&parent, text)) else { continue };
            let mut items = scopes(&file).into_iter().flat_map(|scope| scope.items);
            if items.any(|item| file.text[item].trim_end().ends_with(&declaration)) {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

/// `source` with the test items of `tests` in place of its own, or `None` if they are the same.
pub fn blend(path: &str, source: &str, tests: Option<&str>) -> Option<String> {
    let (ours, theirs) = (Parsed::new(path, source)?, Parsed::new(path, tests.unwrap_or(""))?);
    let (our_scopes, their_scopes) = (scopes(&ours), scopes(&theirs));
    if without_tests(source, &our_scopes) == without_tests(&theirs.text, &their_scopes) {
        return Some(theirs.text.to_string());
    }
    let mut edits = Vec::new();
    for scope in &our_scopes {
        let counterpart = their_scopes.iter().find(|theirs| theirs.path == scope.path);
        let items = counterpart.into_iter().flat_map(|theirs| &theirs.items);
        let mut wanted: Vec<_> = items.map(|item| &theirs.text[item.clone()]).collect();
        let mut place = scope.end;
        for item in &scope.items {
            if let Some(same) = wanted.iter().position(|text| *text == &source[item.clone()]) {
                wanted.remove(same);
            } else {
                edits.push((item.clone(), String::new()));
                place = item.end;
            }
        }
        if !wanted.is_empty() {
            let gap = if source[..place].ends_with('\n') { "" } else { "\n" };
            edits.push((place..place, format!("{gap}{}", wanted.concat())));
        }
    }
    (!edits.is_empty()).then(|| splice(source, edits))
}

fn without_tests(text: &str, scopes: &[Scope]) -> String {
    let items = scopes.iter().flat_map(|scope| &scope.items);
    let rest = splice(text, items.map(|item| (item.clone(), String::new())).collect());
    rest.trim_end().to_owned()
}

fn splice(text: &str, mut edits: Vec<(Range<usize>, String)>) -> String {
    edits.sort_by_key(|(range, _)| (range.start, range.end));
    let mut text = text.to_owned();
    for (range, replacement) in edits.into_iter().rev() {
        text.replace_range(range, &replacement);
    }
    text
}

fn scopes(file: &Parsed) -> Vec<Scope> {
    if file.language != Language::Rust {
        return Vec::new();
    }
    let mut scopes = Vec::new();
    let mut pending = vec![(String::new(), file.root(), file.text.len())];
    while let Some((path, block, end)) = pending.pop() {
        let mut items = Vec::new();
        let is_item = |node: &Node<'_>| !node.is_extra() && node.kind() != "attribute_item";
        for item in children(block).filter(is_item) {
            let attributes = attributes(item);
            if attributes.iter().any(|node| TEST_ATTRIBUTE.is_match(file.text_of(*node))) {
                let start = attributes.last().unwrap_or(&item).start_byte();
                let line_end = usize::from(file.text[item.end_byte()..].starts_with('\n'));
                items.push(start..item.end_byte() + line_end);
            } else if let ("mod_item" | "impl_item", Some(body)) =
                (item.kind(), item.child_by_field_name("body"))
            {
                let header = &file.text[item.start_byte()..body.start_byte()];
                let closing = body.child(body.child_count().saturating_sub(1));
                let end = closing.map_or(body.end_byte(), |brace| brace.start_byte());
                pending.push((format!("{path}/{header}"), body, end));
            }
        }
        // A type may have several blocks with one header, which are told apart by their order.
        let twins = scopes.iter().filter(|scope: &&Scope| scope.path.starts_with(&path)).count();
        scopes.push(Scope { path: format!("{path}#{twins}"), items, end });
    }
    scopes
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file(source: &str, test: &str) -> String {
        format!("fn a() {{ {source} }}\n#[cfg(test)]\nmod tests {{ {test} }}\nfn z() {{}}\n")
    }

    #[test]
    fn a_test_module_is_swapped_where_it_stands() {
        let blended = blend("a.rs", &file("old", "fn one() {}"), Some(&file("new", "fn two() {}")));
        assert_eq!(blended.unwrap(), file("old", "fn two() {}"));
        assert_eq!(blend("a.rs", &file("old", ""), Some(&file("new", ""))), None);
    }

    #[test]
    fn tests_go_into_the_module_that_they_came_from() {
        let tests = "mod m {\nfn new() {}\n#[test]\nfn t() {}\n}\n";
        let blended = blend("a.rs", "mod m {\nfn old() {}\n}\n", Some(tests));
        assert_eq!(blended.unwrap(), "mod m {\nfn old() {}\n#[test]\nfn t() {}\n}\n");
    }

    #[test]
    fn code_that_is_kept_out_of_tests_is_source() {
        let file =
            Parsed::new("a.rs", "#[cfg(not(test))]\nfn a() {}\n#[cfg(test)]\nuse b;\n").unwrap();
        assert_eq!(test_lines(&file), vec![2..4; 1]);
    }

    #[test]
    fn a_file_is_for_tests_if_its_parent_says_so() {
        let read = |path: &str| {
            Ok((path == "src/lib.rs").then(|| "#[cfg(test)]\nmod props;\nmod a;".into()))
        };
        assert!(is_test_module("src/props/deep.rs", read).unwrap());
        assert!(!is_test_module("src/a.rs", read).unwrap());
    }
}
