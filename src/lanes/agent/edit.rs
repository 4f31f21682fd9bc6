//! Replacing exact text, and saying what to do when it is not there.
//!
//! Nothing is ever replaced on a guess: a near miss is shown to the model, which then decides.

use std::collections::HashSet;

use crate::text::patterns;

const MAX_LINE_CHARS: usize = 400;
const MAX_SHOWN_LINES: usize = 30;
const MARGIN_LINES: usize = 2;

patterns! {
    LINE_NUMBER = r"(?m)^ *\d+\t";
}

#[derive(Debug, PartialEq, Eq)]
pub struct Edited {
    pub content: String,
    /// What the model is told.
    pub account: String,
}

pub fn replace(content: &str, old: &str, new: &str, everywhere: bool) -> Result<Edited, String> {
    if old == new {
        return Err("`old` and `new` are the same".to_owned());
    }
    // `read` shows no carriage returns, so a model cannot know to send them.
    let has_crlf = content.contains("\r\n")
        && !old.contains('\r')
        && (!old.contains('\n') || !content.contains(old));
    let as_in_file = |text: &str| {
        if has_crlf { text.replace("\r\n", "\n").replace('\n', "\r\n") } else { text.to_owned() }
    };
    let (old, new) = (as_in_file(old), as_in_file(new));
    let line_at = |offset: usize| content[..offset].matches('\n').count();
    let places: Vec<_> = content.match_indices(&old).map(|(offset, _)| offset).collect();
    let edited = content.replace(&old, &new);
    let account = match places.as_slice() {
        [] => return Err(near_miss(content, &old, &new)),
        [only] => {
            format!("It now reads:\n{}", excerpt(&edited, line_at(*only), new.lines().count()))
        }
        _ if everywhere => format!("Replaced {} places.", places.len()),
        _ => {
            let lines: Vec<_> =
                places.iter().take(10).map(|&at| (line_at(at) + 1).to_string()).collect();
            return Err(format!(
                "`old` stands in {} places (lines {}); add neighbouring lines to single one out, or set `all`",
                places.len(),
                lines.join(", ")
            ));
        }
    };
    Ok(Edited { content: edited, account })
}

fn near_miss(content: &str, old: &str, new: &str) -> String {
    if LINE_NUMBER.is_match(old) && content.contains(&*LINE_NUMBER.replace_all(old, "")) {
        return "`old` has the line numbers that `read` adds; leave them out".to_owned();
    }
    let squeezed = |text: &str| text.split_whitespace().collect::<String>();
    let why = if squeezed(content).contains(&squeezed(old)) {
        "`old` differs from the file in its spaces, tabs or line breaks"
    } else if !new.trim().is_empty() && content.contains(new) {
        "`old` is not in the file, but `new` is: this edit may have been made already"
    } else {
        "`old` is not in the file"
    };
    match closest(content, old) {
        Some(line) => format!(
            "{why}. The closest lines are:\n{}",
            excerpt(content, line, old.lines().count())
        ),
        None => format!("{why}. Read the file again"),
    }
}

/// The first line of the stretch of `content` that shares the most words with `old`, line by line.
fn closest(content: &str, old: &str) -> Option<usize> {
    fn words(line: &str) -> HashSet<&str> {
        line.split(|c: char| !c.is_alphanumeric() && c != '_')
            .filter(|word| !word.is_empty())
            .collect()
    }
    let wanted: Vec<_> = old.lines().take(MAX_SHOWN_LINES).map(words).collect();
    let lines: Vec<_> = content.lines().map(words).collect();
    let shared = |start: &usize| -> usize {
        lines[*start..]
            .iter()
            .zip(&wanted)
            .map(|(line, wanted)| line.intersection(wanted).count())
            .sum()
    };
    let total: usize = wanted.iter().map(HashSet::len).sum();
    (0..lines.len()).rev().max_by_key(shared).filter(|best| shared(best) * 2 >= total.max(1))
}

fn excerpt(content: &str, first_index: usize, length: usize) -> String {
    let first = first_index.saturating_sub(MARGIN_LINES);
    let length = (first_index - first + length + MARGIN_LINES).min(MAX_SHOWN_LINES);
    numbered(content).skip(first).take(length).collect::<Vec<_>>().join("\n")
}

/// Each line as `read` shows it.
pub fn numbered(content: &str) -> impl Iterator<Item = String> {
    content
        .lines()
        .zip(1..)
        .map(|(line, number): (_, usize)| format!("{number}\t{}", clipped(line)))
}

pub fn clipped(line: &str) -> String {
    match line.char_indices().nth(MAX_LINE_CHARS) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const FILE: &str =
        "def total(items):\n\tsum = 0\n\tfor item in items:\n\t\tsum += item\n\treturn sum\n";

    #[test]
    fn each_failure_says_what_to_do() {
        let edits = [
            ("sum", "result"),
            ("    return sum", "    return -sum"),
            ("5\t\treturn sum", "\treturn -sum"),
            ("for thing in items:", "for item in items:"),
            ("import os", "import sys"),
        ];
        let failures = edits.map(|(old, new)| replace(FILE, old, new, false).unwrap_err());
        insta::assert_snapshot!(failures.join("\n\n").replace('\t', "→"), @"
        `old` stands in 3 places (lines 2, 4, 5); add neighbouring lines to single one out, or set `all`

        `old` differs from the file in its spaces, tabs or line breaks. The closest lines are:
        3→→for item in items:
        4→→→sum += item
        5→→return sum

        `old` has the line numbers that `read` adds; leave them out

        `old` is not in the file, but `new` is: this edit may have been made already. The closest lines are:
        1→def total(items):
        2→→sum = 0
        3→→for item in items:
        4→→→sum += item
        5→→return sum

        `old` is not in the file. Read the file again
        ");
    }

    #[test]
    fn an_edit_keeps_a_files_line_endings() {
        let edited = |old| replace("a\r\nb\r\n", old, "x\ny", false).unwrap().content;
        assert_eq!([edited("a\nb"), edited("a")], ["x\r\ny\r\n", "x\r\ny\r\nb\r\n"]);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn an_edit_is_made_exactly_or_not_at_all(content in "[aé \n]{0,12}", old in "[aé \n]{1,3}", all: bool) {
            let places = content.matches(&old).count();
            let expected = (places == 1 || all && places > 1).then(|| content.replace(&old, "X"));
            prop_assert_eq!(replace(&content, &old, "X", all).ok().map(|edited| edited.content), expected);
        }
    }
}
