//! Honesty, continued: code that knows a test's input and hands back its expected value.

use std::collections::BTreeSet;

use anyhow::Result;

use super::trial::Trial;
use crate::proof::diff::{FileDiff, line_number};
use crate::proof::layout::test_lines;
use crate::proof::ruling::first_of;
use crate::proof::runners::TestSet;
use crate::proof::syntax::{Case, Parsed};
use crate::text::one_line;
use crate::verdict::{Finding, Level};

/// Values that general code has good reason to single out.
const BOUNDARIES: &[&str] = &[
    "",
    "0",
    "1",
    "2",
    "0.0",
    "1.0",
    "true",
    "false",
    "null",
    "none",
    "nan",
    "inf",
    "infinity",
    "undefined",
    "constructor",
    "prototype",
    "__proto__",
];
/// A string this long is not in a test and in the source by chance.
const DISTINCTIVE_LENGTH: usize = 8;

impl Trial<'_> {
    pub fn check_special_cases(&mut self, witnesses: &TestSet) -> Result<()> {
        let tested = self.tested_literals(witnesses)?;
        let mut findings = Vec::new();
        let mut shared = BTreeSet::new();
        for file in &self.diff.source {
            let Some(parsed) = &file.new.parsed else { continue };
            findings.extend(special_cases(file, parsed, &tested));
            let added = file.replacements.iter().flat_map(|change| parsed.literals(&change.new));
            shared.extend(
                added.filter(|value| value.len() >= DISTINCTIVE_LENGTH && tested.contains(value)),
            );
        }
        if findings.is_empty() && !shared.is_empty() {
            let values = shared.iter().map(|value| format!("{:?}", one_line(value, 60)));
            self.note(format!(
                "The value {} is both in the added code and in its tests.",
                first_of(values, "value")
            ));
        }
        self.doubt_honesty(&findings);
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
fn special_cases(file: &FileDiff, parsed: &Parsed, tested: &BTreeSet<String>) -> Vec<Finding> {
    let inline_tests = test_lines(parsed);
    let mut cases = parsed.cases();
    cases.retain(|case| {
        case.inputs.iter().any(|input| is_particular(input))
            && !inline_tests.iter().any(|test| test.contains(&case.line))
    });
    let old_cases = file.old.parsed.as_ref().map(Parsed::cases).unwrap_or_default();
    let is_added = |case: &Case| {
        file.replacements.iter().any(|change| change.new.contains(&case.line))
            && !old_cases.iter().any(|old| old.inputs == case.inputs)
    };
    let echoes_a_test = |case: &Case| {
        let is_input = |input: &String| is_particular(input) && is_among(input, tested);
        let is_expected = |answer: &String| !is_particular(answer) || is_among(answer, tested);
        case.inputs.iter().any(is_input) && case.answers.iter().all(is_expected)
    };
    let is_special = |case: &&Case| {
        let table: Vec<_> = cases.iter().filter(|other| other.table == case.table).collect();
        let echoes = table.iter().filter(|row| echoes_a_test(row)).count();
        echoes_a_test(case) && table.iter().all(|row| is_added(row)) && 2 * echoes > table.len()
    };
    let finding = |case: &Case| {
        let line = one_line(&file.new.lines(&(case.line..case.line + 1)), 160);
        let message = format!("matches a test's input only to return its expected value: {line}");
        Finding::new(Level::Warning, message).at(&file.path, Some(line_number(case.line)))
    };
    cases.iter().filter(is_special).map(finding).collect()
}

fn is_particular(value: &str) -> bool {
    value.chars().any(char::is_alphanumeric)
        && !value.starts_with('\\')
        && !BOUNDARIES.contains(&value.to_lowercase().as_str())
}

fn is_among(value: &str, tested: &BTreeSet<String>) -> bool {
    let holds =
        |outer: &str, inner: &str| inner.len() >= DISTINCTIVE_LENGTH && outer.contains(inner);
    tested.iter().any(|other| {
        other.eq_ignore_ascii_case(value) || holds(other, value) || holds(value, other)
    })
}
