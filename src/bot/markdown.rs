//! Putting other people's text into Markdown so that it stays text: it pings nobody, closes no
//! issue, loads no image and cannot leave its place in the layout.

use crate::text::{one_line, patterns, printable, shorten};

/// Under GitHub's limits for comments, pull requests and check runs, which it counts in bytes.
const MAX_BODY_BYTES: usize = 60_000;
const MAX_LINE_CHARS: usize = 1_000;
const MAX_BLOCK_BYTES: usize = 2_000;

patterns! {
    MARKUP = r"[\\`*_\[\]<>&~|$!]|^[#+=-]";
    /// GitHub finds these in the rendered text, so a backslash would not stop them.
    REFERENCE = r"(?i)(@|#|\bgh-|\bwww|:/)([\w./])";
    CLOSING_KEYWORD = r"(?i)\b((?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):?\s+)(\S*#\d|gh-\d|https?:)";
    CODE_SPAN = r"`[^`]+`";
}

/// Breaks mentions, issue references and links with an invisible joiner.
fn unlinked(text: &str) -> String {
    REFERENCE.replace_all(text, "$1\u{2060}$2").into_owned()
}

/// A commit's subject, reworded so that merging it closes no other issue.
pub fn closing_nothing(subject: &str) -> String {
    CLOSING_KEYWORD.replace_all(subject, "${1}issue $2").into_owned()
}

/// One line of prose. Its code spans stay code.
pub fn line(text: &str) -> String {
    let text = one_line(text, MAX_LINE_CHARS);
    let escaped = |prose: &str| MARKUP.replace_all(&unlinked(prose), r"\$0").into_owned();
    let mut result = String::new();
    let mut position = 0;
    for span in CODE_SPAN.find_iter(&text) {
        let before = &text[position..span.start()];
        // Two runs of backticks that touch would be read as one longer run.
        let gap = if position > 0 && before.is_empty() || before.ends_with('`') { " " } else { "" };
        let space = if text[span.end()..].starts_with('`') { " " } else { "" };
        result.extend([&escaped(before), gap, span.as_str(), space]);
        position = span.end();
    }
    result + &escaped(&text[position..])
}

/// A name, such as a path or a test.
pub fn code(text: &str) -> String {
    format!("`{}`", one_line(text, MAX_LINE_CHARS).replace('`', "'"))
}

/// Output, fenced with more backticks than it holds.
pub fn block(text: &str) -> String {
    let text = printable(&shorten(text.trim_end(), MAX_BLOCK_BYTES));
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}text\n{text}\n{fence}")
}

/// Every body goes through here, which masks our secrets and cuts it at the end of a line.
/// Cutting elsewhere could turn quoted output into markup.
pub fn fitted(body: &str) -> String {
    let body = &*crate::secrets::scrub(body);
    if body.len() <= MAX_BODY_BYTES {
        return body.to_owned();
    }
    let kept = &body[..body.floor_char_boundary(MAX_BODY_BYTES)];
    format!("{}\n\n…", kept.rsplit_once('\n').map_or("", |(lines, _)| lines))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

    use super::*;

    const HOSTILE: &str =
        r"([a `\\\n*_<>!#@|~\[\]()&-]|```|<!--|<img src=x>|fixes #1|@team|https://a\.b){0,30}";

    #[test]
    fn a_subject_keeps_its_references_but_closes_none() {
        assert_eq!(
            closing_nothing("Fixes #1, like #2; closes: a/b#3"),
            "Fixes issue #1, like #2; closes: issue a/b#3"
        );
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_line_renders_as_plain_text_with_no_reference(text in HOSTILE) {
            let markdown = format!("x {}", line(&text));
            let mut prose = String::new();
            for event in Parser::new_ext(&markdown, Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TABLES) {
                match event {
                    Event::Text(part) => prose.push_str(&part),
                    Event::Code(_) => prose.push(' '),
                    Event::Start(Tag::Paragraph) | Event::End(TagEnd::Paragraph) => {}
                    other => prop_assert!(false, "{other:?} in {markdown}"),
                }
            }
            prop_assert!(!REFERENCE.is_match(&prose), "{prose}");
        }

        #[test]
        fn nothing_leaves_a_block(text in HOSTILE) {
            let markdown = block(&text);
            let outside = Parser::new(&markdown).skip_while(|event| *event != Event::End(TagEnd::CodeBlock));
            prop_assert_eq!(outside.count(), 1);
        }
    }
}
