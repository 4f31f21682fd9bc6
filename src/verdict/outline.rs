//! The evidence as titled lists, in the order in which every report shows them.

use super::{Evidence, Hold, Hunk};

/// Reports cut a longer list short, which must not hide the hunks that the proof rests on.
const LONG_LIST: usize = 15;

impl Evidence {
    /// The one list that holds sentences. The others hold names.
    pub const NOTES: &str = "Notes";

    /// Only the lists that have something in them.
    pub fn sections(&self) -> Vec<(&'static str, Vec<String>)> {
        let mut hunks = Vec::from_iter(&self.hunks);
        if hunks.len() > LONG_LIST {
            hunks.sort_by_key(|hunk| !matches!(hunk.hold, Hold::Held { .. }));
        }
        let mut sections = vec![
            ("Witnesses", self.witnesses.clone()),
            ("Changed lines", hunks.into_iter().map(Hunk::to_string).collect()),
            ("Already failing on the base", self.old_failures.clone()),
            ("Flaky", self.flakes.clone()),
            (Self::NOTES, self.notes.clone()),
        ];
        sections.retain(|(_, lines)| !lines.is_empty());
        sections
    }
}

impl std::fmt::Display for Hunk {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { file, first_line, last_line, hold, .. } = self;
        if first_line >= last_line {
            write!(f, "{file}:{first_line} {hold}")
        } else {
            write!(f, "{file}:{first_line}-{last_line} {hold}")
        }
    }
}
