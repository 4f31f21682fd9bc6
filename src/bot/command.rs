//! Finding `/mini-ork` commands in a comment.

use pulldown_cmark::{Event, Parser, Tag, TagEnd};

use crate::text::patterns;

/// More than this in one comment is a flood, not a conversation.
const MAX_COMMANDS: usize = 5;

patterns! {
    LINE = r"(?i)^/mini-ork(?:\s+(\S+)\s*(.*?))?\s*$";
    ABBREVIATED_SHA = r"^[0-9a-f]{7,64}$";
    /// Elements that quote, strike out or fold away the Markdown between their tags.
    QUOTING_TAG = r"(?i)<(/?)(blockquote|code|del|details|kbd|pre|q|s|samp|strike|sub|sup|tt)[\s>]";
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Command {
    /// With the start of a commit's id, in lower case, if one was named.
    Approve(Option<String>),
    Reject(Option<String>),
    Status,
    Help,
    /// `approve` with words after it, which might be a condition.
    ApproveWhat(String),
    Unknown(String),
}

/// A command counts only at the start of a line of plain prose, never in a quote, code or HTML.
pub fn parse(comment: &str) -> Vec<Command> {
    let mut commands = Vec::new();
    let (mut depth, mut open_tags) = (0_usize, 0_usize);
    let mut starts_line = false;
    for (event, range) in Parser::new(comment).into_offset_iter() {
        let was_line_start = std::mem::take(&mut starts_line);
        match event {
            Event::Start(Tag::Paragraph) | Event::SoftBreak | Event::HardBreak => {
                starts_line = true;
            }
            Event::End(TagEnd::Paragraph) => {}
            Event::Start(_) => depth += 1,
            Event::End(_) => depth -= 1,
            Event::Html(html) | Event::InlineHtml(html) => {
                for tag in QUOTING_TAG.captures_iter(&html) {
                    open_tags =
                        if tag[1].is_empty() { open_tags + 1 } else { open_tags.saturating_sub(1) };
                }
            }
            Event::Text(_) if was_line_start && depth == 0 && open_tags == 0 => {
                commands
                    .extend(comment[range.start..].split(['\r', '\n']).next().and_then(read_line));
            }
            _ => {}
        }
    }
    commands.truncate(MAX_COMMANDS);
    commands
}

fn read_line(line: &str) -> Option<Command> {
    let parts = LINE.captures(line)?;
    let part = |index| parts.get(index).map_or("", |found| found.as_str());
    let (verb, rest) = (part(1).trim_end_matches(['.', '!', ':', ',']).to_lowercase(), part(2));
    let sha = rest.trim_matches(['`', '.']).to_lowercase();
    Some(match verb.as_str() {
        "approve" if rest.is_empty() => Command::Approve(None),
        "approve" if ABBREVIATED_SHA.is_match(&sha) => Command::Approve(Some(sha)),
        "approve" => Command::ApproveWhat(rest.to_owned()),
        "reject" => Command::Reject((!rest.is_empty()).then(|| rest.to_owned())),
        "status" => Command::Status,
        "help" | "" => Command::Help,
        _ => Command::Unknown(verb),
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn commands_as_people_type_them() {
        for (comment, command) in [
            ("Thanks!\r\n/Mini-Ork APPROVE.\r\n", Command::Approve(None)),
            ("> quoted\n\n  /mini-ork approve `ABC1234`", Command::Approve(Some("abc1234".into()))),
            (
                "Uses Vec<T>.\n/mini-ork reject too *slow*",
                Command::Reject(Some("too *slow*".into())),
            ),
            ("<details>\n\nlog\n\n</details>\n\n/mini-ork status", Command::Status),
            ("/mini-ork", Command::Help),
            ("/mini-ork approve if CI is green", Command::ApproveWhat("if CI is green".into())),
            ("/mini-ork aprove", Command::Unknown("aprove".into())),
        ] {
            assert_eq!(parse(comment), [command], "{comment:?}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_quoted_or_hidden_command_is_not_one(
            prose in "([a-z]{1,8} ){0,4}",
            (open, close) in prop::sample::select(vec![
                ("> ", ""), ("> a\n", ""), ("    ", ""), ("- ", ""), ("# ", ""), ("say ", ""), ("`", "`"),
                ("`a\n", "\n`"), ("```\n", "\n```"), ("~~~\n", ""), ("*a\n", " a*"), ("[a\n", " a](b)"),
                ("<!--\n", "\n-->"), ("a <!--\n", "\n-->"), ("<!--\n\n", "\n\n-->"), ("<div>\n", ""),
                ("<details>\n\n", "\n\n</details>"), ("a <code>\n", "\n</code>"), ("", "d"),
            ]),
        ) {
            let commands = parse(&format!("{prose}\n\n{open}/mini-ork approve{close}"));
            prop_assert!(!commands.contains(&Command::Approve(None)));
        }
    }
}
