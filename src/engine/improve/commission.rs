//! What a benchmark is asked to do, and what it reports.

use serde::Serialize;
use tokio_util::sync::CancellationToken;

use crate::engine::Site;
use crate::learning::promotion;
use crate::recipe::Bundle;
use crate::store::{RepoKey, Store, Version};
use crate::workspace::CommitId;

/// What a person or a schedule asks for.
pub struct Commission<'a> {
    /// Only this recipe's candidates.
    pub recipe: Option<&'a str>,
    /// An edited copy of that recipe, to be the only candidate.
    pub edited: Option<Bundle>,
    /// In place of the operator's `budget.improve_usd`.
    pub budget_usd: Option<f64>,
    /// How many trials each version gets.
    pub trials: u32,
    pub actor: &'a str,
    pub progress: &'a (dyn Fn(String) + Send + Sync),
    pub cancel: CancellationToken,
}

/// The repository whose recipes are to be improved.
pub struct Ground<'a> {
    pub store: &'a Store,
    pub repository: &'a RepoKey,
    /// Its `repo` has the history, and is only read.
    pub site: &'a Site,
    /// Of the base branch.
    pub tip: CommitId,
    pub test_command: Option<String>,
}

#[derive(Debug, Default, Serialize)]
pub struct Improved {
    /// As they stand now, each with its reason.
    pub candidates: Vec<Version>,
    pub cost_usd: f64,
    pub budget_usd: f64,
    /// Why some candidates still wait.
    pub stopped: Option<String>,
}

impl Commission<'_> {
    pub const DEFAULT_TRIALS: u32 = 16;
    const MAX_TRIALS: u32 = 1_000;

    pub fn read_trials(text: &str) -> Result<u32, String> {
        let (least, most) = (promotion::LEAST_PAIRS, Self::MAX_TRIALS);
        let trials = text.parse().ok().filter(|trials| (least..=most).contains(trials));
        trials.ok_or_else(|| {
            format!("write a number from {least} to {most}; fewer could never rule out luck")
        })
    }

    pub fn read_budget(text: &str) -> Result<f64, String> {
        let usd = text
            .trim_start_matches('$')
            .parse()
            .ok()
            .filter(|usd: &f64| usd.is_finite() && *usd >= 0.0);
        usd.ok_or_else(|| "write an amount of 0 or more, such as 12.50".to_owned())
    }
}

impl Improved {
    pub fn conclusion(&self) -> String {
        if self.candidates.is_empty() {
            return "No candidate waits for a benchmark, so nothing was spent.".to_owned();
        }
        let stopped = self.stopped.as_ref().map(|why| format!(" It stopped early: {why}"));
        format!(
            "It spent ${:.2} of ${:.2}.{}",
            self.cost_usd,
            self.budget_usd,
            stopped.unwrap_or_default()
        )
    }
}
