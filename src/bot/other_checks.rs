//! What other people's checks have to say before a commit is merged.

use std::collections::BTreeSet;

use anyhow::Result;

use super::markdown::code;
use super::{Place, checks};
use crate::github::{Check, Checks, Progress, Suite};
use crate::workspace::CommitId;

const MAX_NAMES: usize = 10;

pub struct OtherChecks {
    all: Vec<Check>,
    pub has_held_suite: bool,
}

impl OtherChecks {
    pub async fn on(place: &Place, head: CommitId) -> Result<Self> {
        let Checks { mut all, has_held_suite } = place.github.checks_on(head).await?;
        // A job that a review or a push started is itself a check on this commit.
        let own_jobs = place.workflow.as_ref().map(|workflow| format!("{}/", workflow.url));
        all.retain(|check| {
            !checks::is_ours(&check.name)
                && own_jobs.as_ref().is_none_or(|url| !check.url.starts_with(url))
        });
        Ok(Self { all, has_held_suite })
    }

    pub fn names(&self) -> BTreeSet<String> {
        self.all.iter().map(|check| check.name.clone()).collect()
    }

    /// Lists those that are at `progress`, if any is.
    pub fn at(&self, progress: Progress) -> Option<String> {
        listed(self.all.iter().filter(|check| check.progress == progress).map(|check| &check.name))
    }

    /// Lists those whose workflow has not ended, if any has not.
    pub fn unfinished(&self) -> Option<String> {
        let goes_on = |check: &&Check| check.suite.as_ref().is_some_and(Suite::is_unfinished);
        listed(self.all.iter().filter(goes_on).map(|check| &check.name))
    }

    /// Lists those of `expected` that have not begun, if any has not.
    pub fn lacking(&self, expected: &BTreeSet<String>) -> Option<String> {
        listed(expected.difference(&self.names()))
    }
}

fn listed<'a>(names: impl Iterator<Item = &'a String>) -> Option<String> {
    let names: Vec<_> = names.take(MAX_NAMES).map(|name| code(name)).collect();
    (!names.is_empty()).then(|| names.join(", "))
}
