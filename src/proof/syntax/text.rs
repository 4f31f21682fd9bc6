//! A text that is asked many questions, each in time that does not grow with its length.

use std::collections::HashMap;
use std::ops::{Deref, Range};
use std::sync::{Arc, OnceLock};

use super::words;

/// Cheap to clone. Lines count from 0.
#[derive(Clone, Default)]
pub struct Text(Arc<Indexed>);

/// Each index is made on first use.
#[derive(Default)]
struct Indexed {
    text: String,
    line_starts: OnceLock<Vec<usize>>,
    first_mentions: OnceLock<HashMap<String, usize>>,
}

impl Text {
    /// Those of `lines` that it has, with their line ends.
    pub fn on(&self, lines: &Range<usize>) -> &str {
        let start_of = |line| self.line_starts().get(line).copied().unwrap_or(self.len());
        &self[start_of(lines.start.min(lines.end))..start_of(lines.end)]
    }

    pub fn line_at(&self, byte: usize) -> usize {
        self.line_starts().partition_point(|start| *start <= byte) - 1
    }

    pub fn mentions(&self, name: &str) -> bool {
        self.first_mention(name).is_some()
    }

    /// The first line that has `name` as a whole word.
    pub fn first_mention(&self, name: &str) -> Option<usize> {
        let index = || {
            let mut index = HashMap::new();
            for (at, line) in self.lines().enumerate() {
                for word in words(line) {
                    index.entry(word).or_insert(at);
                }
            }
            index.into_iter().map(|(word, at)| (word.to_owned(), at)).collect()
        };
        self.0.first_mentions.get_or_init(index).get(name).copied()
    }

    fn line_starts(&self) -> &[usize] {
        let later = self.match_indices('\n').map(|(at, _)| at + 1);
        self.0.line_starts.get_or_init(|| std::iter::once(0).chain(later).collect())
    }
}

impl<T: Into<String>> From<T> for Text {
    fn from(text: T) -> Self {
        Self(Arc::new(Indexed { text: text.into(), ..Indexed::default() }))
    }
}

impl Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0.text
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::proof::syntax::mentions;

    #[test]
    fn the_indexes_answer_as_a_scan_would() {
        for sample in ["", "\n", "a", "é b\r\n\nb c\n", "a\n\nab c"] {
            let text = Text::from(sample);
            for (start, end) in (0..6).flat_map(|start| (0..6).map(move |end| (start, end))) {
                let scanned = sample.split_inclusive('\n').take(end).skip(start);
                assert_eq!(text.on(&(start..end)), scanned.collect::<String>());
            }
            for (byte, _) in sample.char_indices() {
                assert_eq!(text.line_at(byte), sample[..byte].matches('\n').count());
            }
            for word in ["a", "b", "c", "é"] {
                let scanned = sample.lines().position(|line| mentions(line, word));
                assert_eq!(text.first_mention(word), scanned);
            }
        }
    }
}
