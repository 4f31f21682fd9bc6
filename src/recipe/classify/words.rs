//! A kickoff as the words that classify it. The build script reads the examples with this same file.

use std::collections::BTreeMap;

const TITLE_WEIGHT: f32 = 1.75;
const PAIR_WEIGHT: f32 = 0.5;

pub struct Words {
    pub title: Vec<String>,
    /// Without code blocks.
    pub body: Vec<String>,
}

impl Words {
    pub fn of(kickoff: &str) -> Self {
        let titled = kickoff.trim_start().strip_prefix('#');
        let (title, body) =
            titled.map_or(("", kickoff), |rest| rest.split_once('\n').unwrap_or((rest, "")));
        Self {
            title: stems(title).collect(),
            body: body.split("```").step_by(2).flat_map(stems).collect(),
        }
    }

    /// Each word and each pair of words once, with how much it counts.
    pub fn terms(&self) -> BTreeMap<String, f32> {
        let mut terms = BTreeMap::new();
        for (words, weight) in [(&self.body, 1.0), (&self.title, TITLE_WEIGHT)] {
            terms.extend(words.iter().map(|word| (word.clone(), weight)));
            terms.extend(words.windows(2).map(|pair| (pair.join(" "), weight * PAIR_WEIGHT)));
        }
        terms
    }
}

pub fn written(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|c: char| !c.is_alphanumeric() && !"+#'’".contains(c));
    words.filter(|word| word.contains(char::is_alphanumeric))
}

/// Keywords and kickoffs are cut alike, so a stem need not be a word.
pub fn stems(text: &str) -> impl Iterator<Item = String> {
    written(text).map(|word| {
        let mut stem = word.to_lowercase().replace(['\'', '’'], "");
        for ending in ["s", "ing", "ed", "e"] {
            if stem.len() >= ending.len() + 3 && stem.ends_with(ending) && !stem.ends_with("ss") {
                stem.truncate(stem.len() - ending.len());
            }
        }
        stem
    })
}

/// Turns scores into shares that add up to one.
pub fn softmax(scores: &mut [f32]) {
    let highest = scores.iter().copied().fold(f32::MIN, f32::max);
    let total: f32 = scores.iter().map(|score| (score - highest).exp()).sum();
    for score in scores {
        *score = (*score - highest).exp() / total;
    }
}
