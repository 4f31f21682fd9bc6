//! Footnotes that name a source and quote it: `[^1]: src/a.py:12 "the words"`.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use pulldown_cmark::{Event, Parser, Tag};

use super::{Document, line_at};
use crate::text::{one_line, patterns};

/// Anything shorter is found in almost any source.
const MIN_QUOTED_CHARS: usize = 12;

patterns! {
    DEFINITION = r"(?m)^ {0,3}\[\^([^\]\s]+)\]:[ \t]*(.*(?:\n[ \t]+\S.*)*)";
    REFERENCE = r"\[\^([^\]\s]+)\]";
    CITATION = r#"(?s)^(?:`([^`]+)`|<([^>\s]+)>|\[[^\]]*\]\(([^)\s]+)\)|([^\s"“]+?))[\s,:—–-]*["“](.+)["”]\.?\s*$"#;
    LINES = r"^(.+?)(?::|#L)(\d+)(?:-L?(\d+))?$";
    LETTER_OR_NUMBER = r"[0-9]+(?:\.[0-9]+)*|\p{Alphabetic}+";
    MARKUP = r"(?is)<!--.*?-->|<script\b.*?</script>|<style\b.*?</style>|</?[a-z][^>]*>|&#?\w+;";
}

#[derive(Debug, PartialEq, Eq)]
pub struct Citation {
    pub source: Source,
    pub quotation: String,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Source {
    File { path: String, lines: Option<RangeInclusive<usize>> },
    Url(String),
}

/// Each footnote that the change adds or alters, by its line: a citation, or what is wrong with it.
pub fn added(document: &Document) -> Vec<(u32, Result<Citation, String>)> {
    let (old, text) = (without_code_blocks(&document.before), without_code_blocks(&document.after));
    let known: BTreeSet<_> = DEFINITION.find_iter(&old).map(|found| found.as_str()).collect();
    let definitions: Vec<_> = DEFINITION.captures_iter(&text).collect();
    let (used, used_before) = (references(&text), references(&old));

    let mut found = Vec::new();
    for (label, offset) in &used {
        let is_new = used_before.iter().all(|(other, _)| other != label);
        if is_new && definitions.iter().all(|parts| parts[1] != *label) {
            found.push((line_at(&text, *offset), Err(format!("[^{label}] has no footnote"))));
        }
    }
    for parts in definitions.iter().filter(|parts| !known.contains(&parts[0])) {
        let label = &parts[1];
        let citation = if used.iter().any(|(used, _)| used == label) {
            Citation::read(&parts[2]).map_err(|fault| format!("[^{label}] {fault}"))
        } else {
            Err(format!("[^{label}] supports nothing in the text"))
        };
        found.push((line_at(&text, parts.get_match().start()), citation));
    }
    found.sort_by_key(|(line, _)| *line);
    found
}

/// The labels that the text uses, outside code, with their offsets.
fn references(text: &str) -> Vec<(String, usize)> {
    let text = blanked(text, |event| matches!(event, Event::Code(_)));
    let defines = |start: usize, end: usize| {
        text[end..].starts_with(':')
            && text[..start].rsplit('\n').next().is_some_and(|lead| lead.trim().is_empty())
    };
    let found = REFERENCE
        .captures_iter(&text)
        .map(|parts| (parts[1].to_owned(), parts.get_match().range()));
    found
        .filter(|(_, at)| !defines(at.start, at.end))
        .map(|(label, at)| (label, at.start))
        .collect()
}

fn without_code_blocks(text: &str) -> String {
    blanked(text, |event| {
        matches!(
            event,
            Event::Start(Tag::CodeBlock(pulldown_cmark::CodeBlockKind::Fenced(_)) | Tag::HtmlBlock)
        )
    })
}

/// `text` with spaces in place of some parts, so that offsets and lines stay as they are.
fn blanked(text: &str, is_blank: fn(&Event<'_>) -> bool) -> String {
    let mut bytes = text.as_bytes().to_vec();
    for (_, range) in Parser::new(text).into_offset_iter().filter(|(event, _)| is_blank(event)) {
        bytes[range].iter_mut().filter(|byte| **byte != b'\n').for_each(|byte| *byte = b' ');
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

impl Citation {
    fn read(footnote: &str) -> Result<Self, String> {
        let parts = CITATION
            .captures(footnote)
            .ok_or("is no citation; write a path or a URL, and then a \"quotation\" from it")?;
        let named = (1..=4).find_map(|form| parts.get(form)).map_or("", |named| named.as_str());
        let quotation = parts[5].trim().trim_matches('`').to_owned();
        if quotation.chars().filter(|c| c.is_alphanumeric()).count() < MIN_QUOTED_CHARS {
            return Err(format!(
                "quotes too little to check; quote at least {MIN_QUOTED_CHARS} letters"
            ));
        }
        let file = |path: &str, lines| Source::File {
            path: path.trim_start_matches("./").trim_start_matches('/').to_owned(),
            lines,
        };
        let source = match LINES.captures(named) {
            _ if named.starts_with("https://") || named.starts_with("http://") => {
                Source::Url(named.to_owned())
            }
            None => file(named, None),
            Some(place) => {
                let number = |at: usize| {
                    place.get(at).map(|number| number.as_str().parse().unwrap_or(usize::MAX))
                };
                let first = number(2).unwrap_or(1);
                file(&place[1], Some(first..=number(3).unwrap_or(first)))
            }
        };
        Ok(Self { source, quotation })
    }

    /// Line breaks and the kind of quotation marks may differ. In a web page, so may punctuation.
    pub fn check_against(&self, content: &str) -> Result<(), String> {
        let (quoted, shown) = (plain(&self.quotation), one_line(&self.quotation, 100));
        match &self.source {
            Source::Url(url) => {
                let has_it = |page: &str| letters(page).contains(&letters(&self.quotation));
                let is_found = !content.contains("</") && has_it(content)
                    || has_it(&MARKUP.replace_all(content, " "));
                is_found.then_some(()).ok_or_else(|| format!("\"{shown}\" is not at {url}"))
            }
            Source::File { path, .. } if !plain(content).contains(&quoted) => {
                Err(format!("\"{shown}\" is not in {path}"))
            }
            Source::File { lines: None, .. } => Ok(()),
            Source::File { path, lines: Some(lines) } => {
                // A quotation may run on past the line at which it is cited.
                let from = content.lines().skip(lines.start().saturating_sub(1));
                let cited = plain(
                    &from
                        .clone()
                        .take(lines.end().saturating_sub(*lines.start()).saturating_add(1))
                        .collect::<Vec<_>>()
                        .join("\n"),
                );
                let starts_there = plain(&from.collect::<Vec<_>>().join("\n"))
                    .find(&quoted)
                    .is_some_and(|at| at < cited.len());
                starts_there.then_some(()).ok_or_else(|| {
                    format!("\"{shown}\" is in {path}, but not at line {}", lines.start())
                })
            }
        }
    }
}

/// Without case, spaces and punctuation, but with each number whole, so that 15 is not 1.5 or 150.
fn letters(text: &str) -> String {
    let kept = LETTER_OR_NUMBER.find_iter(text).map(|found| match found.as_str() {
        number if number.starts_with(|c: char| c.is_ascii_digit()) => format!("<{number}>"),
        letters => letters.to_lowercase(),
    });
    kept.collect()
}

fn plain(text: &str) -> String {
    text.replace(['“', '”'], "\"")
        .replace(['‘', '’'], "'")
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const SOURCE: &str = "first line\nif count < limit:\n    raise Error(\"too few\")\n";

    fn check(after: &str) -> Vec<String> {
        let before = "Old.[^0]\n\n[^0]: An ordinary note.\n".to_owned();
        let document =
            Document { path: String::new(), after: format!("{before}\n{after}"), before };
        let verdict = |(line, citation): (u32, Result<Citation, String>)| {
            format!(
                "{line} {}",
                citation.and_then(|it| it.check_against(SOURCE)).err().unwrap_or("holds".into())
            )
        };
        added(&document).into_iter().map(verdict).collect()
    }

    #[test]
    fn a_page_may_differ_in_its_punctuation_but_not_in_its_numbers() {
        let is_on_the_page = |quotation: &str| {
            let source = Source::Url("https://example.invalid".to_owned());
            let citation = Citation { source, quotation: quotation.to_owned() };
            citation
                .check_against("<p>Latency <b>fell</b> by 1.5%, for up to 100 users.</p>")
                .is_ok()
        };
        let quotations = ["latency fell by 1.5% for", "latency fell by 15%", "for up to 10"];
        assert_eq!(quotations.map(is_on_the_page), [true, false, false]);
    }

    #[test]
    fn a_citation_holds_only_if_its_words_are_where_it_says() {
        let report = r#"A[^a] B[^b] C[^c] D[^d] E[^e] F[^f] G[^g] and `[^x]`.

```
[^y]: not "a footnote of this page"
```

[^a]: `a.py:2` “if count < limit: raise
    Error("too few")”
[^b]: a.py#L1-L3, "if count < limit"
[^c]: a.py "if count > limit"
[^d]: a.py:1 "if count < limit"
[^e]: a.py "if"
[^f]: Everybody knows this.
[^h]: a.py "if count < limit"
"#;
        insta::assert_snapshot!(check(report).join("\n"), @r#"
        5 [^g] has no footnote
        11 holds
        13 holds
        14 "if count > limit" is not in a.py
        15 "if count < limit" is in a.py, but not at line 1
        16 [^e] quotes too little to check; quote at least 12 letters
        17 [^f] is no citation; write a path or a URL, and then a "quotation" from it
        18 [^h] supports nothing in the text
        "#);
    }

    #[test]
    fn a_page_is_read_without_its_markup() {
        let citation =
            Citation::read("[Guide](https://example.invalid/a) \"It's safe, and quick too\"")
                .unwrap();
        assert!(citation.check_against("<p>It&rsquo;s <b>safe</b>,\n and quick too.</p>").is_ok());
        assert!(citation.check_against("<script>It's safe, and quick too</script>").is_err());
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn no_footnote_holds_with_words_that_the_source_lacks(text in r#"(\[\^a\]|:| |\n|"|`|é|a\.py|:[0-9]{1,25}|-9|invented words here){0,14}"#) {
            prop_assert!(check(&text).iter().all(|verdict| !verdict.ends_with("holds")));
        }
    }
}
