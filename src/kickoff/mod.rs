//! The kickoff: the Markdown that says what a run is for.

mod blocks;
mod scope;
mod visible;

use anyhow::Result;

use self::blocks::{Kind, blocks};
pub use self::scope::{Pattern, Scope};
use crate::fault::bad_input;
use crate::text::one_line;

pub const MAX_BYTES: usize = 1 << 20;
const MAX_TITLE_CHARS: usize = 72;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Kickoff {
    /// With plain line endings, and without what a reader of the rendered page would not see.
    pub text: String,
    pub title: String,
    pub scope: Scope,
}

impl Kickoff {
    /// `source` names the file or issue in messages.
    pub fn parse(source: &str, written: &str) -> Result<Self> {
        Self::check_size(source, written.len())?;
        let text = crate::secrets::scrub(&visible::text(written)).into_owned();
        if text.is_empty() {
            return Err(bad_input!(
                "{source} is empty; say what is wrong, and what would show that it is fixed"
            ));
        }
        Ok(Self { title: title(&text), scope: Scope::parse(&text), text })
    }

    pub fn check_size(source: &str, bytes: usize) -> Result<()> {
        if bytes > MAX_BYTES {
            return Err(bad_input!(
                "{source} is larger than the limit of 1 MiB; link to long logs instead"
            ));
        }
        Ok(())
    }
}

/// A leading top-level heading, or else the first sentence.
fn title(text: &str) -> String {
    const SECTION_NAMES: &[&str] = &["problem", "goal", "summary", "description", "task"];
    // As it is written: in a title, `Vec<T>` and `__add__` are not markup.
    let heading = text
        .lines()
        .next()
        .and_then(|line| line.strip_prefix('#')?.strip_prefix([' ', '\t', '\u{a0}']));
    let heading =
        heading.filter(|heading| !SECTION_NAMES.contains(&heading.trim().to_lowercase().as_str()));
    let first_sentence = || {
        let prose = blocks(text)
            .into_iter()
            .find(|block| matches!(block.kind, Kind::Prose | Kind::Item))?;
        Some(prose.text.split(". ").next()?.trim_end_matches('.').to_owned())
    };
    let title = heading.map(str::to_owned).or_else(first_sentence);
    one_line(title.as_deref().unwrap_or(text), MAX_TITLE_CHARS)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::properties::{MARKUP, mangled};

    const CLEAN: &str = "## Problem\n\n`tally` skips the last item. It is bad.\n\n## Scope\n\nOnly `src/tally.js` may be edited.\nNo other file may be touched.\n\n## Success\n\nSee `docs/a.md`.\n";

    fn parse(text: &str) -> Kickoff {
        Kickoff::parse("kickoff.md", text).unwrap()
    }

    #[test]
    fn the_title_is_the_top_heading_or_the_first_sentence() {
        assert_eq!(parse(CLEAN).title, "`tally` skips the last item");
        assert_eq!(parse("# Vec<T> and __add__\n\nDetails.").title, "Vec<T> and __add__");
        assert_eq!(parse("#\u{a0}Typed on a Mac\n\nDetails.").title, "Typed on a Mac");
    }

    #[test]
    fn an_empty_or_oversized_kickoff_is_refused_by_name() {
        for text in ["\u{feff} \r\n<!-- template -->", &"x".repeat(MAX_BYTES + 1)] {
            assert!(Kickoff::parse("k.md", text).unwrap_err().to_string().starts_with("k.md is "));
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn the_way_it_was_typed_and_saved_does_not_matter(
            bom in "\u{feff}?",
            newline in "\n|\r\n|\r",
            heading in "(#{1,6} (Scope|SCOPE|scope:|Files in scope|2\\. Scope)|\\*\\*Scope:?\\*\\*|Scope:|Scope\n-----)\n{1,3}",
        ) {
            let typed = CLEAN.replace("## Scope\n\n", &heading).replace("## Success", "# Success");
            let saved = parse(&format!("{bom}{}", typed.replace('\n', &newline)));
            let clean = parse(CLEAN);
            prop_assert_eq!((saved.title, saved.scope), (clean.title, clean.scope));
        }

        #[test]
        fn a_mangled_kickoff_reads_the_same_when_windows_saves_it(text in mangled(&[CLEAN], MARKUP)) {
            let text = text.replace('\r', "");
            let read = |text: &str| Kickoff::parse("k.md", text).ok();
            prop_assert_eq!(read(&format!("\u{feff}{}", text.replace('\n', "\r\n"))), read(&text));
        }

        #[test]
        fn any_text_parses_to_something_that_parses_to_itself(text in "x([#*`<>!\\[\\]:a/ \n-]|<!--|-->|Scope){0,40}") {
            let once = parse(&text);
            prop_assert_eq!(&parse(&once.text), &once);
        }
    }
}
