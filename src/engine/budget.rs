//! The most that a run and its children may spend: the lowest of several caps.

use crate::config::{Budget, RepoSettings};
use crate::recipe::Recipe;
use crate::store::{Decisions, Request};

#[derive(Debug, Clone, Copy)]
pub struct Ceiling {
    pub usd: f64,
    /// The setting that would raise it.
    pub source: &'static str,
}

impl Ceiling {
    /// `decisions` are those on the run at the top.
    pub fn of(
        operator: Budget,
        settings: &RepoSettings,
        recipe: &Recipe,
        request: &Request,
        decisions: &Decisions,
    ) -> Self {
        let inherited = request.lineage.as_ref().and_then(|lineage| lineage.budget_usd);
        let recovery = decisions.spent_before_recovery().map(|spent| spent + operator.recovery_usd);
        let caps = [
            (settings.budget_usd, "`budget_usd` in the repository's settings"),
            (recipe.policy.budget_usd, "the recipe's `budget_cap_usd` or `budget_cap_total_usd`"),
            (inherited, "the parent recipe's `budget_cap_usd` or `budget_cap_total_usd`"),
            (
                request.trial.map(|trial| trial.budget_usd),
                "what is left of the budget of `mini-ork improve`",
            ),
            (recovery, "`budget.recovery_usd` in agents.yaml"),
        ];
        let operators =
            Self { usd: operator.per_run_usd, source: "`budget.per_run_usd` in agents.yaml" };
        caps.into_iter().fold(operators, |lowest, (cap, source)| match cap {
            Some(usd) if usd < lowest.usd => Self { usd, source },
            _ => lowest,
        })
    }
}
