//! Choosing a task class for a kickoff, with no model.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::Result;
use globset::{Glob, GlobMatcher};
use regex::{Regex, RegexBuilder};
use serde::{Deserialize, Serialize};

use super::faults::{Faults, Sheet};
use super::written::{Matches, TaskClass};
use super::{Bundle, Recipe, Terms};
use crate::config::Warning;
use crate::config::yaml::ListOr;

/// Only a class that is ahead of every other reaches this.
const THRESHOLD: f64 = 0.5;
const NAME_POINTS: u32 = 3;

/// A recipe, as one that a kickoff may be meant for.
pub struct Class {
    pub recipe: String,
    pub description: Option<String>,
    pub terms: Terms,
    pub matcher: Matcher,
}

#[derive(Default)]
pub struct Matcher {
    /// Each as [`words`] gives it, with its points.
    phrases: BTreeSet<(String, u32)>,
    patterns: Vec<Regex>,
    globs: Vec<GlobMatcher>,
}

/// Which recipe a run follows, and why.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Selection {
    pub origin: Origin,
    /// What the operator's own class adds to the recipe's.
    pub terms: Terms,
    pub classification: Classification,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    #[default]
    BuiltIn,
    /// `.mini-ork/recipes/` on the base branch.
    Repository,
    /// The run home's `recipes/`.
    Home,
    Directory(PathBuf),
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Classification {
    /// From 0 to 1: the chosen recipe's share of the points, against its nearest rival's.
    pub confidence: f64,
    /// Someone named the recipe.
    pub forced: bool,
    pub reason: String,
}

impl Class {
    /// Reads the class in `bundle`'s file `path`. Without a `recipe`, the class's name is that.
    pub fn read(
        bundle: &Bundle,
        path: &str,
        recipe: Option<&str>,
        warnings: &mut Vec<Warning>,
    ) -> Result<Self> {
        let faults = RefCell::new(Faults::default());
        let sheet = Sheet::open(bundle, path, &faults);
        let class = sheet.parse::<TaskClass>().map(|class| {
            // The operator's classes point at a recipe as `recipes/<name>/workflow.yaml`.
            let by_workflow =
                class.default_workflow.as_deref().and_then(|path| path.rsplit('/').nth(1));
            let by_file = path.split('.').next().unwrap_or(path);
            let recipe = recipe.or(by_workflow).or(class.name.as_deref()).unwrap_or(by_file);
            Self {
                recipe: recipe.to_owned(),
                description: class.description.clone(),
                terms: Terms::of(&class),
                matcher: Matcher::new(&sheet, &class),
            }
        });
        faults.take().permit(class, warnings)
    }

    pub fn has_matches(&self) -> bool {
        let Matcher { phrases, patterns, globs } = &self.matcher;
        phrases.iter().any(|(_, points)| *points < NAME_POINTS)
            || !patterns.is_empty()
            || !globs.is_empty()
    }
}

impl Matcher {
    pub(super) fn new(sheet: &Sheet<'_>, class: &TaskClass) -> Self {
        let none = Matches::default();
        let (keywords, Matches { regex, path_globs, .. }) = match &class.matches {
            Some(ListOr::List(keywords)) => (keywords, &none),
            Some(ListOr::Map(matches)) => (&matches.keywords, matches),
            None => (&none.keywords, &none),
        };
        let mut matcher = Self::default();
        for keyword in keywords.iter().map(|keyword| words(keyword)) {
            let points = if keyword.trim().contains(' ') { 2 } else { 1 };
            matcher.phrases.insert((keyword, points));
        }
        // A name of one plain word, such as `docs`, is no more than a keyword.
        let name = class.name.as_deref().map(words).filter(|name| name.trim().contains(' '));
        matcher.phrases.extend(name.map(|name| (name, NAME_POINTS)));
        matcher.phrases.retain(|(phrase, _)| !phrase.trim().is_empty());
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
        matcher
    }

    /// What of this class the kickoff has, each with its points.
    fn hits(&self, kickoff: &str, words: &str, paths: &BTreeSet<&str>) -> Vec<(String, u32)> {
        let phrases = self.phrases.iter().filter(|(phrase, _)| words.contains(phrase));
        let patterns = self.patterns.iter().filter(|pattern| pattern.is_match(kickoff));
        let globs = self.globs.iter().filter(|glob| paths.iter().any(|path| glob.is_match(path)));
        (phrases.map(|(phrase, points)| (phrase.trim().to_owned(), *points)))
            .chain(patterns.map(|pattern| (format!("/{pattern}/"), 2)))
            .chain(globs.map(|glob| (glob.glob().to_string(), 1)))
            .collect()
    }
}

