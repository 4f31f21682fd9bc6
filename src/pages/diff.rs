//! A patch as lines to show, with what the tests made of each hunk.

use git2::{Delta, Patch};
use serde::Serialize;

use crate::verdict::{Hold, Hunk};

const MAX_FILES: usize = 300;
const MAX_LINES: usize = 4_000;
const MAX_LINES_OF_JUDGED_FILE: usize = 1_500;
/// Such as a test or a lock file.
const MAX_LINES_OF_OTHER_FILE: usize = 300;
const MAX_LINE_BYTES: usize = 500;

#[derive(Debug, Serialize)]
pub struct Diff {
    files: Vec<File>,
    files_left_out: usize,
}

#[derive(Debug, Serialize)]
struct File {
    path: String,
    /// `added`, `deleted`, `renamed` or `modified`.
    change: &'static str,
    is_binary: bool,
    added: usize,
    removed: usize,
    lines: Vec<Line>,
    lines_left_out: usize,
    /// Those whose lines are not shown.
    other_hunks: Vec<Hunk>,
}

#[derive(Debug, Serialize)]
struct Line {
    kind: Kind,
    old: Option<u32>,
    new: Option<u32>,
    text: String,
    /// The status of the hunk that it is part of.
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<&'static str>,
    /// Those that end here.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    hunks: Vec<Hunk>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Header,
    Context,
    Added,
    Removed,
}

impl Diff {
    /// The files with `hunks` come first, so that what else a change holds cannot crowd them out.
    pub fn parse(text: &[u8], hunks: &[Hunk]) -> Result<Self, git2::Error> {
        let diff = git2::Diff::from_buffer(text)?;
        let hunks_in = |path: &str| hunks.iter().filter(|it| it.file == path).cloned().collect();
        let mut paths: Vec<(usize, String, Vec<Hunk>)> = Vec::new();
        for (index, delta) in diff.deltas().enumerate() {
            let path = delta.new_file().path_bytes().or(delta.old_file().path_bytes());
            let path = String::from_utf8_lossy(path.unwrap_or_default()).into_owned();
            let hunks = hunks_in(&path);
            paths.push((index, path, hunks));
        }
        paths.sort_by_key(|(.., hunks)| hunks.is_empty());
        let (files_left_out, mut room) = (paths.len().saturating_sub(MAX_FILES), MAX_LINES);
        let mut files = Vec::new();
        for (index, path, hunks) in paths.into_iter().take(MAX_FILES) {
            let own =
                if hunks.is_empty() { MAX_LINES_OF_OTHER_FILE } else { MAX_LINES_OF_JUDGED_FILE };
            let mut file = File::read(&diff, index, path, own.min(room))?;
            room -= file.lines.len();
            for hunk in hunks {
                file.mark(hunk);
            }
            files.push(file);
        }
        Ok(Self { files, files_left_out })
    }
}

impl File {
    fn read(
        diff: &git2::Diff<'_>,
        index: usize,
        path: String,
        room: usize,
    ) -> Result<Self, git2::Error> {
        let delta = diff.get_delta(index);
        let mut file = Self {
            path,
            change: match delta.as_ref().map(git2::DiffDelta::status) {
                Some(Delta::Added) => "added",
                Some(Delta::Deleted) => "deleted",
                Some(Delta::Renamed) => "renamed",
                _ => "modified",
            },
            is_binary: delta.is_some_and(|delta| delta.flags().is_binary()),
            added: 0,
            removed: 0,
            lines: Vec::new(),
            lines_left_out: 0,
            other_hunks: Vec::new(),
        };
        let Some(change) = Patch::from_diff(diff, index)? else { return Ok(file) };
        (_, file.added, file.removed) = change.line_stats()?;
        for at in 0..change.num_hunks() {
            let (hunk, length) = change.hunk(at)?;
            file.push(room, Kind::Header, (None, None), hunk.header());
            for line in (0..length).map(|line| change.line_in_hunk(at, line)) {
                let line = line?;
                let kind = match line.origin() {
                    '+' => Kind::Added,
                    '-' => Kind::Removed,
                    ' ' => Kind::Context,
                    _ => continue,
                };
                file.push(room, kind, (line.old_lineno(), line.new_lineno()), line.content());
            }
        }
        Ok(file)
    }

