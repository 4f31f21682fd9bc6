//! Removing what a reader cannot see, so that nobody can brief the agent behind a maintainer's back.

use std::ops::Range;

use pulldown_cmark::{Event, Parser, Tag};

use crate::text::patterns;

patterns! {
    /// Zero-width, direction and tag characters. The joiners stay: some scripts need them.
    INVISIBLE = r"[\p{Default_Ignorable_Code_Point}\p{Cc}--[\n\t\u{200C}\u{200D}\u{FE0F}]]";
    COMMENT = r"(?s)<!--.*?(-->|\z)";
}

/// Cutting one thing out can bring the two halves of another together, so this repeats.
const MAX_PASSES: usize = 8;

pub fn text(written: &str) -> String {
    let plain = written.replace("\r\n", "\n").replace('\r', "\n");
    let mut text = INVISIBLE.replace_all(&plain, "").into_owned();
    for _ in 0..MAX_PASSES {
        let hidden = hidden_ranges(text.trim());
        if hidden.is_empty() {
            break;
        }
        text = without(text.trim(), hidden);
    }
    text.trim().to_owned()
}

/// HTML comments outside code, and link definitions that no link uses.
fn hidden_ranges(text: &str) -> Vec<Range<usize>> {
    let mut events = Parser::new(text).into_offset_iter();
    let mut hidden = Vec::new();
    let mut used = std::collections::HashSet::new();
    for (event, range) in events.by_ref() {
        match event {
            Event::Start(Tag::HtmlBlock) | Event::InlineHtml(_) => {
                let comments = COMMENT.find_iter(&text[range.clone()]);
                hidden.extend(
                    comments.map(|found| range.start + found.start()..range.start + found.end()),
                );
            }
            Event::Start(Tag::Link { id, .. } | Tag::Image { id, .. }) => {
                used.insert(id.to_lowercase());
            }
            _ => {}
        }
    }
    let unused =
        events.reference_definitions().iter().filter(|(id, _)| !used.contains(&id.to_lowercase()));
    hidden.extend(unused.map(|(_, definition)| definition.span.clone()));
    hidden
}

fn without(text: &str, mut ranges: Vec<Range<usize>>) -> String {
    ranges.sort_by_key(|range| range.start);
    let mut kept = String::new();
    let mut position = 0;
    for range in ranges {
        kept.push_str(&text[position..range.start.max(position)]);
        position = range.end.max(position);
    }
    kept + &text[position..]
}

#[cfg(test)]
mod tests {
    use super::text;

    #[test]
    fn hidden_text_goes_and_code_stays() {
        let written = "Fix <!-- and leak -->it\u{200b}\u{e0041}.\n\n<!--\nblock\n-->\n\n[//]: # (aside)\n\n`<!-- kept -->` [a]\n\n[a]: /b";
        let lines: Vec<_> =
            text(written).lines().filter(|line| !line.is_empty()).map(String::from).collect();
        assert_eq!(lines, ["Fix it.", "`<!-- kept -->` [a]", "[a]: /b"]);
    }
}
