//! Which built-in recipe a kickoff's words point to, by the weights that the build script learns.

use std::collections::HashMap;

use super::Guess;
use super::words::{Words, softmax, stems, written};

/// A line of the recipes' names. Then a line for each term: itself, its rarity, and its weight for each recipe.
const WEIGHTS: &str = include_str!(concat!(env!("OUT_DIR"), "/weights.tsv"));
/// Fewer known words than this say too little.
const MIN_TERMS: usize = 3;

/// One for each built-in recipe.
pub fn guesses(kickoff: &str, words: &Words) -> Vec<Guess> {
    let terms: HashMap<_, _> = words.terms().into_iter().collect();
    let mut lines = WEIGHTS.lines();
    let recipes: Vec<_> = lines.next().unwrap_or_default().split('\t').collect();
    let known = lines.filter_map(|line| {
        let (term, numbers) = line.split_once('\t')?;
        let count = terms.get(term)?;
        let mut numbers = numbers.split('\t').flat_map(str::parse::<f32>);
        Some((term, count * numbers.next()?, numbers.collect::<Vec<_>>()))
    });
    let known: Vec<_> = known.collect();
    if known.len() < MIN_TERMS {
        return Vec::new();
    }
    let length = known.iter().map(|(_, value, _)| value * value).sum::<f32>().sqrt();
    let pulls = |recipe: usize| {
        known.iter().map(move |(term, value, weights)| (*term, value / length * weights[recipe]))
    };
    let mut shares: Vec<f32> =
        (0..recipes.len()).map(|recipe| pulls(recipe).map(|(_, pull)| pull).sum()).collect();
    softmax(&mut shares);

    let spellings: HashMap<_, _> = stems(kickoff).zip(written(kickoff)).collect();
    let guess = |(at, recipe): (usize, &str)| {
        let mut pulls: Vec<_> = pulls(at).filter(|(_, pull)| *pull > 0.0).collect();
        pulls.sort_by(|(_, one), (_, other)| other.total_cmp(one));
        let reasons = pulls.iter().filter_map(|(term, _)| spellings.get(*term));
        Guess {
            recipe: recipe.to_owned(),
            confidence: shares[at].into(),
            reasons: reasons.map(|word| word.to_lowercase()).collect(),
        }
    };
    recipes.iter().copied().enumerate().map(guess).collect()
}
