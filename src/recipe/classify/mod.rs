//! Choosing a task class for a kickoff, with no call to a model.

mod learned;
mod matches;
mod words;

use std::cell::RefCell;
use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

pub(super) use self::matches::Matcher;
use self::words::Words;
pub use self::words::stems;
use super::faults::{Faults, Sheet};
use super::written::TaskClass;
use super::{Bundle, Edition, Recipe, Terms};
use crate::config::Warning;

/// Only a class that is ahead of every other reaches this.
const THRESHOLD: f64 = 0.5;
const MAX_REASONS: usize = 3;

/// A recipe, as one that a kickoff may be meant for.
pub struct Class {
    pub recipe: String,
    pub description: Option<String>,
    pub terms: Terms,
    pub matcher: Option<Matcher>,
}

struct Guess {
    recipe: String,
    confidence: f64,
    /// What in the kickoff speaks for it, the weightiest first.
    reasons: Vec<String>,
}

/// Which recipe a run follows, and why.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Selection {
    pub origin: Origin,
    /// What the operator's own class adds to the recipe's.
    pub terms: Terms,
    pub classification: Classification,
    /// Absent for the recipe as it is written.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub edition: Option<Edition>,
}

impl Selection {
    /// The files that the run follows, given those that were written.
    pub fn amend(&self, written: Bundle) -> Result<Bundle> {
        match &self.edition {
            Some(edition) => edition.apply(written),
            None => Ok(written),
        }
    }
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
    /// A directory of another recipe, which has this origin. The name is then `<recipe>/<directory>`.
    Within(Box<Self>),
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Classification {
    /// From 0 to 1.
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
        self.matcher.is_some()
    }
}

/// The recipe for `kickoff`: the `forced` one, else one whose `matches` is clearly ahead, else the
/// built-in one that its words point to, else the default.
pub fn classify(
    classes: &[Class],
    kickoff: &str,
    forced: Option<&str>,
) -> (String, Classification) {
    let words = Words::of(kickoff);
    let mut guesses = by_matches(classes, kickoff, &words);
    // Where a user has said what matches a recipe, nothing else does. The default needs no match.
    let is_open = |guess: &Guess| {
        guess.recipe == Recipe::DEFAULT
            || !classes.iter().any(|class| class.recipe == guess.recipe && class.has_matches())
    };
    guesses.extend(learned::guesses(kickoff, &words).into_iter().filter(is_open));

    let winner = guesses.iter().find(|guess| guess.confidence >= THRESHOLD);
    let (recipe, reason) = match (forced, winner) {
        (Some(forced), Some(Guess { recipe, .. })) if recipe != forced => {
            (forced, format!("it was named, though the kickoff matches {recipe}"))
        }
        (Some(forced), _) => (forced, "it was named".to_owned()),
        (None, Some(Guess { recipe, reasons, .. })) => {
            let reasons = reasons[..reasons.len().min(MAX_REASONS)].join(", ");
            (recipe.as_str(), format!("the kickoff matches {reasons}"))
        }
        (None, None) => (
            Recipe::DEFAULT,
            "no task class is above the threshold, so it is the default".to_owned(),
        ),
    };
    let own = guesses.iter().filter(|guess| guess.recipe == recipe);
    let confidence =
        (own.map(|guess| guess.confidence).fold(0.0, f64::max) * 100.0).floor() / 100.0;
    (recipe.to_owned(), Classification { confidence, forced: forced.is_some(), reason })
}

/// A class's confidence is its share of the points, against its nearest rival's.
fn by_matches(classes: &[Class], kickoff: &str, words: &Words) -> Vec<Guess> {
    let scored = classes.iter().filter_map(|class| {
        let hits = class.matcher.as_ref()?.hits(kickoff, words);
        // An empty `sum` of floats is -0, which would show in the confidence.
        let points = hits.iter().fold(0.0, |all, (_, points)| all + f64::from(*points));
        Some((&class.recipe, points, hits))
    });
    let scored: Vec<_> = scored.collect();
    let guesses = scored.iter().map(|(recipe, points, hits)| {
        let rivals = scored.iter().filter(|(other, ..)| other != recipe);
        let rival = rivals.map(|(_, points, _)| *points).fold(0.0, f64::max);
        Guess {
            recipe: (*recipe).clone(),
            confidence: points / (points + rival + 1.0),
            reasons: hits.iter().map(|(hit, _)| hit.clone()).collect(),
        }
    });
    guesses.collect()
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
            ("patch", "matches: {keywords: [fix, bug], path_globs: ['**/*']}"),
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
            choose("Debugged prefix", None),
            choose("The readme", Some("schema")),
        ];
        insta::assert_snapshot!(choices.join("\n"), @"
        docs 0.75: the kickoff matches /^typo/, **/*.md
        schema 0.66: the kickoff matches add column, db_migration
        code-fix 0: no task class is above the threshold, so it is the default
        code-fix 0: no task class is above the threshold, so it is the default
        schema 0: it was named, though the kickoff matches docs
        ");
    }
}
