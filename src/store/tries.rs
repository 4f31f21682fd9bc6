//! How often a run or a webhook has been tried since it last got anywhere.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::Result;
use sqlx::Row;
use sqlx::any::AnyRow;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Tries {
    /// The one under way included.
    pub all: u32,
    /// Those that ended because GitHub, the database or the object store was away.
    pub outages: u32,
}

/// When to try again, and what the count is by then.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Setback {
    pub delay: Duration,
    pub tries: Tries,
}

/// Whether a sitting has finished something that will not have to be done again. Clones share it.
#[derive(Debug, Clone, Default)]
pub struct Progress(Arc<AtomicBool>);

impl Tries {
    pub const FIRST: Self = Self { all: 1, outages: 0 };

    pub(super) fn read(row: &AnyRow) -> Result<Self> {
        let count = |column| anyhow::Ok(row.try_get::<i64, _>(column)?.try_into()?);
        let all: u32 = count("attempts")?;
        Ok(Self { all, outages: all.saturating_sub(1).min(count("outages")?) })
    }
}

impl Progress {
    pub fn note(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    pub(super) fn is_made(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}
