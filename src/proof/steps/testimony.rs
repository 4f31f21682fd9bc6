//! What a witness's own code says about which hunks it is fit to hold.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use anyhow::Result;

use super::trial::Trial;
use crate::proof::diff::{Diff, Hunk, Kind};
use crate::proof::runners::{TestId, TestSet};
use crate::proof::syntax::{Text, mentions};
use crate::text::patterns;
use crate::workspace::ChangeKind;

patterns! {
    /// How interpreters say that a name does not exist, or does not take those arguments.
    MISSING_NAME = r#"(?x-u)
          (?: has\ no\ attribute | cannot\ import\ name | unexpected\ keyword\ argument
            | export\ named | NameError:\ name ) \s ['"](\w+)
        | (\w+)\)?\ is\ not\ (?:a\ function|defined|a\ constructor)
        | (?<signature>\w+)\(\)\ takes\ "#;
    /// Any sign that a test checks something, and does not merely run it: the usual words, or a
    /// use of the object that tape and Go hand to a test, other than to end it.
    CHECK = r"(?xi-u)
          assert | expect | should | raise | throw | reject | panic | check | verify | match
        | snapshot | require\. | fail | equal | unwrap | self\._
        | \b\w{0,2}t\.(?:[a-df-z]|e[a-mo-z]) | \(\w?t,";
    /// Ways to ask how a function is written, and not what it does.
    INTROSPECTION = r"(?x-u) __(code|defaults|annotations)__ | \bsignature\((?u:.*)\)\.parameters
        | inspect\.(signature|getfullargspec) | \bdis\.\w+\( | (?<owner>\w+)\.length\b";
    /// A check that something is there, whatever it is.
    LAX_CHECK = r"(?xi-u)
          (not|!=)\s?None | !==?\s?(undefined|null) | notEqual\((?u:.*)(undefined|null)
        | isinstance | instanceof | typeof | \btype\( | toBeDefined | callable | hasattr";
    /// A check that a call gives some true value.
    TRUTH_CHECK = r"(?x) ^\s*
        (?: (?:assert\s+ | (?:assert | self\.assertTrue | \w+\.(?:ok|true|truthy|assert))\()
              [\w.]*?(?<callee>\w+)\([^()]*\)\)?
          | expect\([\w.]*?(?<subject>\w+)\([^()]*\)\)\.toBeTruthy\(\) ) ;?\s*$";
    /// What stands between the two sides of a comparison, without spaces.
    COMPARISON = r"(?-u),|={2,3}|\)\.to[\w.]+\(";
}

/// Whether `check` compares a call with the very same call.
fn is_tautology(check: &str) -> bool {
    let check: String = check.split_whitespace().collect();
    COMPARISON.find_iter(&check).any(|between| {
        let (left, right) = (&check[..between.start()], &check[between.end()..]);
        let mut calls = right.match_indices(')').map(|(end, _)| right.split_at(end + 1));
        calls.any(|(call, rest)| {
            call.contains('(')
                && left.ends_with(call)
                && (rest.is_empty() || rest.starts_with([')', ',', ';']))
        })
    })
}

/// Only a function's `length` is introspection, and a function is something that `file` calls.
fn introspects(body: &str, file: &str) -> bool {
    let is_called = |owner: regex::Match<'_>| {
        file.match_indices(&format!("{}(", owner.as_str())).any(|(at, _)| {
            !file[..at].ends_with(|c: char| c.is_alphanumeric() || c == '_' || c == '.')
        })
    };
    INTROSPECTION.captures_iter(body).any(|found| found.name("owner").is_none_or(is_called))
}

/// The parts of the lines of `file` that have a string or a path, less what they import.
fn opened_in(file: &str) -> HashSet<String> {
    let edges = ['"', '\'', '`', '/', ' '];
    let parts = file.lines().filter(|line| line.contains(&edges[..4])).flat_map(|line| {
        let is_import = ["require(", "import "].iter().any(|word| line.contains(word));
        line.split(edges).filter(move |part| !is_import || part.contains('.'))
    });
    parts.map(str::to_owned).collect()
}

pub struct Testimony {
    pub test: TestId,
    body: String,
    /// The body, with the imports, tables and helpers that the change adds around its tests.
    code: Text,
    /// Whether it asks how a function is written.
    introspects: bool,
    /// The names of files and directories that its file may open.
    opened: HashSet<String>,
}

impl Trial<'_> {
    pub fn testimonies(&mut self, witnesses: &TestSet) -> Result<Vec<Testimony>> {
        let titles: BTreeSet<_> = self.outcome.iter().map(|(test, _)| test.title()).collect();
        let support: String = self
            .diff
            .test_side
            .iter()
            .map(|file| file.added_around(|title| titles.contains(title)))
            .collect();
        let testimony = |test: &TestId| {
            let (body, file) = match self.catalog.locate(self.diff.head, test)? {
                Some(found) => (
                    found.text.replacen(&found.definition.title, "", 1),
                    self.diff.repo.read_text(self.diff.head, &found.file)?,
                ),
                None => (self.diff.added_test_text(), None),
            };
            let code = format!("{body}\n{support}");
            let file = file.unwrap_or_default() + &code;
            let (introspects, opened) = (introspects(&body, &file), opened_in(&file));
            Ok(Testimony { test: test.clone(), body, code: code.into(), introspects, opened })
        };
        witnesses.iter().map(testimony).collect()
    }
}

impl Testimony {
    pub fn names(&self, name: &str) -> bool {
        self.code.mentions(name)
    }

    /// A test that checks nothing fails on a mutant only if that happens to crash.
    pub fn checks_something(&self) -> bool {
        self.test.name.is_empty()
            || self.test.is_doctest()
            || self.body.is_empty()
            || CHECK.is_match(&self.body)
    }

    pub fn is_lax(&self) -> bool {
        self.all_checks(|line| LAX_CHECK.is_match(line) || is_tautology(line))
    }

    pub fn asks_only_truth_of(&self, function: &str) -> bool {
        self.all_checks(|line| {
            let callee =
                TRUTH_CHECK.captures(line).and_then(|it| it.iter().skip(1).flatten().next());
            callee.is_some_and(|name| name.as_str() == function) || LAX_CHECK.is_match(line)
        })
    }

    fn all_checks(&self, holds: impl FnMut(&str) -> bool) -> bool {
        let mut checks = self.body.lines().filter(|line| CHECK.is_match(line)).peekable();
        checks.peek().is_some() && checks.all(holds)
    }

    /// Whether the test says no more than `hunk` does.
    pub fn restates(&self, diff: &Diff, hunk: &Hunk) -> bool {
        let file = diff.file(hunk);
        let path = Path::new(&file.path);
        match &hunk.kind {
            _ if self.introspects => true,
            Kind::Declaration(declared) => {
                let repeats = |value: &String| {
                    let is_quoted = |quote| self.code.contains(&format!("{quote}{value}{quote}"));
                    self.names(value) || ['"', '\''].into_iter().any(is_quoted)
                };
                declared.names.iter().any(|name| self.names(name))
                    && (!declared.is_active || declared.literals.iter().any(repeats))
            }
            Kind::NewFunction(name) => name == self.test.title() && !self.test.is_doctest(),
            Kind::Data => self.opens(path) || path.parent().is_some_and(|dir| self.opens(dir)),
            _ => file.kind == ChangeKind::Deleted && self.opens(path),
        }
    }

    /// Whether the test's file has the last part of `path` in a string, other than to import it.
    fn opens(&self, path: &Path) -> bool {
        path.file_name().and_then(|name| name.to_str()).is_some_and(|it| self.opened.contains(it))
    }

    /// Whether `failure` says only that a name is missing which `hunk` brings, and which the test
    /// or other new code asks for.
    pub fn misses_a_name(&self, diff: &Diff, hunk: &Hunk, failure: &str) -> bool {
        let added = |hunk: &Hunk| diff.file(hunk).new.lines(&hunk.lines.new);
        let file = diff.file(hunk);
        let is_missing = |found: regex::Captures<'_>| {
            let name = found.iter().skip(1).flatten().next().map_or("", |name| name.as_str());
            let is_new = found.name("signature").is_some()
                || !mentions(file.old.lines(&hunk.lines.old), name);
            let mut others = diff.live_hunks().filter(|other| !std::ptr::eq(*other, hunk));
            is_new
                && mentions(added(hunk), name)
                && (self.names(name) || others.any(|other| mentions(added(other), name)))
        };
        file.new.parsed.is_some() && MISSING_NAME.captures_iter(failure).any(is_missing)
    }
}
