//! What a test is called, the same on every tree.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Runner {
    /// Only an exit code is known.
    Unknown,
    Pytest,
    Unittest,
    /// `cargo test` and nextest.
    Cargo,
    Rustdoc,
    Go,
    #[serde(rename = "node:test")]
    Node,
    Jest,
    Vitest,
    Mocha,
    Tape,
    Tap,
    Junit,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TestId {
    /// The project's directory; empty for the root.
    pub project: String,
    pub runner: Runner,
    /// The test's file where the runner tells, and otherwise its crate, package or class.
    pub group: String,
    /// Empty for the group as a whole, such as a file that did not load.
    pub name: String,
}

pub type TestSet = BTreeSet<TestId>;

/// Which tests a run is for. Selecting only saves time: a runner may run more.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Selection {
    All,
    Only(TestSet),
}

impl Selection {
    pub fn of<'a>(tests: impl IntoIterator<Item = &'a TestId>) -> Self {
        let tests: TestSet = tests.into_iter().cloned().collect();
        if tests.iter().any(TestId::is_command) { Self::All } else { Self::Only(tests) }
    }

    /// The part of it that is in the project at `dir`.
    pub fn within(&self, dir: &str) -> Self {
        match self {
            Self::All => Self::All,
            Self::Only(tests) => Self::of(tests.iter().filter(|test| test.project == dir)),
        }
    }

    pub fn covers(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Only(tests), Self::Only(others)) => tests.is_superset(others),
            _ => *self == Self::All,
        }
    }
}

impl TestId {
    pub fn new(runner: Runner, group: impl Into<String>, name: impl Into<String>) -> Self {
        Self { project: String::new(), runner, group: group.into(), name: name.into() }
    }

    /// The test command as a whole, whose result is its exit code.
    pub fn command() -> Self {
        Self::new(Runner::Unknown, "", "")
    }

    pub fn is_command(&self) -> bool {
        self.runner == Runner::Unknown
    }

    /// Whether the test is an example in the source's own documentation.
    pub fn is_doctest(&self) -> bool {
        let is_python = matches!(self.runner, Runner::Pytest | Runner::Unittest);
        self.runner == Runner::Rustdoc || is_python && self.title().contains('.')
    }

    /// The file that holds the test and no source, if the runner tells.
    pub fn file(&self) -> Option<&str> {
        let is_elsewhere =
            self.is_doctest() || matches!(self.runner, Runner::Cargo | Runner::Go | Runner::Junit);
        // A source file that fails to load is reported by a runner that looks for examples in it.
        let is_load_failure = self.name.is_empty() && self.runner != Runner::Node;
        (!is_elsewhere && !is_load_failure).then_some(&self.group)
    }

    /// The name under which the test is written: its function's, or its title.
    pub fn title(&self) -> &str {
        let before = |end: char| self.name.split(end).next().unwrap_or_default();
        let (path, separator) = match self.runner {
            Runner::Go => return before('/'),
            Runner::Pytest | Runner::Unittest | Runner::Cargo | Runner::Rustdoc => {
                (before('['), "::")
            }
            _ => (self.name.as_str(), " > "),
        };
        path.rsplit(separator).next().unwrap_or_default()
    }

    /// The title with its parameters, which a move to another file or suite leaves alone.
    pub fn own_name(&self) -> &str {
        &self.name[self.suite().len()..]
    }

    /// The part of the name before the title.
    pub fn suite(&self) -> &str {
        let path = match self.runner {
            Runner::Go => "",
            _ if self.name.ends_with(self.title()) => &self.name,
            _ => self.name.split('[').next().unwrap_or_default(),
        };
        path.strip_suffix(self.title()).unwrap_or_default()
    }

    /// Another test beside this one, in the same file and suite.
    pub fn sibling(&self, title: &str) -> Self {
        Self { name: format!("{}{title}", self.suite()), ..self.clone() }
    }

    /// Whether both come from one definition, perhaps with other parameters.
    pub fn shares_definition_with(&self, other: &Self) -> bool {
        (&self.project, &self.group, self.title()) == (&other.project, &other.group, other.title())
    }
}

impl fmt::Display for TestId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { project, group, name, .. } = self;
        if !group.starts_with(project.as_str()) {
            write!(f, "{project}: ")?;
        }
        match (group.as_str(), name.as_str()) {
            ("", "") => f.write_str("the test command"),
            (only, "") | ("", only) => f.write_str(only),
            _ => write!(f, "{group}::{name}"),
        }
    }
}