    fn push(
        &mut self,
        room: usize,
        kind: Kind,
        (old, new): (Option<u32>, Option<u32>),
        text: &[u8],
    ) {
        if self.lines.len() >= room {
            self.lines_left_out += 1;
            return;
        }
        let shown = String::from_utf8_lossy(&text[..text.len().min(MAX_LINE_BYTES)]);
        let cut = if text.len() > MAX_LINE_BYTES { " […]" } else { "" };
        let text = format!("{}{cut}", shown.trim_end_matches(['\r', '\n']));
        self.lines.push(Line { kind, old, new, text, status: None, hunks: Vec::new() });
    }

    fn mark(&mut self, hunk: Hunk) {
        let Some((first, last)) = self.lines_of(&hunk) else { return self.other_hunks.push(hunk) };
        let status = match hunk.hold {
            Hold::Held { .. } => "held",
            Hold::Unproven { .. } => "unproven",
            Hold::NotReached => "not_reached",
        };
        for line in self.lines[first..=last].iter_mut().filter(|line| line.kind != Kind::Context) {
            line.status.get_or_insert(status);
        }
        self.lines[last].hunks.push(hunk);
    }

    /// The indices of its first and last line, with the removed lines that it replaces.
    fn lines_of(&self, hunk: &Hunk) -> Option<(usize, usize)> {
        let find = |number| self.lines.iter().position(|line| line.new == Some(number));
        let (first, last) = (find(hunk.first_line)?, find(hunk.last_line)?);
        let is_removed = |line: &&Line| line.kind == Kind::Removed;
        let before = self.lines[..first].iter().rev().take_while(is_removed).count();
        let after = self.lines[last + 1..].iter().take_while(is_removed).count();
        // A hunk that only removes lines is named by the line before the gap.
        let is_gap = self.lines[last].kind == Kind::Context && after > 0;
        Some(if is_gap { (last + 1, last + after) } else { (first - before, last) })
            .filter(|(first, last)| first <= last)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn patch(old: &str, new: &str) -> Vec<u8> {
        let path = Some("a.py".as_ref());
        let change = Patch::from_buffers(old.as_bytes(), path, new.as_bytes(), path, None);
        change.unwrap().to_buf().unwrap().to_vec()
    }

    fn hunk(first_line: u32, last_line: u32, hold: Hold) -> Hunk {
        Hunk { file: "a.py".into(), first_line, last_line, hold }
    }

    #[test]
    fn a_mark_covers_the_lines_that_its_hunk_adds_and_removes() {
        let hunks = [
            hunk(2, 2, Hold::Held { test: "t".into() }),
            hunk(3, 3, Hold::Unproven { why: "w".into() }),
            hunk(90, 90, Hold::NotReached),
        ];
        let file =
            Diff::parse(&patch("a\nb\nc\nd\ne\n", "a\nB\nc\ne\n"), &hunks).unwrap().files.remove(0);
        let told = file.lines[1..]
            .iter()
            .map(|it| format!("{} {} {}", it.text, it.status.unwrap_or("-"), it.hunks.len()));
        assert_eq!(
            told.collect::<Vec<_>>(),
            ["a - 0", "b held 0", "B held 1", "c - 0", "d unproven 1", "e - 0"]
        );
        assert_eq!(file.other_hunks, hunks[2..]);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn every_hunk_is_shown_exactly_once(
            old in "([a-c]\r?\n){0,12}x",
            new in "([a-c]\r?\n){0,12}",
            ranges in prop::collection::vec((0..14_u32, 0..14_u32), 0..5),
        ) {
            let hunks: Vec<_> = ranges.iter().map(|(first, last)| hunk(*first, *last, Hold::NotReached)).collect();
            let file = Diff::parse(&patch(&old, &new), &hunks).unwrap().files.remove(0);
            let in_lines: usize = file.lines.iter().map(|line| line.hunks.len()).sum();
            prop_assert_eq!(in_lines + file.other_hunks.len(), hunks.len());
        }
    }
}
