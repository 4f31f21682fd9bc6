//! The per-test results of one run.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::OnceLock;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{TestId, TestSet};
use crate::text::shorten;

/// Room for about 400,000 tests.
const MAX_NAME_BYTES: usize = 64 << 20;
const BYTES_PER_ENTRY: usize = 100;
const MAX_DETAIL_BYTES: usize = 3000;
const MAX_DETAILS: usize = 500;

/// A test that is reported more than once has the last of these that it was reported as.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Status {
    Started,
    Skipped,
    Passed,
    Failed,
}

#[derive(Debug, Clone, Default)]
pub struct Results {
    statuses: BTreeMap<TestId, Status>,
    details: BTreeMap<TestId, String>,
    /// Whether there were more failures than [`MAX_DETAILS`].
    has_lost_details: bool,
    has_known_runner: bool,
    name_bytes: usize,
    duration: Duration,
    /// Made on first use.
    by_title: OnceLock<HashMap<String, Vec<TestId>>>,
    /// The tracked files that a run of the whole suite wrote to or removed.
    pub overwritten: BTreeSet<String>,
}

impl Results {
    pub fn failing(tests: impl IntoIterator<Item = TestId>, why: &str) -> Self {
        let mut results = Self::default();
        tests.into_iter().for_each(|test| results.fail(test, why));
        results
    }

    pub fn taking(self, duration: Duration) -> Self {
        Self { duration, ..self }
    }

    /// How long the run took, with its build.
    pub fn duration(&self) -> Duration {
        self.duration
    }

    pub fn record(&mut self, test: TestId, status: Status) {
        self.has_known_runner |= !test.is_command();
        if let Some(known) = self.statuses.get_mut(&test) {
            *known = status.max(*known);
        } else if !self.has_overflowed() {
            self.name_bytes += test.group.len() + test.name.len() + BYTES_PER_ENTRY;
            self.statuses.insert(test, status);
            self.by_title.take();
        }
    }

    /// Adds to what is known of why `test` failed.
    pub fn explain(&mut self, test: &TestId, why: &str) {
        if self.details.len() < MAX_DETAILS || self.details.contains_key(test) {
            let detail = self.details.entry(test.clone()).or_default();
            if detail.len() < MAX_DETAIL_BYTES {
                detail.push_str(&shorten(why, MAX_DETAIL_BYTES));
                detail.push('\n');
            }
        } else {
            self.has_lost_details = true;
        }
    }

    pub fn fail(&mut self, test: TestId, why: &str) {
        self.explain(&test, why);
        self.record(test, Status::Failed);
    }

    /// Notes a runner that reports its tests, so that its silence means that none ran.
    pub(super) fn expect_tests(&mut self) {
        self.has_known_runner = true;
    }

    pub(super) fn fail_unfinished(&mut self) {
        for test in self.with(Status::Started) {
            self.fail(test, "The process ended while this test was running.");
        }
    }

    /// Takes in the results of the project at `project`.
    pub fn absorb(&mut self, project: &str, other: Self) {
        let placed = |test| TestId { project: project.to_owned(), ..test };
        self.statuses.extend(other.statuses.into_iter().map(|(test, is)| (placed(test), is)));
        self.details.extend(other.details.into_iter().map(|(test, why)| (placed(test), why)));
        self.has_lost_details |= other.has_lost_details;
        self.has_known_runner |= other.has_known_runner;
        self.name_bytes += other.name_bytes;
        self.duration += other.duration;
        self.by_title.take();
        self.overwritten.extend(other.overwritten);
    }

    pub fn has_known_runner(&self) -> bool {
        self.has_known_runner
    }

    /// Whether there were too many tests to keep, so that a failure may be missing.
    pub fn has_overflowed(&self) -> bool {
        self.name_bytes > MAX_NAME_BYTES
    }

    pub fn status(&self, test: &TestId) -> Option<Status> {
        self.statuses.get(test).copied()
    }

    pub fn passed(&self, test: &TestId) -> bool {
        self.status(test) == Some(Status::Passed)
    }

    pub fn failed(&self, test: &TestId) -> bool {
        self.status(test) == Some(Status::Failed)
    }

    pub fn detail(&self, test: &TestId) -> &str {
        self.details.get(test).map_or("", |detail| detail.trim())
    }

    /// Whether there may have been no room for why `test` failed.
    pub fn lacks_detail(&self, test: &TestId) -> bool {
        self.has_lost_details && !self.details.contains_key(test)
    }

    /// What is known of every failure.
    pub fn details(&self) -> impl Iterator<Item = &str> {
        self.details.values().map(String::as_str)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&TestId, Status)> {
        self.statuses.iter().map(|(test, status)| (test, *status))
    }

    /// Sorted by their own names.
    pub fn titled(&self, title: &str) -> &[TestId] {
        let index = || {
            let mut index = HashMap::<_, Vec<_>>::new();
            for test in self.statuses.keys() {
                index.entry(test.title().to_owned()).or_default().push(test.clone());
            }
            for tests in index.values_mut() {
                tests.sort_by(|one, other| one.own_name().cmp(other.own_name()));
            }
            index
        };
        self.by_title.get_or_init(index).get(title).map_or(&[], Vec::as_slice)
    }

    /// The tests with the title and the parameters of `test`, wherever they are.
    pub fn namesakes(&self, test: &TestId) -> impl Iterator<Item = &TestId> {
        let (titled, name) = (self.titled(test.title()), test.own_name());
        let first = titled.partition_point(|other| other.own_name() < name);
        titled[first..].iter().take_while(move |other| other.own_name() == name)
    }

    pub fn with(&self, wanted: Status) -> TestSet {
        self.iter().filter(|(_, status)| *status == wanted).map(|(test, _)| test.clone()).collect()
    }

    /// `412 passed, 1 failed`.
    pub fn tally(&self) -> String {
        let kinds =
            [(Status::Passed, "passed"), (Status::Failed, "failed"), (Status::Skipped, "skipped")];
        let counts = kinds.iter().filter_map(|(wanted, word)| {
            let count = self.iter().filter(|(_, status)| status == wanted).count();
            (count > 0).then(|| format!("{count} {word}"))
        });
        let tally = counts.collect::<Vec<_>>().join(", ");
        if tally.is_empty() { "no tests".to_owned() } else { tally }
    }
}

impl FromIterator<(TestId, Status)> for Results {
    fn from_iter<I: IntoIterator<Item = (TestId, Status)>>(tests: I) -> Self {
        let mut results = Self::default();
        tests.into_iter().for_each(|(test, status)| results.record(test, status));
        results
    }
}
