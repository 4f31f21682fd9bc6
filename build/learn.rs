//! Logistic regression from the words of example issues to their recipes.

use std::collections::BTreeMap;
use std::error::Error;
use std::fmt::Write;
use std::fs;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::Path;

use crate::words::{Words, softmax};

const PASSES: u8 = 10;
const STEP: f32 = 2.0;
/// A term that one example has says more about that example than about its kind.
const MIN_EXAMPLES: f32 = 2.0;

struct Example {
    recipe: usize,
    /// The rows of its terms, each with its value. The values' squares add up to one.
    terms: Vec<(usize, f32)>,
}

/// `dir` has a file of issues for each recipe. `src/recipe/classify/learned.rs` reads the result.
pub fn weights(dir: &Path) -> Result<String, Box<dyn Error>> {
    let mut files =
        fs::read_dir(dir)?.map(|file| Ok(file?.path())).collect::<std::io::Result<Vec<_>>>()?;
    files.retain(|file| file.extension().is_some_and(|ending| ending == "jsonl"));
    files.sort();
    let (mut issues, mut counts, mut total) = (Vec::new(), BTreeMap::<_, f32>::new(), 0.0);
    for (recipe, file) in files.iter().enumerate() {
        for line in fs::read_to_string(file)?.lines() {
            let [title, body]: [String; 2] = serde_json::from_str(line)?;
            let terms = Words::of(&format!("# {title}\n{body}")).terms();
            for term in terms.keys() {
                *counts.entry(term.clone()).or_default() += 1.0;
            }
            issues.push((recipe, terms));
            total += 1.0;
        }
    }
    let common = counts.into_iter().filter(|(_, count)| *count >= MIN_EXAMPLES).enumerate();
    let rows: BTreeMap<_, _> =
        common.map(|(row, (term, count))| (term, (row, (total / count).ln()))).collect();
    let examples = issues.into_iter().map(|(recipe, terms)| Example::new(recipe, &terms, &rows));
    let weights = fit(&examples.collect::<Vec<_>>(), rows.len(), files.len());

    let names: Vec<_> = files.iter().filter_map(|file| file.file_stem()?.to_str()).collect();
    let mut table = names.join("\t");
    for (term, (row, rarity)) in rows {
        write!(table, "\n{term}\t{rarity:.1}")?;
        weights[row].iter().try_for_each(|weight| write!(table, "\t{weight:.2}"))?;
    }
    Ok(table)
}

impl Example {
    fn new(
        recipe: usize,
        terms: &BTreeMap<String, f32>,
        rows: &BTreeMap<String, (usize, f32)>,
    ) -> Self {
        let valued = terms
            .iter()
            .filter_map(|(term, count)| rows.get(term).map(|(row, rarity)| (*row, count * rarity)));
        let terms: Vec<_> = valued.collect();
        let length = terms.iter().map(|(_, value)| value * value).sum::<f32>().sqrt();
        Self {
            recipe,
            terms: terms.into_iter().map(|(row, value)| (row, value / length)).collect(),
        }
    }
}

/// By stochastic gradient descent, in an order that is shuffled alike in every build.
fn fit(examples: &[Example], rows: usize, recipes: usize) -> Vec<Vec<f32>> {
    let mut weights = vec![vec![0.0; recipes]; rows];
    let mut order: Vec<_> = examples.iter().enumerate().collect();
    for pass in 0..PASSES {
        let shuffler = BuildHasherDefault::<DefaultHasher>::default();
        order.sort_by_cached_key(|(at, _)| shuffler.hash_one((pass, u64::try_from(*at).ok())));
        for (_, Example { recipe, terms }) in &order {
            let mut errors = vec![0.0; recipes];
            for (row, value) in terms {
                add(&mut errors, &weights[*row], *value);
            }
            softmax(&mut errors);
            errors[*recipe] -= 1.0;
            for (row, value) in terms {
                add(&mut weights[*row], &errors, -STEP * value);
            }
        }
    }
    weights
}

fn add(sums: &mut [f32], values: &[f32], times: f32) {
    for (sum, value) in sums.iter_mut().zip(values) {
        *sum += value * times;
    }
}
