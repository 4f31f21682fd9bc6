//! One file in two trees.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::OnceLock;

use anyhow::Result;

use crate::proof::layout::test_lines;
use crate::proof::syntax::{Definition, Language, Parsed, Text};
use crate::workspace::{ChangeKind, FileChange, Replacement, Repo, TreeId, replacements};

pub struct FileDiff {
    pub path: String,
    pub kind: ChangeKind,
    pub old: Version,
    pub new: Version,
    /// Empty for a file that is neither text nor code.
    pub replacements: Vec<Replacement>,
    /// It is not plain UTF-8, so its text can be searched but not written back.
    pub is_garbled: bool,
}

/// A file that is absent, or is neither text nor code, has no text.
pub struct Version {
    pub text: Text,
    pub parsed: Option<Parsed>,
    inline_tests: Vec<Range<usize>>,
    /// Found on first use.
    definitions: OnceLock<Vec<Definition>>,
}

impl FileDiff {
    /// The files that differ between two trees and whose paths are `wanted`.
    pub fn all(
        repo: &Repo,
        old: TreeId,
        new: TreeId,
        wanted: impl Fn(&str) -> bool,
    ) -> Result<Vec<Self>> {
        let changes = repo.changes(old, new)?.into_iter().filter(|change| wanted(&change.path));
        changes.map(|change| Self::new(repo, [old, new], change)).collect()
    }

    fn new(
        repo: &Repo,
        [old, new]: [TreeId; 2],
        FileChange { path, kind }: FileChange,
    ) -> Result<Self> {
        let [old, new] = [old, new].map(|tree| repo.read(tree, &path));
        let versions = [old?, new?].map(Option::unwrap_or_default);
        let is_garbled = versions.iter().any(|it| it.contains(&0) || str::from_utf8(it).is_err());
        let has_text = !is_garbled || Language::of(&path).is_some();
        let text = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).replace('\0', "\u{fffd}");
        let texts = if has_text { versions.map(text) } else { Default::default() };
        Ok(Self { is_garbled, ..Self::of_texts(path, kind, texts)? })
    }

    pub fn of_texts(path: String, kind: ChangeKind, [old, new]: [String; 2]) -> Result<Self> {
        let replacements = replacements(&old, &new)?;
        let [old, new] = [old, new].map(|text| Version::new(&path, text.into()));
        Ok(Self { path, kind, old, new, replacements, is_garbled: false })
    }

    pub fn added(&self) -> String {
        self.replacements.iter().map(|change| self.new.lines(&change.new)).collect()
    }

    /// The added lines, less those within the definitions whose titles are tests'.
    pub fn added_around(&self, is_test: impl Fn(&str) -> bool) -> String {
        let tests = self.new.definitions().iter().filter(|found| is_test(&found.title));
        let in_tests: HashSet<_> = tests.flat_map(|test| test.lines.clone()).collect();
        let added = self.replacements.iter().flat_map(|change| change.new.clone());
        added.filter(|at| !in_tests.contains(at)).map(|at| self.new.lines(&(at..at + 1))).collect()
    }

    pub fn adds_all(&self, lines: &Range<usize>) -> bool {
        let at = self.replacements.partition_point(|change| change.new.end < lines.end);
        self.replacements.get(at).is_some_and(|change| change.new.start <= lines.start)
    }

    pub fn removed(&self) -> String {
        self.replacements.iter().map(|change| self.old.lines(&change.old)).collect()
    }

    /// The new text with some replacements undone.
    pub fn undo<'a>(&self, undone: impl IntoIterator<Item = &'a Replacement>) -> String {
        let mut undone: Vec<_> = undone.into_iter().collect();
        undone.sort_by_key(|change| (change.new.start, change.new.end));
        let (mut text, mut next) = (String::new(), 0);
        for change in undone {
            text.extend([self.new.lines(&(next..change.new.start)), self.old.lines(&change.old)]);
            next = change.new.end;
        }
        text + self.new.lines(&(next..usize::MAX))
    }
}

impl Version {
    fn new(path: &str, text: Text) -> Self {
        let parsed = Parsed::new(path, text.clone());
        let inline_tests = parsed.as_ref().map_or_default(test_lines);
        Self { text, parsed, inline_tests, definitions: OnceLock::new() }
    }

    pub fn lines(&self, lines: &Range<usize>) -> &str {
        self.text.on(lines)
    }

    /// The lines without their comments, where the language is known.
    pub fn code(&self, lines: &Range<usize>) -> String {
        let as_written = || self.lines(lines).to_owned();
        self.parsed.as_ref().map_or_else(as_written, |file| file.without_comments(lines))
    }

    pub fn definitions(&self) -> &[Definition] {
        self.definitions.get_or_init(|| self.parsed.iter().flat_map(Parsed::definitions).collect())
    }

    pub fn is_in_inline_test(&self, line: usize) -> bool {
        self.inline_tests.iter().any(|test| test.contains(&line))
    }
}

/// The number that people give to the line at `index`.
pub fn line_number(index: usize) -> u32 {
    u32::try_from(index + 1).unwrap_or(u32::MAX)
}
