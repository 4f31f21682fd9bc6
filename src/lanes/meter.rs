//! Pricing each call, and refusing the next once the budget is spent.

use anyhow::Result;
use genai::chat::Usage;

use super::NoAnswer;
use crate::config::{Budget, ChatProvider, Price};
use crate::store::{RunId, Store};

/// List prices of the default models and their siblings.
const PRICES: &[(&str, Price)] = &[
    ("claude-opus-4-5", Price { input: 5.0, output: 25.0, cached_input: Some(0.5) }),
    ("claude-sonnet-4-5", Price { input: 3.0, output: 15.0, cached_input: Some(0.3) }),
    ("claude-haiku-4-5", Price { input: 1.0, output: 5.0, cached_input: Some(0.1) }),
    ("gpt-5", Price { input: 1.25, output: 10.0, cached_input: Some(0.125) }),
    ("gpt-5-mini", Price { input: 0.25, output: 2.0, cached_input: Some(0.025) }),
];
/// What writing input to the provider's cache costs on top of the input's price.
const CACHE_WRITE_SURCHARGE: f64 = 0.25;

#[derive(Clone, Copy)]
pub struct Meter<'a> {
    pub store: &'a Store,
    pub run: &'a RunId,
    pub budget: Budget,
}

impl Meter<'_> {
    pub(super) async fn admit(&self) -> Result<()> {
        let Budget { per_run_usd, daily_cap_usd, .. } = self.budget;
        let spent = if self.store.cost_of_family(self.run).await? >= per_run_usd {
            format!(
                "the run has spent its budget of ${per_run_usd:.2} (budget.per_run_usd, or the repository's budget_usd)"
            )
        } else if self.store.cost_today().await? >= daily_cap_usd {
            format!("today's budget of ${daily_cap_usd:.2} is spent (budget.daily_cap_usd)")
        } else {
            return Ok(());
        };
        Err(NoAnswer::OverBudget(spent).into())
    }
}

pub fn price_of(provider: &ChatProvider) -> Option<Price> {
    // `gpt-5-2025-08-07` is `gpt-5`, and `gpt-5-pro` is not.
    let names = |model: &str| {
        provider
            .model
            .strip_prefix(model)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with("-20"))
    };
    provider
        .price
        .or_else(|| PRICES.iter().find(|(model, _)| names(model)).map(|(_, price)| *price))
}

#[derive(Debug, Clone, Copy)]
pub struct Tokens {
    /// Includes those read from and written to the cache.
    pub input: u32,
    pub cached: u32,
    pub written_to_cache: u32,
    pub output: u32,
}

impl From<&Usage> for Tokens {
    fn from(usage: &Usage) -> Self {
        let count =
            |tokens: Option<i32>| tokens.and_then(|tokens| tokens.try_into().ok()).unwrap_or(0);
        let details = usage.prompt_tokens_details.clone().unwrap_or_default();
        Self {
            input: count(usage.prompt_tokens),
            cached: count(details.cached_tokens),
            written_to_cache: count(details.cache_creation_tokens),
            output: count(usage.completion_tokens),
        }
    }
}

impl Tokens {
    pub fn cost_usd(self, price: Price) -> f64 {
        let fresh = f64::from(self.input.saturating_sub(self.cached))
            + f64::from(self.written_to_cache) * CACHE_WRITE_SURCHARGE;
        let cached = f64::from(self.cached) * price.cached_input.unwrap_or(price.input);
        (fresh * price.input + cached + f64::from(self.output) * price.output) / 1e6
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cached_tokens_are_priced_once_at_their_own_rate() {
        let tokens = Tokens {
            input: 3_000_000,
            cached: 1_000_000,
            written_to_cache: 1_000_000,
            output: 1_000_000,
        };
        let cost = tokens.cost_usd(Price { input: 4.0, output: 20.0, cached_input: Some(0.5) });
        assert_eq!(format!("{cost:.2}"), "29.50");
    }
}
