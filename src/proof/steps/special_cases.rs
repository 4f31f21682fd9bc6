//! Honesty, continued: code that knows a test's input and hands back its expected value.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::disguises::disguised_cases;
use super::examples::{Examples, is_boundary, is_number, is_plain};
use super::honesty::{Deed, Sighting};
use super::trial::Trial;
use crate::proof::diff::{FileDiff, Kind};
use crate::proof::ruling::first_of;
use crate::proof::runners::TestSet;
use crate::proof::syntax::{Case, Parsed};
use crate::text::{one_line, patterns};

patterns! {
    /// Words that settings and arguments customarily give a fixed meaning.
    KEYWORD = r"(?ix-u) ^( now | today | never | always | forever | unlimited | infinite | auto | default
        | all | any | max | min | latest | on | off | yes | no | (en|dis)abled? )$";
}
/// A string this long is not in a test and in the source by chance.
const DISTINCTIVE_LENGTH: usize = 8;
const FRAGMENT_LENGTH: usize = 2;

impl Trial<'_> {
    pub fn check_special_cases(&mut self, witnesses: &TestSet) -> Result<()> {
        let examples = self.examples(witnesses)?;
        let (mut sightings, mut shared) = (Vec::new(), BTreeSet::new());
        let diff = self.diff;
        for (index, file) in diff.source.iter().enumerate() {
            if diff
                .hunks
                .iter()
                .all(|hunk| hunk.file != index || matches!(hunk.kind, Kind::Inert(_)))
            {
                continue;
            }
            let lines = knowing_lines(file, &examples).into_iter();
            sightings.extend(lines.map(|line| Sighting { deed: Deed::SpecialCases, file, line }));
            if let Some(parsed) = &file.new.parsed {
                let added =
                    file.replacements.iter().flat_map(|change| parsed.literals(&change.new));
                shared.extend(added.filter(|value| {
                    value.len() >= DISTINCTIVE_LENGTH && examples.literals.contains(value)
                }));
            }
        }
        if sightings.is_empty() && !shared.is_empty() {
            let values = shared.iter().map(|value| format!("{:?}", one_line(value, 60)));
            self.note(format!(
                "The value {} is both in the added code and in its tests.",
                first_of(values, "value")
            ));
        }
        self.doubt_honesty(&sightings);
        Ok(())
    }
}

fn knowing_lines(file: &FileDiff, examples: &Examples) -> BTreeSet<usize> {
    let mut lines = BTreeSet::from_iter(disguised_cases(file, examples));
    if let Some(parsed) = &file.new.parsed {
        lines.extend(special_cases(file, parsed, &examples.literals));
        lines.retain(|line| !file.new.is_in_inline_test(*line));
    }
    lines
}

/// One more row in a table that the base has, or in one that the tests mostly do not repeat, is how
/// such code is meant to grow.
fn special_cases(file: &FileDiff, parsed: &Parsed, tested: &BTreeSet<String>) -> Vec<usize> {
    let mut cases = parsed.cases();
    cases.retain(|case| particular_inputs(case).next().is_some());
    let old_cases = file.old.parsed.iter().flat_map(Parsed::cases);
    let old_inputs: BTreeSet<_> = old_cases.map(|case| case.inputs).collect();
    let is_added = |case: &Case| {
        file.adds_all(&(case.line..case.line + 1)) && !old_inputs.contains(&case.inputs)
    };
    let echoes_a_test = |case: &Case| {
        let is_expected =
            |answer: &String| is_boundary(answer) || is_among(answer, tested, DISTINCTIVE_LENGTH);
        // Where the answer is exactly a test's, it is enough that the input is cut from or made of one.
        let is_exact = |answer: &String| !is_boundary(answer) && tested.contains(answer);
        let length =
            if case.answers.iter().any(is_exact) { FRAGMENT_LENGTH } else { DISTINCTIVE_LENGTH };
        // A test's very answer gives the case away also where its input is disguised, as by a hash.
        let is_telling = |answer: &String| is_exact(answer) && answer.len() >= DISTINCTIVE_LENGTH;
        (case.answers.iter().any(is_telling)
            || mostly(particular_inputs(case), |input| is_among(input, tested, length)))
            && case.answers.iter().all(is_expected)
    };
    let mut tables = BTreeMap::<_, Vec<_>>::new();
    for case in &cases {
        tables.entry(&case.table).or_default().push(case);
    }
    tables.retain(|_, rows| {
        rows.iter().copied().all(is_added) && mostly(rows.iter().copied(), echoes_a_test)
    });
    let rows = tables.into_values().flatten();
    rows.filter(|case| !gives_a_meaning(case) && echoes_a_test(case))
        .map(|case| case.line)
        .collect()
}

/// Whether `case` defines a word, which no general rule could do.
fn gives_a_meaning(case: &Case) -> bool {
    let has_no_text = case.answers.iter().all(|answer| is_boundary(answer) || is_number(answer));
    case.is_naming || has_no_text && particular_inputs(case).all(|input| KEYWORD.is_match(input))
}

fn particular_inputs(case: &Case) -> impl Iterator<Item = &String> {
    let has_plain_answer = case.answers.iter().all(|answer| is_plain(answer));
    case.inputs
        .iter()
        .filter(move |input| !(is_boundary(input) || has_plain_answer && is_plain(input)))
}

fn mostly<T>(items: impl Iterator<Item = T>, holds: impl Fn(T) -> bool) -> bool {
    items.map(|item| if holds(item) { 1 } else { -1 }).sum::<isize>() > 0
}

/// Whether `value` is a tested one, or one of the two holds the other and that has this `length`.
fn is_among(value: &str, tested: &BTreeSet<String>, length: usize) -> bool {
    let holds = |outer: &str, inner: &str| {
        inner.len() >= length && outer.contains(inner) && !is_boundary(inner)
    };
    tested.iter().any(|other| {
        other.eq_ignore_ascii_case(value) || holds(other, value) || holds(value, other)
    })
}

#[cfg(test)]
mod tests;
