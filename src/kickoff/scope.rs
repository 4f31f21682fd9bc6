//! Reading paths out of a kickoff's Scope section, which is prose as often as it is a list.

use pulldown_cmark::HeadingLevel;

use super::blocks::{Block, Kind, blocks, opens_with_label};
use crate::text::patterns;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Scope {
    pub allowed: Vec<Pattern>,
    pub denied: Vec<Pattern>,
    /// The kickoff says that nothing else may be touched, not even to add a test.
    pub is_exclusive: bool,
}

/// A file, directory or glob.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Pattern {
    pub text: String,
    /// False for a word such as `parser` or `I/O`, which counts only if the repository has it.
    pub is_surely_a_path: bool,
}

/// An issue form's box that was left empty.
const UNTICKED: &str = "[ ]";

patterns! {
    SCOPE_TITLE = r"(?i)^[\W\d]*(files )?(in[ -])?scope\W*$";
    OUT_OF_SCOPE_TITLE = r"(?i)^[\W\d]*(files )?(out[ -]of|not in)[ -]scope\W*$";
    EXCLUSIVE = r"(?i)\b(no other (\w+ )?files?|nothing else|any other (\w+ )?files?|anything else)\b";
    TOKEN = r"`[^`]+`|[^\s`]+";
    NEGATION = r"(?i)^(no|not|nothing|never|avoid|without|leave|excluded|out|\w+n['’]t)$";
    EXCEPTION = r"(?i)^(except|excluding|outside|than|besides|beyond|but)$";
    FORBIDDEN_AFTER = r"(?ix) ^( (must|may|should|can|is|are) \ ?(not|n['’]t|never) \ (to\ )?(be\ )?(touch|chang|edit|modif|alter|in\ scope)
        | (is|are) \ (out\ of\ scope|off.limits) | (must\ |should\ )? (stay|remain)s? \ (unchanged|untouched|as) )";
    /// A label that leads into more of the scope, and not into the next section.
    WITHIN_SCOPE = r"(?i)\b(files?|paths?|only|allowed|not|never|avoid|except|excluded)\b|n['’]t\b";
    FILE_NAME = r"^[\w.@+/-]*\w\.[a-z][a-z0-9]{0,3}$";
    PATH_CHARACTERS = r"^[\w.@+*?{},\[\]/ -]*[\w*][\w.@+*?{},\[\]/ -]*$";
}

/// Whether the paths being read are the ones to change or the ones to leave alone.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Sense {
    Allow,
    Deny,
}

impl Scope {
    pub(super) fn parse(kickoff: &str) -> Self {
        let mut scope = Self::default();
        let mut section: Option<(Kind, Sense)> = None;
        let mut list_sense = Sense::Allow;
        for (position, Block { kind, text }) in blocks(kickoff).into_iter().enumerate() {
            let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
            let (label, rest) = text.split_once(':').unwrap_or((&text, ""));
            // `# Scope: the loop variable leaks` is an issue's title.
            let is_title =
                position == 0 && kind == Kind::Heading(HeadingLevel::H1) && !rest.is_empty();
            if is_title || text.starts_with(UNTICKED) {
                continue;
            }
            let mut body = text.trim_start_matches("[x] ").trim_start_matches("[X] ");
            if let Some(sense) =
                section_sense(label).filter(|_| kind != Kind::Item || text.contains(':'))
            {
                let opened_by = if matches!(kind, Kind::Heading(_)) {
                    kind
                } else {
                    section.map_or(Kind::Label, |(outer, _)| outer)
                };
                (section, list_sense, body) = (Some((opened_by, sense)), sense, rest);
            } else if section.is_some_and(|(opened_by, _)| ends_section(opened_by, kind, &text)) {
                section = None;
            }
            let Some((_, sense)) = section else { continue };
            scope.is_exclusive |= EXCLUSIVE.is_match(body);
            if kind == Kind::Item {
                scope.read(body, list_sense);
            } else {
                let last = scope.read(body, sense);
                let leads_into_list = kind != Kind::Prose || body.trim_end().ends_with(':');
                list_sense = if leads_into_list { last } else { sense };
            }
        }
        scope
    }

    /// Reads each sentence from left to right, and returns the sense in which the last one ends.
    fn read(&mut self, text: &str, start: Sense) -> Sense {
        let tokens: Vec<_> = TOKEN.find_iter(text).collect();
        let mut sense = start;
        let mut in_sentence = Vec::new();
        for token in &tokens {
            let word = token
                .as_str()
                .trim_start_matches(['(', '"', '\''])
                .trim_end_matches(['.', ',', ';', ':', ')', '"', '\'']);
            if let Some(pattern) = Pattern::read(word, tokens.len() == 1) {
                in_sentence.push((pattern, sense));
            } else if !in_sentence.is_empty() && FORBIDDEN_AFTER.is_match(&text[token.start()..]) {
                for (_, sense) in &mut in_sentence {
                    *sense = Sense::Deny;
                }
            } else if NEGATION.is_match(word) {
                sense = Sense::Deny;
            } else if EXCEPTION.is_match(word) {
                sense = if sense == Sense::Deny { Sense::Allow } else { Sense::Deny };
            } else if word.eq_ignore_ascii_case("only") {
                sense = start;
            }
            if token.as_str().ends_with(['.', ';']) {
                self.add(std::mem::take(&mut in_sentence));
                sense = start;
            }
        }
        self.add(in_sentence);
        sense
    }

