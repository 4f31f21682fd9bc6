//! Finding the line on which a key was written.

use std::collections::HashMap;

use serde_saphyr::granit_parser::{Event, Parser};

/// By dotted path, such as `nodes.3.prompt_ref`.
pub struct Lines(HashMap<String, usize>);

/// A collection that is being read, and where in it the reader stands.
enum Open {
    List { next: usize },
    Map { key: Option<String> },
}

impl Lines {
    /// `text` has been parsed before, so it is known to be sound and within the limits.
    pub fn of(text: &str) -> Self {
        let mut lines = HashMap::new();
        let mut open: Vec<(String, Open)> = Vec::new();
        let events = Parser::new_from_str(text.trim_start_matches('\u{feff}'));
        for (event, span) in events.map_while(Result::ok) {
            let (word, opened) = match event {
                Event::Scalar { value, .. } => (value.into_owned(), None),
                Event::Alias { .. } => (String::new(), None),
                Event::SequenceStart { .. } => (String::new(), Some(Open::List { next: 0 })),
                Event::MappingStart { .. } => (String::new(), Some(Open::Map { key: None })),
                Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                    open.pop();
                    continue;
                }
                _ => continue,
            };
            let path = match open.last_mut() {
                None => String::new(),
                Some((parent, Open::List { next })) => {
                    *next += 1;
                    format!("{parent}.{}", *next - 1)
                }
                Some((parent, Open::Map { key })) => match key.take() {
                    Some(key) => format!("{parent}.{key}"),
                    None => format!("{parent}.{}", key.insert(word)),
                },
            };
            lines.entry(path.clone()).or_insert(span.start.line());
            open.extend(opened.map(|collection| (path, collection)));
        }
        Self(lines)
    }

    /// The line of `key` or, if that was left out, of the nearest thing that holds it.
    pub fn find(&self, key: &str) -> usize {
        let path = format!(".{key}");
        let mut holders = std::iter::successors(Some(path.as_str()), |path| {
            path.rsplit_once('.').map(|(holder, _)| holder)
        });
        holders.find_map(|path| self.0.get(path).copied()).unwrap_or(1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_are_found_in_blocks_and_flows_however_the_file_was_saved() {
        let text = "\u{feff}# note\r\na: 1\r\nnodes:\r\n  - {name: x}\r\n  - name: y\r\n    gates:\r\n      - p\r\n      - q\r\n";
        let keys = ["a", "nodes.0.name", "nodes.1", "nodes.1.gates.1", "nodes.1.absent"];
        assert_eq!(keys.map(|key| Lines::of(text).find(key)), [2, 4, 5, 8, 5]);
    }
}
