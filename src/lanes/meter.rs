//! Recording each call, and refusing the next once a budget is spent.

use anyhow::Result;

use super::prices::Tokens;
use super::{Attempt, NoAnswer};
use crate::config::Budget;
use crate::store::{ModelCall, RunId, Store};

#[derive(Clone, Copy)]
pub struct Meter<'a> {
    pub store: &'a Store,
    pub run: &'a RunId,
    /// Any name that all runs on the repository share.
    pub repository: &'a str,
    pub budget: Budget,
}

impl Meter<'_> {
    pub(super) async fn admit(&self) -> Result<()> {
        let Budget { per_run_usd, per_repository_daily_usd, daily_cap_usd, .. } = self.budget;
        let spent = if self.store.cost_of_family(self.run).await? >= per_run_usd {
            format!(
                "the run has spent its budget of ${per_run_usd:.2} (budget.per_run_usd, or the repository's budget_usd)"
            )
        } else if let Some(cap) = per_repository_daily_usd
            && self.store.cost_today_of(self.repository).await? >= cap
        {
            format!(
                "the repository has spent today's budget of ${cap:.2} (budget.per_repository_daily_usd)"
            )
        } else if self.store.cost_today().await? >= daily_cap_usd {
            format!("today's budget of ${daily_cap_usd:.2} is spent (budget.daily_cap_usd)")
        } else {
            return Ok(());
        };
        Err(NoAnswer::OverBudget(spent).into())
    }

    /// This stops one provider only: the next in the chain may have a price.
    pub(super) async fn admit_unpriced(&self) -> Result<()> {
        let cap = self.budget.unpriced_tokens;
        if self.store.unpriced_tokens_of_family(self.run).await? < cap {
            return Ok(());
        }
        Err(NoAnswer::failed(format!(
            "the run has used its {cap} tokens for models with no price (budget.unpriced_tokens)"
        )))
    }
}

impl Attempt<'_> {
    /// `cost_usd` is absent for a model with no known price.
    pub(super) async fn charge(
        &self,
        model: &str,
        tokens: Tokens,
        cost_usd: Option<f64>,
    ) -> Result<()> {
        let dispatch = {
            let mut record = self.record();
            record.model.get_or_insert_with(|| model.to_owned());
            record.calls += 1;
            record.input_tokens += u64::from(tokens.input);
            record.cached_tokens += u64::from(tokens.cached);
            record.output_tokens += u64::from(tokens.output);
            record.cost_usd += cost_usd.unwrap_or_default();
            record.clone()
        };
        let Meter { store, run, repository, .. } = self.assignment.meter;
        let call = ModelCall {
            repository,
            node: self.assignment.node,
            round: self.assignment.round,
            dispatch: &dispatch,
            model,
            input_tokens: tokens.input,
            cached_tokens: tokens.cached,
            cache_write_tokens: tokens.written_to_cache,
            output_tokens: tokens.output,
            cost_usd,
        };
        store.record_call(run, &call).await
    }
}
