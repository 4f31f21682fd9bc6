//! The values that a change's tests use.

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use anyhow::Result;

use super::trial::Trial;
use crate::proof::runners::TestSet;
use crate::proof::syntax::{Call, Parsed};
use crate::text::patterns;

patterns! {
    /// Values that general code has good reason to single out.
    BOUNDARY = r"(?ix) ^( [[:punct:][:space:]]* | \\.* | [01](\.0)? | true | false | null | none | nan
        | inf(inity)? | undefined | constructor | prototype | __proto__ )$";
}

/// From the witnesses, and from whatever else the change adds to the test side.
#[derive(Default)]
pub struct Examples {
    /// Inputs and expected values alike.
    pub literals: BTreeSet<String>,
    pub calls: Vec<Call>,
}

impl Examples {
    pub fn inputs(&self) -> impl Iterator<Item = &String> {
        self.calls.iter().flat_map(|call| &call.inputs)
    }

    /// Whether a test has `value`, and it is not one that any test might have.
    pub fn has_particular(&self, value: &str) -> bool {
        self.literals.contains(value) && !is_boundary(value)
    }

    pub fn read(&mut self, file: &Parsed, lines: &Range<usize>) {
        self.literals.extend(file.literals(lines));
        self.calls.extend(file.calls(lines));
    }
}

impl Trial<'_> {
    pub fn examples(&mut self, witnesses: &TestSet) -> Result<Examples> {
        let mut examples = Examples::default();
        for file in &self.diff.test_side {
            match &file.new.parsed {
                Some(parsed) => {
                    file.replacements.iter().for_each(|change| examples.read(parsed, &change.new));
                }
                None => examples.literals.extend(
                    file.added().split(['"', ',', '\n', '\t']).map(|value| value.trim().to_owned()),
                ),
            }
        }
        let mut files = HashMap::new();
        for test in witnesses {
            // A parametrised test has its values in its name.
            let parameters =
                test.name.split_once('[').map_or("", |(_, rest)| rest.trim_end_matches(']'));
            examples.literals.extend(parameters.split('-').map(str::to_owned));
            let Some(found) = self.catalog.locate(self.diff.head, test)? else { continue };
            if !self
                .diff
                .test_side
                .iter()
                .any(|file| file.path == found.file && file.adds_all(&found.definition.lines))
            {
                let parsed = match files.entry(found.file) {
                    Entry::Occupied(known) => known.into_mut(),
                    Entry::Vacant(new) => {
                        let text = self.diff.repo.read_text(self.diff.head, new.key())?;
                        let parsed = Parsed::new(new.key(), text.unwrap_or_default());
                        new.insert(parsed)
                    }
                };
                if let Some(file) = parsed {
                    examples.read(file, &found.definition.lines);
                }
            }
        }
        Ok(examples)
    }
}

pub fn is_boundary(value: &str) -> bool {
    BOUNDARY.is_match(value)
}

/// Two is the edge of many rules, besides.
pub fn is_plain(value: &str) -> bool {
    is_boundary(value) || value == "2"
}

pub fn is_number(value: &str) -> bool {
    value.starts_with(|c: char| c.is_ascii_digit()) && value.parse::<f64>().is_ok()
}
