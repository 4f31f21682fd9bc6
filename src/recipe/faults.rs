//! Collecting everything that is wrong with a recipe, each with its file and line.

use std::cell::{OnceCell, RefCell};
use std::fmt::Display;

use anyhow::Result;
use serde::de::DeserializeOwned;

use super::Bundle;
use super::bundle::inner_path;
use crate::config::Warning;
use crate::config::yaml::{self, Lines};
use crate::fault::bad_input;

/// More of one kind would only hide the first.
const MAX_SHOWN: usize = 40;

#[derive(Debug, Default, serde::Serialize)]
pub struct Faults {
    pub errors: Vec<String>,
    pub warnings: Vec<Warning>,
}

/// One of a recipe's YAML files, to which faults can be pinned by their key.
pub struct Sheet<'a> {
    pub bundle: &'a Bundle,
    pub path: String,
    faults: &'a RefCell<Faults>,
    place: String,
    text: String,
    lines: OnceCell<Lines>,
}

impl Faults {
    /// Cuts both lists to what a person would read.
    pub(super) fn shortened(mut self) -> Self {
        for list in [&mut self.errors, &mut self.warnings] {
            if let more @ 1.. = list.len().saturating_sub(MAX_SHOWN) {
                list.truncate(MAX_SHOWN);
                list.push(format!("and {more} more"));
            }
        }
        self
    }

    /// Gives `value` unless there is an error, and passes the warnings on.
    pub(super) fn permit<T>(self, value: Option<T>, warnings: &mut Vec<Warning>) -> Result<T> {
        let Self { errors, warnings: own } = self.shortened();
        warnings.extend(own);
        value.filter(|_| errors.is_empty()).ok_or_else(|| bad_input!("{}", errors.join("\n")))
    }
}

impl<'a> Sheet<'a> {
    /// A file that is not there reads as an empty one.
    pub fn open(bundle: &'a Bundle, path: &str, faults: &'a RefCell<Faults>) -> Self {
        let [_, other_ending] = yaml::spellings(path);
        let path = if bundle.get(path).is_none() && bundle.get(&other_ending).is_some() {
            &other_ending
        } else {
            path
        };
        let text = String::from_utf8_lossy(bundle.get(path).unwrap_or_default()).into_owned();
        let place = format!("{}/{path}", bundle.place);
        Self { bundle, path: path.to_owned(), faults, place, text, lines: OnceCell::new() }
    }

    /// The file that `key` of this one names, or else `usual`.
    pub fn follow(&self, key: &str, named: Option<&str>, usual: &str) -> Option<Self> {
        let path = match named.filter(|named| !named.is_empty()) {
            Some(named) => self.file(key, named)?,
            None => usual.to_owned(),
        };
        Some(Self::open(self.bundle, &path, self.faults))
    }

    pub fn parse<T: DeserializeOwned + Default>(&self) -> Option<T> {
        let Faults { errors, warnings } = &mut *self.faults.borrow_mut();
        let parsed = yaml::parse_or_default(&self.place, &self.text, warnings);
        parsed.map_err(|error| errors.push(error.to_string())).ok()
    }

    pub fn has_errors(&self) -> bool {
        !self.faults.borrow().errors.is_empty()
    }

    pub fn error(&self, key: &str, message: impl Display) {
        self.faults.borrow_mut().errors.push(self.at(key, message));
    }

    pub fn warn(&self, key: &str, message: impl Display) {
        self.faults.borrow_mut().warnings.push(self.at(key, message));
    }

    /// Records an error, for a caller that has nothing to give because of it.
    pub fn refuse<T>(&self, key: &str, message: impl Display) -> Option<T> {
        self.error(key, message);
        None
    }

    /// For a fault in another of the recipe's files.
    pub fn elsewhere(&self) -> std::cell::RefMut<'_, Faults> {
        self.faults.borrow_mut()
    }

    /// The path within the recipe of the file that `key` names.
    pub fn file(&self, key: &str, named: &str) -> Option<String> {
        match inner_path(named) {
            None => self.refuse(key, format!("`{named}` leaves the recipe; copy the file into it")),
            Some(path) if self.bundle.get(&path).is_none() => {
                self.refuse(key, format!("`{named}` is missing; write it in the recipe"))
            }
            path => path,
        }
    }

    fn at(&self, key: &str, message: impl Display) -> String {
        let line = self.lines.get_or_init(|| Lines::of(&self.text)).find(key);
        format!("{}:{line}: {message}", self.place)
    }
}
