//! Finding `/mini-ork` commands in a comment.

use pulldown_cmark::{Event, Parser, Tag, TagEnd};

use crate::text::{one_line, patterns};

/// More than this in one comment is a flood, not a conversation.
const MAX_COMMANDS: usize = 5;

patterns! {
    LINE = r"(?i)^/mini-ork(?:\s+(\S+)\s*(.*?))?\s*$";
    PREFIX = r"(?im)^[ \t]*/mini-ork[ \t]+\S+[ \t]*";
    ABBREVIATED_SHA = r"^[0-9a-f]{7,64}$";
    /// Elements that quote, strike out or fold away the Markdown between their tags.
    QUOTING_TAG = r"(?i)<(/?)(blockquote|code|del|details|kbd|pre|q|s|samp|strike|sub|sup|tt)[\s>]";
}

pub const HELP: &str = "\
| Command | Does |
|---|---|
| `/mini-ork run [recipe]` | starts a run on an issue, as my label does |
| `/mini-ork approve [commit]` | releases the commit that was proven or waived |
| `/mini-ork reject [reason]` | ends the run and closes its pull request |
| `/mini-ork revise <what>` | has the agent go on, with the reviews and the failing checks |
| `/mini-ork verify` | judges the head again |
| `/mini-ork retry` | takes up a run that failed or was cancelled |
| `/mini-ork cancel` | stops the run, and keeps its work |
| `/mini-ork accept-tests [commit]` | accepts that existing tests were rewritten or deleted |
| `/mini-ork waive [commit] <reason>` | lets a commit pass unproven, unless it is REFUTED |
| `/mini-ork answer <text>` | answers my question |
| `/mini-ork status` | says where the run stands |
| `/mini-ork help` | shows this |";

const VERBS: [&str; 12] = [
    "run",
    "approve",
    "reject",
    "revise",
    "verify",
    "retry",
    "cancel",
    "accept-tests",
    "waive",
    "answer",
    "status",
    "help",
];

/// A commit is the start of its id, in lower case.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Command {
    Run(Option<String>),
    Approve(Option<String>),
    /// The words may choose among options. They may also be a condition, so they approve no commit.
    ApproveWith(String),
    Reject(Option<String>),
    /// The rest of the comment says what.
    Revise,
    Verify,
    Retry,
    Cancel,
    AcceptTests(Option<String>),
    Waive {
        commit: Option<String>,
        reason: String,
    },
    /// The rest of the comment is the answer.
    Answer,
    Status,
    Help,
    WaiveWithoutReason,
    Misspelt {
        verb: String,
        nearest: Option<&'static str>,
    },
}

impl Command {
    /// As in "Nothing was approved".
    pub fn participle(&self) -> &'static str {
        match self {
            Self::Approve(_) | Self::ApproveWith(_) => "approved",
            Self::Reject(_) => "rejected",
            Self::Cancel => "cancelled",
            Self::AcceptTests(_) => "accepted",
            Self::Waive { .. } => "waived",
            _ => "done",
        }
    }
}

/// What a comment says to the agent: its text, less `/mini-ork` and the verb wherever they stand.
pub fn without_commands(comment: &str) -> String {
    PREFIX.replace_all(comment, "").trim().to_owned()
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
    let verb = part(1).trim_end_matches(['.', '!', ':', ',']).to_lowercase().replace('_', "-");
    let (rest, bare) = (part(2), |word: &str| word.trim_matches(['`', '.', ':']).to_lowercase());
    let (first, others) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
    let commit = Some(bare(first)).filter(|word| ABBREVIATED_SHA.is_match(word));
    let words = if commit.is_some() { others.trim() } else { rest };
    Some(match verb.as_str() {
        "run" => Command::Run((!rest.is_empty()).then(|| bare(rest))),
        "approve" if words.is_empty() => Command::Approve(commit),
        "approve" => Command::ApproveWith(rest.to_owned()),
        "reject" => Command::Reject((!rest.is_empty()).then(|| rest.to_owned())),
        "revise" => Command::Revise,
        "verify" => Command::Verify,
        "retry" => Command::Retry,
        "cancel" => Command::Cancel,
        "accept-tests" => Command::AcceptTests(commit),
        "waive" if words.is_empty() => Command::WaiveWithoutReason,
        "waive" => Command::Waive { commit, reason: words.to_owned() },
        "answer" => Command::Answer,
        "status" => Command::Status,
        "help" | "" => Command::Help,
        _ => Command::Misspelt { nearest: nearest(&verb), verb },
    })
}

fn nearest(typo: &str) -> Option<&'static str> {
    const MIN_LIKENESS: f64 = 0.8;
    let likeness = |verb: &str| strsim::jaro_winkler(&one_line(typo, 40), verb);
    let best = VERBS.into_iter().max_by(|one, other| likeness(one).total_cmp(&likeness(other)));
    best.filter(|verb| likeness(verb) >= MIN_LIKENESS)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::properties::{MARKUP, mangled};

    const COMMENTS: &[&str] = &[
        "Thanks!\n\n/mini-ork approve abc1234\n",
        "/mini-ork waive abc1234: a typo\n/mini-ork revise the name\nand the test",
        "<details>\n\n/mini-ork reject\n\n</details>\n\n/mini-ork run docs",
    ];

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
            ("/mini-ork Accept_Tests", Command::AcceptTests(None)),
            ("/mini-ork run `Docs`", Command::Run(Some("docs".into()))),
            (
                "/mini-ork waive abc1234: a typo",
                Command::Waive { commit: Some("abc1234".into()), reason: "a typo".into() },
            ),
            (
                "/mini-ork aprove",
                Command::Misspelt { verb: "aprove".into(), nearest: Some("approve") },
            ),
            ("/mini-ork bogus", Command::Misspelt { verb: "bogus".into(), nearest: None }),
        ] {
            assert_eq!(parse(comment), [command], "{comment:?}");
        }
    }

    #[test]
    fn every_verb_is_a_command_and_is_in_the_help() {
        for verb in VERBS {
            assert!(!matches!(parse(&format!("/mini-ork {verb}"))[0], Command::Misspelt { .. }));
            assert!(HELP.contains(&format!("`/mini-ork {verb}")), "{verb}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn no_text_makes_a_command_of_a_quotation(comment in mangled(COMMENTS, MARKUP)) {
            parse(&comment);
            let quoted = comment.replace("\r\n", "\n").replace(['\n', '\r'], "\n> ");
            prop_assert_eq!(parse(&format!("> {quoted}")), []);
        }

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
