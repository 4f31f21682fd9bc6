//! Setting aside witnesses that look at the source's text, and not at what it does.
//!
//! Each side is given the other's lines as comments. That alters no behaviour, so a test whose
//! result changes was reading.

use std::collections::BTreeMap;

use anyhow::Result;

use super::trial::{Trial, those};
use crate::proof::diff::{FileDiff, Version, comment_mark};
use crate::proof::runners::TestSet;
use crate::proof::syntax::Language;
use crate::text::patterns;
use crate::workspace::{Replacement, TreeId};

patterns! {
    /// Whatever a test needs in order to get at source text. Without any, the two runs are saved.
    ACCESS = r#"(?x-u)
          (?i: \bopen | \bread | _read | source | \bfs\b | inspect | linecache | hashlib | pathlib
             | \bexec | spawn | subprocess | \bcommand\b | \beval\b | getattr | \bstat\b | getsize )
        | __(file|code|doc|loader|dirname|import) | include_(str|bytes) | go:embed
        | toString | \bString\( | \$\{ | \+\s*['"]{2} | ['"]{2}\s*\+
        | \b(grep|cat|git|wc|sed|awk|cmp|diff|\w+sum)\s"#;
}

impl Trial<'_> {
    /// Those of `witnesses` whose result depends on comments.
    pub async fn text_readers(&mut self, witnesses: &TestSet) -> Result<TestSet> {
        let diff = self.diff;
        let code = diff.added_test_text() + &self.text_of(witnesses)?;
        if witnesses.is_empty() || !ACCESS.is_match(&code) {
            return Ok(TestSet::new());
        }
        let old = self.echoing(diff.old_source, |file| {
            echo(
                file,
                &file.old.text,
                |change| (change.old.start, file.new.lines(&change.new)),
                |line| splits(&file.old, line),
            )
        })?;
        let new = self.echoing(diff.head, |file| {
            echo(
                file,
                &file.new.text,
                |change| (change.new.start, file.old.lines(&change.old)),
                |line| splits(&file.new, line),
            )
        })?;
        self.lab
            .look_ahead(&self.tentative(old, witnesses), [self.tentative(new, witnesses)])
            .await;
        let on_old = self.attempt(old, witnesses).await?.unwrap_or_default();
        let on_new = self.attempt(new, witnesses).await?.unwrap_or_default();
        Ok(those(witnesses, |test| on_old.passed(test) || on_new.failed(test)))
    }

    fn echoing(&self, tree: TreeId, text: impl Fn(&FileDiff) -> Option<String>) -> Result<TreeId> {
        let files = self.diff.source.iter().filter(|file| !file.new.text.is_empty());
        let edits = files.filter_map(|file| Some((file.path.clone(), text(file)?.into())));
        self.diff.repo.edit(tree, edits)
    }
}

/// Where we cannot parse, any line may be within a string.
fn splits(version: &Version, line: usize) -> bool {
    line == 0 || version.parsed.as_ref().is_none_or(|file| file.splits_a_token_at(line))
}

/// `text` with the other side of each replacement as comments: in place, for a test that reads one
/// function, and whole at the end, for one that looks for several lines together.
fn echo<'a>(
    file: &FileDiff,
    text: &str,
    other_side: impl Fn(&Replacement) -> (usize, &'a str),
    is_unsafe_at: impl Fn(usize) -> bool,
) -> Option<String> {
    let mark = comment_mark(&file.path)?;
    let commented = |lines: &str| -> String {
        lines
            .lines()
            .chain([""])
            .flat_map(|line| [mark, " ", line.trim_end_matches('\\'), "\n"])
            .collect()
    };
    let others: BTreeMap<_, _> = file.replacements.iter().map(other_side).collect();
    let mut echoed = String::new();
    let mut is_continued = false;
    for (at, line) in text.split_inclusive('\n').enumerate() {
        let other = others.get(&at).filter(|_| !is_continued && !is_unsafe_at(at));
        echoed.extend(other.map(|other| commented(other)));
        echoed.push_str(line);
        is_continued = line.trim_end().ends_with('\\');
    }
    let all: String = others.into_values().collect();
    let ending = match Language::of(&file.path) {
        Some(Language::Python) if !all.contains("'''") => format!("r'''\n{all}\n'''\n"),
        _ if mark == "//" && !all.contains("/*") && !all.contains("*/") => {
            format!("/*\n{all}\n*/\n")
        }
        _ => commented(&all),
    };
    Some(format!("{echoed}\n{ending}"))
}
