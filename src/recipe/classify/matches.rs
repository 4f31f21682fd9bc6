//! The `matches` that a user writes in a task class.

use globset::{Glob, GlobMatcher};
use regex::{Regex, RegexBuilder};

use super::words::{Words, stems};
use crate::config::yaml::ListOr;
use crate::recipe::faults::Sheet;
use crate::recipe::written::{Matches, TaskClass};

#[derive(Default)]
pub struct Matcher {
    /// Each as it is written, and as stems.
    keywords: Vec<(String, Vec<String>)>,
    patterns: Vec<Regex>,
    globs: Vec<GlobMatcher>,
}

impl Matcher {
    /// Absent if the class has no `matches`.
    pub fn new(sheet: &Sheet<'_>, class: &TaskClass) -> Option<Self> {
        let none = Matches::default();
        let (keywords, Matches { regex, path_globs, .. }) = match class.matches.as_ref()? {
            ListOr::List(keywords) => (keywords, &none),
            ListOr::Map(matches) => (&matches.keywords, matches),
        };
        let mut matcher = Self::default();
        // A name of one plain word, such as `docs`, would be found in any kind of issue.
        let name = class.name.iter().filter(|name| name.contains(['_', '-']));
        for keyword in keywords.iter().chain(name) {
            let stems: Vec<_> = stems(keyword).collect();
            if !stems.is_empty() && matcher.keywords.iter().all(|(_, other)| *other != stems) {
                matcher.keywords.push((keyword.clone(), stems));
            }
        }
        for (at, pattern) in regex.iter().enumerate() {
            match RegexBuilder::new(pattern).case_insensitive(true).multi_line(true).build() {
                Ok(pattern) => matcher.patterns.push(pattern),
                Err(error) => {
                    let cause =
                        error.to_string().lines().last().unwrap_or_default().replace("error: ", "");
                    sheet.warn(
                        &format!("matches.regex.{at}"),
                        format!("`{pattern}` has no effect: {cause}; mend it"),
                    );
                }
            }
        }
        // A glob that matches every path says nothing about a kickoff.
        for (at, glob) in
            path_globs.iter().enumerate().filter(|(_, glob)| glob.contains(char::is_alphanumeric))
        {
            match Glob::new(glob) {
                Ok(glob) => matcher.globs.push(glob.compile_matcher()),
                Err(error) => sheet.warn(
                    &format!("matches.path_globs.{at}"),
                    format!("`{glob}` has no effect: {}; mend it", error.kind()),
                ),
            }
        }
        Some(matcher)
    }

    /// What of this class the kickoff has, each with its points, the most first.
    pub fn hits(&self, kickoff: &str, words: &Words) -> Vec<(String, u16)> {
        let keywords = self.keywords.iter().filter_map(|(keyword, stems)| {
            let is_in = |words: &[String]| words.windows(stems.len()).any(|run| run == stems);
            let places = [(&words.title, 2), (&words.body, 1)];
            let (_, weight) = places.into_iter().find(|(words, _)| is_in(words))?;
            Some((keyword.clone(), if stems.len() > 1 { 2 * weight } else { weight }))
        });
        let patterns = self.patterns.iter().filter(|pattern| pattern.is_match(kickoff));
        let globs = self.globs.iter().filter(|glob| paths(kickoff).any(|path| glob.is_match(path)));
        let mut hits: Vec<_> = keywords
            .chain(patterns.map(|pattern| (format!("/{pattern}/"), 2)))
            .chain(globs.map(|glob| (glob.glob().to_string(), 1)))
            .collect();
        hits.sort_by_key(|(_, points)| std::cmp::Reverse(*points));
        hits
    }
}

fn paths(text: &str) -> impl Iterator<Item = &str> {
    let tokens = text.split(|c: char| c.is_whitespace() || "`'\"()[]<>,;:".contains(c));
    tokens.map(|token| token.trim_end_matches('.')).filter(|token| token.contains(['/', '.']))
}
