//! The evidence as titled lists, in the order in which every report shows them.

use super::{Evidence, Hunk};

impl Evidence {
    /// The one list that holds sentences. The others hold names.
    pub const NOTES: &str = "Notes";

    /// Only the lists that have something in them.
    pub fn sections(&self) -> Vec<(&'static str, Vec<String>)> {
        let mut sections = vec![
            ("Witnesses", self.witnesses.clone()),
            ("Changed lines", self.hunks.iter().map(Hunk::to_string).collect()),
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
