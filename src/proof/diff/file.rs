//! One file in two trees.

use std::ops::Range;

use anyhow::Result;

use crate::proof::syntax::Parsed;
use crate::workspace::{ChangeKind, FileChange, Replacement, Repo, TreeId, replacements};

pub struct FileDiff {
    pub path: String,
    pub kind: ChangeKind,
    pub old: Version,
    pub new: Version,
    /// Empty for a file that is not text.
    pub replacements: Vec<Replacement>,
}

/// A file that is absent, or is not text, has no text.
pub struct Version {
    pub text: String,
    pub parsed: Option<Parsed>,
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
        let text = |tree| -> Result<Option<String>> {
            let bytes = repo.read(tree, &path)?.unwrap_or_default();
            Ok(String::from_utf8(bytes).ok().filter(|text| !text.contains('\0')))
        };
        let (old, new) = text(old)?.zip(text(new)?).unwrap_or_default();
        Self::of_texts(path, kind, [old, new])
    }

    pub fn of_texts(path: String, kind: ChangeKind, [old, new]: [String; 2]) -> Result<Self> {
        let replacements = replacements(&old, &new)?;
        let [old, new] =
            [old, new].map(|text| Version { parsed: Parsed::new(&path, text.as_str()), text });
        Ok(Self { path, kind, old, new, replacements })
    }

    pub fn added(&self) -> String {
        self.replacements.iter().map(|change| self.new.lines(&change.new)).collect()
    }

    /// The added lines, less those within the definitions whose titles are tests'.
    pub fn added_around(&self, is_test: impl Fn(&str) -> bool) -> String {
        let mut tests: Vec<_> = self.new.parsed.iter().flat_map(Parsed::definitions).collect();
        tests.retain(|found| is_test(&found.title));
        let lines: Vec<_> = self.new.text.split_inclusive('\n').collect();
        let added = self.replacements.iter().flat_map(|change| change.new.clone());
        added
            .filter(|at| !tests.iter().any(|test| test.lines.contains(at)))
            .map(|at| lines[at])
            .collect()
    }

    pub fn adds_all(&self, lines: &Range<usize>) -> bool {
        self.replacements
            .iter()
            .any(|change| change.new.start <= lines.start && lines.end <= change.new.end)
    }

    pub fn removed(&self) -> String {
        self.replacements.iter().map(|change| self.old.lines(&change.old)).collect()
    }

    /// The new text with some replacements undone.
    pub fn undo<'a>(&self, undone: impl IntoIterator<Item = &'a Replacement>) -> String {
        let mut undone: Vec<_> = undone.into_iter().collect();
        undone.sort_by_key(|change| (change.new.start, change.new.end));
        let old: Vec<_> = self.old.text.split_inclusive('\n').collect();
        let mut lines: Vec<_> = self.new.text.split_inclusive('\n').collect();
        for change in undone.into_iter().rev() {
            lines.splice(change.new.clone(), old[change.old.clone()].iter().copied());
        }
        lines.concat()
    }
}

impl Version {
    pub fn lines(&self, lines: &Range<usize>) -> String {
        lines_of(&self.text, lines)
    }

    /// The lines without their comments, where the language is known.
    pub fn code(&self, lines: &Range<usize>) -> String {
        self.parsed.as_ref().map_or_else(|| self.lines(lines), |file| file.without_comments(lines))
    }
}

pub fn lines_of(text: &str, lines: &Range<usize>) -> String {
    text.split_inclusive('\n').skip(lines.start).take(lines.len()).collect()
}

/// The number that people give to the line at `index`.
pub fn line_number(index: usize) -> u32 {
    u32::try_from(index + 1).unwrap_or(u32::MAX)
}
