//! Text as the words by which lessons are found, and told apart.

use std::collections::HashSet;

use crate::recipe::stems;

const MAX_TERMS: usize = 40;
const MAX_TERM_BYTES: usize = 40;
/// The share of their words, in order, that two wordings of one lesson have in common.
const SAMENESS: f64 = 0.8;
const FILLER: &str = "a about after all also an and any are as at be been befor but by can could do doe for from \
    had has hav how i if in into is it its may mor must of on one only or our pleas should so som such than that \
    the their them then ther thes they thi to was we wer what when wher which whil who why will with would you your";
const NEGATIONS: [&str; 9] =
    ["no", "not", "never", "dont", "doesnt", "cannot", "without", "avoid", "stop"];

fn words(text: &str) -> impl Iterator<Item = String> {
    stems(text).filter(|stem| !FILLER.split(' ').any(|filler| filler == stem))
}

/// The first few words that could tell one task from another, each once.
pub fn terms(words_of: &str) -> Vec<String> {
    let is_telling = |word: &String| {
        (2..=MAX_TERM_BYTES).contains(&word.len()) && word.contains(char::is_alphabetic)
    };
    distinct(words(words_of).filter(is_telling))
}

pub fn distinct(terms: impl Iterator<Item = String>) -> Vec<String> {
    let mut seen = HashSet::new();
    terms.filter(|term| seen.insert(term.clone())).take(MAX_TERMS).collect()
}

/// What is left of a wording without its case, its numbers and its filler.
pub fn gist(text: &str) -> Vec<String> {
    let is_number = |word: &String| word.chars().all(char::is_numeric);
    words(text).map(|word| if is_number(&word) { "0".to_owned() } else { word }).collect()
}

/// A denial is never the same as what it denies, however few words lie between them.
pub fn are_alike(one: &str, other: &str) -> bool {
    let (one, other) = (gist(one), gist(other));
    let denials =
        |words: &[String]| words.iter().filter(|it| NEGATIONS.contains(&it.as_str())).count();
    let (edits, length) = (strsim::generic_levenshtein(&one, &other), one.len().max(other.len()));
    let as_float = |count: usize| f64::from(u32::try_from(count).unwrap_or(u32::MAX));
    denials(&one) == denials(&other) && as_float(length - edits) >= SAMENESS * as_float(length)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rewordings_are_alike_and_contradictions_are_not() {
        for (one, other, expected) in [
            ("3 tests fail in parser.py", "12 tests failed in the parser.py", true),
            ("Please keep the changelog sorted by date", "keep changelog sorted by date.", true),
            ("Use tabs, not spaces", "Use spaces, not tabs", false),
            (
                "Add type hints to every new public function",
                "Never add type hints to every new public function",
                false,
            ),
            ("The reviewer objects: no docs", "The reviewer objects: no bounds", false),
        ] {
            assert_eq!(are_alike(one, other), expected, "{one} / {other}");
        }
    }

    #[test]
    fn names_in_code_are_terms() {
        assert_eq!(
            terms("The `parse_date` of src/dates.py, 2 dates"),
            ["pars", "dat", "src", "py"]
        );
    }
}