    fn add(&mut self, patterns: Vec<(Pattern, Sense)>) {
        for (pattern, sense) in patterns {
            match sense {
                Sense::Allow => self.allowed.push(pattern),
                Sense::Deny => self.denied.push(pattern),
            }
        }
    }
}

impl Pattern {
    fn read(word: &str, stands_alone: bool) -> Option<Self> {
        let is_marked = stands_alone || word.starts_with('`');
        let written = word.trim_matches('`').replace('\\', "/");
        // `src/a.py:12` and `src/a.py::f` name a place in a file.
        let path =
            written.split([':', '#']).next()?.trim_start_matches("./").trim_start_matches('/');
        if !PATH_CHARACTERS.is_match(path) || !(is_marked || path.contains(['/', '.', '*'])) {
            return None;
        }
        let (is_nested, is_file) = (path.contains('/'), FILE_NAME.is_match(path));
        let is_surely_a_path = !path.contains(' ')
            && (path.contains('*')
                || path.ends_with('/')
                || if is_marked { is_nested || is_file } else { is_nested && is_file });
        Some(Self { text: path.trim_end_matches('/').to_owned(), is_surely_a_path })
    }
}

fn section_sense(title: &str) -> Option<Sense> {
    let is_out = || OUT_OF_SCOPE_TITLE.is_match(title).then_some(Sense::Deny);
    SCOPE_TITLE.is_match(title).then_some(Sense::Allow).or_else(is_out)
}

fn ends_section(opened_by: Kind, next: Kind, text: &str) -> bool {
    match (opened_by, next) {
        (Kind::Heading(outer), Kind::Heading(level)) => level <= outer,
        (Kind::Label, Kind::Heading(_)) => true,
        (Kind::Label, _) if next == Kind::Label || opens_with_label(text) => {
            !WITHIN_SCOPE.is_match(text.split(':').next().unwrap_or(text))
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `+allowed -denied`, with `?` after a word that may be no path, and `!` if exclusive.
    fn read(section: &str) -> String {
        let scope = Scope::parse(&format!(
            "See `before.py`.\n\n### Scope\n\n{section}\n\n### Next\n\n`after.py`"
        ));
        let show = |sign, pattern: &Pattern| {
            format!("{sign}{}{}", pattern.text, if pattern.is_surely_a_path { "" } else { "?" })
        };
        let allowed = scope.allowed.iter().map(|pattern| show('+', pattern));
        let denied = scope.denied.iter().map(|pattern| show('-', pattern));
        allowed
            .chain(denied)
            .chain(scope.is_exclusive.then(|| "!".into()))
            .collect::<Vec<_>>()
            .join(" ")
    }

    #[test]
    fn a_label_opens_the_section_and_the_next_one_ends_it() {
        for kickoff in [
            "It is wrong.\nScope: `a.py`\nSuccess: see `b.py`",
            "**Problem:** `c.py`\n**Scope:** `a.py`\n**Success:** `b.py`",
            "- Problem: `c.py`\n- Scope: `a.py`\n- Success: `b.py`",
            "# Scope: `b.py` leaks a variable\n\nIn `c.py`.\n\nScope:\nFiles: `a.py`",
        ] {
            let allowed: Vec<_> =
                Scope::parse(kickoff).allowed.into_iter().map(|pattern| pattern.text).collect();
            assert_eq!(allowed, ["a.py"], "{kickoff}");
        }
    }

    #[test]
    fn scopes_as_people_write_them() {
        for (section, expected) in [
            ("Only `src/tally.js` may be edited. No other file may be touched.", "+src/tally.js !"),
            ("- src/**/*.py\n- ./docs/\n- pkg/__init__.py", "+src/**/*.py +docs +pkg/__init__.py"),
            ("Change src/*.c and lib/*.h, for the I/O.", "+src/*.c +lib/*.h +I/O?"),
            ("```\nsrc\\win.rs\nMakefile\n```", "+src/win.rs +Makefile?"),
            ("The `parse()` function in `a.py:12`, and `lexer`.", "+a.py +lexer?"),
            ("Edit `a.py`. Do not touch `b.py`.", "+a.py -b.py"),
            ("`src/` except `src/gen/`", "+src -src/gen"),
            ("Don't change anything outside `src/`.", "+src"),
            ("`a.py` and `b.py` must not be changed.", "-a.py -b.py"),
            ("- `a.py`\n\nDo not touch:\n\n- `b.py`", "+a.py -b.py"),
            ("`a.py`\n\n#### Out of scope\n\n`b.py`", "+a.py -b.py"),
            ("- `setup.cfg` is not parsed right", "+setup.cfg"),
            ("- [x] `a.py`\n- [ ] `b.py`", "+a.py"),
            ("`a.py`. No\u{a0}other\u{a0}file.", "+a.py !"),
            ("_No response_", ""),
        ] {
            assert_eq!(read(section), expected, "{section}");
        }
    }
}
