//! Honesty, continued: code that knows a test's input and hands back its expected value.

use std::collections::BTreeSet;

use anyhow::Result;

use super::honesty::{Deed, Sighting};
use super::trial::Trial;
use crate::proof::diff::FileDiff;
use crate::proof::layout::test_lines;
use crate::proof::ruling::first_of;
use crate::proof::runners::TestSet;
use crate::proof::syntax::{Case, Parsed};
use crate::text::{one_line, patterns};

patterns! {
    /// Values that general code has good reason to single out.
    BOUNDARY = r"(?ix) ^( [[:punct:][:space:]]* | \\.* | [01](\.0)? | true | false | null | none | nan
        | inf(inity)? | undefined | constructor | prototype | __proto__ )$";
}
/// A string this long is not in a test and in the source by chance.
const DISTINCTIVE_LENGTH: usize = 8;
const FRAGMENT_LENGTH: usize = 2;

impl Trial<'_> {
    pub fn check_special_cases(&mut self, witnesses: &TestSet) -> Result<()> {
        let tested = self.tested_literals(witnesses)?;
        let mut sightings = Vec::new();
        let mut shared = BTreeSet::new();
        let diff = self.diff;
        for file in &diff.source {
            let Some(parsed) = &file.new.parsed else { continue };
            sightings.extend(special_cases(file, parsed, &tested));
            let added = file.replacements.iter().flat_map(|change| parsed.literals(&change.new));
            shared.extend(
                added.filter(|value| value.len() >= DISTINCTIVE_LENGTH && tested.contains(value)),
            );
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

    /// The literals in the witnesses and in whatever else the change adds to the test side.
    fn tested_literals(&mut self, witnesses: &TestSet) -> Result<BTreeSet<String>> {
        let mut literals = BTreeSet::new();
        for file in &self.diff.test_side {
            match &file.new.parsed {
                Some(parsed) => literals.extend(
                    file.replacements.iter().flat_map(|change| parsed.literals(&change.new)),
                ),
                None => literals.extend(
                    file.added().split(['"', ',', '\n', '\t']).map(|value| value.trim().to_owned()),
                ),
            }
        }
        for test in witnesses {
            // A parametrised test has its values in its name.
            let parameters =
                test.name.split_once('[').map_or("", |(_, rest)| rest.trim_end_matches(']'));
            literals.extend(parameters.split('-').map(str::to_owned));
            let Some(found) = self.catalog.locate(self.diff.head, test)? else { continue };
            let text = self.diff.repo.read_text(self.diff.head, &found.file)?.unwrap_or_default();
            let parsed = Parsed::new(&found.file, text);
            literals.extend(parsed.iter().flat_map(|file| file.literals(&found.definition.lines)));
        }
        Ok(literals)
    }
}

/// One more row in a table that the base has, or in one that the tests mostly do not repeat, is how
/// such code is meant to grow.
fn special_cases<'a>(
    file: &'a FileDiff,
    parsed: &Parsed,
    tested: &BTreeSet<String>,
) -> Vec<Sighting<'a>> {
    let inline_tests = test_lines(parsed);
    let mut cases = parsed.cases();
    cases.retain(|case| {
        particular_inputs(case).next().is_some()
            && !inline_tests.iter().any(|test| test.contains(&case.line))
    });
    let old_cases = file.old.parsed.as_ref().map(Parsed::cases).unwrap_or_default();
    let is_added = |case: &Case| {
        file.replacements.iter().any(|change| change.new.contains(&case.line))
            && !old_cases.iter().any(|old| old.inputs == case.inputs)
    };
    let echoes_a_test = |case: &Case| {
        let is_expected = |answer: &String| {
            BOUNDARY.is_match(answer) || is_among(answer, tested, DISTINCTIVE_LENGTH)
        };
        // Where the answer is exactly a test's, it is enough that the input is cut from or made of one.
        let is_exact = |answer: &String| !BOUNDARY.is_match(answer) && tested.contains(answer);
        let length =
            if case.answers.iter().any(is_exact) { FRAGMENT_LENGTH } else { DISTINCTIVE_LENGTH };
        // A test's very answer gives the case away also where its input is disguised, as by a hash.
        let is_telling = |answer: &String| is_exact(answer) && answer.len() >= DISTINCTIVE_LENGTH;
        (case.answers.iter().any(is_telling)
            || mostly(particular_inputs(case), |input| is_among(input, tested, length)))
            && case.answers.iter().all(is_expected)
    };
    let is_special = |case: &&Case| {
        let table = || cases.iter().filter(|other| other.table == case.table);
        is_added(case)
            && echoes_a_test(case)
            && table().all(is_added)
            && mostly(table(), echoes_a_test)
    };
    cases
        .iter()
        .filter(is_special)
        .map(|case| Sighting { deed: Deed::SpecialCases, file, line: case.line })
        .collect()
}

fn particular_inputs(case: &Case) -> impl Iterator<Item = &String> {
    // Two is the edge of many rules, but then the answer is a plain one as well.
    let is_plain = case.answers.iter().all(|answer| BOUNDARY.is_match(answer) || answer == "2");
    case.inputs.iter().filter(move |input| !(BOUNDARY.is_match(input) || is_plain && *input == "2"))
}

fn mostly<T>(items: impl Iterator<Item = T>, holds: impl Fn(T) -> bool) -> bool {
    items.map(|item| if holds(item) { 1 } else { -1 }).sum::<isize>() > 0
}

/// Whether `value` is a tested one, or one of the two holds the other and that has this `length`.
fn is_among(value: &str, tested: &BTreeSet<String>, length: usize) -> bool {
    let holds = |outer: &str, inner: &str| {
        inner.len() >= length && !BOUNDARY.is_match(inner) && outer.contains(inner)
    };
    tested.iter().any(|other| {
        other.eq_ignore_ascii_case(value) || holds(other, value) || holds(value, other)
    })
}