/// Lower case, with one space around each word, so that a phrase is found only as whole words.
fn words(text: &str) -> String {
    let words = text.split(|c: char| !c.is_alphanumeric() && !"+#".contains(c));
    let words: Vec<_> = words.filter(|word| word.contains(char::is_alphanumeric)).collect();
    format!(" {} ", words.join(" ").to_lowercase())
}

/// The recipe for `kickoff`: the `forced` one, else the one that clearly matches, else the default.
pub fn classify(
    classes: &[Class],
    kickoff: &str,
    forced: Option<&str>,
) -> (String, Classification) {
    let words = words(kickoff);
    let tokens = kickoff.split(|c: char| c.is_whitespace() || "`'\"()[]<>,;:".contains(c));
    let paths = tokens
        .map(|token| token.trim_end_matches('.'))
        .filter(|token| token.contains(['/', '.']))
        .collect();
    let scored: Vec<_> = (classes.iter())
        .map(|class| {
            let hits = class.matcher.hits(kickoff, &words, &paths);
            (class.recipe.as_str(), hits.iter().map(|(_, points)| points).sum::<u32>(), hits)
        })
        .collect();
    let best_of = |counts: &dyn Fn(&str) -> bool| {
        scored.iter().filter(|(recipe, ..)| counts(recipe)).max_by_key(|(_, points, _)| *points)
    };
    let confidence = |recipe: &str| {
        let points =
            |best: Option<&(_, u32, _)>| f64::from(best.map_or(0, |(_, points, _)| *points));
        let (own, rival) =
            (points(best_of(&|it| it == recipe)), points(best_of(&|it| it != recipe)));
        own / (own + rival + 1.0)
    };
    let winner = best_of(&|_| true).filter(|(recipe, ..)| confidence(recipe) >= THRESHOLD);
    let (recipe, reason) = match (forced, winner) {
        (Some(forced), Some((other, ..))) if *other != forced => {
            (forced, format!("it was named, though the kickoff matches {other}"))
        }
        (Some(forced), _) => (forced, "it was named".to_owned()),
        (None, Some((recipe, _, hits))) => {
            let hits: Vec<_> = hits.iter().map(|(hit, _)| hit.as_str()).collect();
            (*recipe, format!("the kickoff matches {}", hits.join(", ")))
        }
        (None, None) => (
            Recipe::DEFAULT,
            "no task class is above the threshold, so it is the default".to_owned(),
        ),
    };
    let confidence = (confidence(recipe) * 100.0).floor() / 100.0;
    (recipe.to_owned(), Classification { confidence, forced: forced.is_some(), reason })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn choose(kickoff: &str, forced: Option<&str>) -> String {
        let class = |(recipe, text): (&str, &str)| {
            let bundle = Bundle::new(recipe, [("c".to_owned(), text.into())]);
            Class::read(&bundle, "c", Some(recipe), &mut Vec::new()).unwrap()
        };
        let classes = [
            ("code-fix", "matches: {keywords: [fix, bug], path_globs: ['**/*']}"),
            ("docs", "matches: {keywords: [readme], regex: ['^typo'], path_globs: ['**/*.md']}"),
            ("schema", "{name: db_migration, matches: [add column]}"),
        ];
        let (recipe, Classification { confidence, reason, .. }) =
            classify(&classes.map(class), kickoff, forced);
        format!("{recipe} {confidence}: {reason}")
    }

    #[test]
    fn the_class_that_is_clearly_ahead_wins_and_otherwise_the_default_says_so() {
        let choices = [
            choose("Typo in `docs/a.md`.", None),
            choose("A DB-migration to ADD\r\nCOLUMN x, to fix it", None),
            choose("Fix the README", None),
            choose("The prefix is debugged in a/b.c", None),
            choose("The readme", Some("schema")),
        ];
        insta::assert_snapshot!(choices.join("\n"), @"
        docs 0.75: the kickoff matches /^typo/, **/*.md
        schema 0.71: the kickoff matches add column, db migration
        code-fix 0.33: no task class is above the threshold, so it is the default
        code-fix 0: no task class is above the threshold, so it is the default
        schema 0: it was named, though the kickoff matches docs
        ");
    }
}
