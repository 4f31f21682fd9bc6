//! What a call costs at list price.

use std::collections::BTreeMap;

use crate::config::{Endpoint, Price};
use crate::text::patterns;

/// Models, their prices for input, cached input and output, and their dearer long prompts.
#[rustfmt::skip]
const LIST: &[(&[&str], [f64; 3], Option<LongPrompt>)] = &[
    (&["claude-fable-5"], [10.0, 1.0, 50.0], None),
    (&["claude-fable-5-1"], [10.0, 0.25, 50.0], None),
    (&["claude-fable-5-2"], [8.0, 0.2, 40.0], None),
    (&["claude-opus-4-5", "claude-opus-4-6", "claude-opus-4-7", "claude-opus-4-8", "claude-opus-5"], [5.0, 0.5, 25.0], None),
    (&["claude-opus-5-5", "claude-opus-5-6"], [4.0, 0.2, 20.0], None),
    (&["claude-sonnet-4-5", "claude-sonnet-4-6"], [3.0, 0.3, 15.0], None),
    (&["claude-sonnet-5"], [2.0, 0.2, 10.0], None),
    (&["claude-sonnet-5-5", "claude-sonnet-5-6"], [2.0, 0.1, 10.0], None),
    (&["claude-haiku-4-5"], [1.0, 0.1, 5.0], None),
    (&["claude-haiku-5-5"], [0.1, 0.01, 0.5], Some(LongPrompt { over: 100_000, input: 5.0, output: 5.0 })),
    (&["gpt-5", "gpt-5.1"], [1.25, 0.125, 10.0], None),
    (&["gpt-5-mini"], [0.25, 0.025, 2.0], None),
    (&["gpt-5.2", "gpt-5.3-codex"], [1.75, 0.175, 14.0], None),
    (&["gpt-5.4"], [2.5, 0.25, 15.0], OPENAI),
    (&["gpt-5.4-mini"], [0.75, 0.075, 4.5], None),
    (&["gpt-5.5", "gpt-5.6", "gpt-5.6-sol"], [5.0, 0.5, 30.0], OPENAI),
    (&["gpt-5.6-terra"], [2.0, 0.2, 12.0], OPENAI),
    (&["gpt-5.6-luna"], [0.2, 0.02, 1.2], OPENAI),
    (&["gpt-6-astra"], [10.0, 1.0, 50.0], OPENAI),
    (&["gpt-6.2-astra", "gpt-6.3-astra"], [8.0, 0.4, 40.0], OPENAI),
    (&["gpt-6-sol"], [2.0, 0.2, 10.0], OPENAI),
    (&["gpt-6.1-sol", "gpt-6.2-sol"], [2.0, 0.1, 10.0], OPENAI),
    (&["gpt-6.1-terra"], [1.0, 0.05, 5.0], OPENAI),
    (&["gpt-6-luna"], [0.1, 0.01, 0.5], OPENAI),
    (&["gemini-2.5-pro"], [1.25, 0.125, 10.0], GEMINI),
    (&["gemini-2.5-flash", "gemini-3.5-flash-lite"], [0.3, 0.03, 2.5], None),
    (&["gemini-3.1-pro-preview"], [2.0, 0.2, 12.0], GEMINI),
    (&["gemini-3.5-flash"], [1.5, 0.15, 9.0], None),
    (&["gemini-3.6-flash", "gemini-3.7-flash", "gemini-3.8-flash"], [1.5, 0.15, 7.5], None),
    (&["gemini-4-carbon"], [4.0, 0.2, 20.0], None),
    (&["gemini-4-neon"], [3.0, 0.15, 15.0], None),
    (&["gemini-4-hydrogen"], [1.5, 0.075, 7.5], None),
];
const OPENAI: Option<LongPrompt> = Some(LongPrompt { over: 272_000, input: 2.0, output: 1.5 });
const GEMINI: Option<LongPrompt> = Some(LongPrompt { over: 200_000, input: 2.0, output: 1.5 });

/// For a model that an agent picked and that nobody has priced. It is as much as the makers'
/// dearest current models cost, so that picking one is no way around a budget.
pub const DEAREST: Tariff =
    Tariff(Price { input: 40.0, cached_input: Some(4.0), output: 200.0 }, None);

/// What writing to the provider's cache costs on top of the input's price.
const CACHE_WRITE: f64 = 0.25;
const LASTING_CACHE_WRITE: f64 = 1.0;

patterns! {
    /// What routers and clouds put around a model's name, and a snapshot's date.
    TRIMMINGS = r"^.*(/|\banthropic\.)|([-@]20\d\d-?\d\d-?\d\d)?(-v\d+(:\d+)?)?$";
}

/// The factors by which a whole call is dearer once its input is `over` so many tokens.
#[derive(Debug, Clone, Copy, PartialEq)]
struct LongPrompt {
    over: u32,
    input: f64,
    output: f64,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Tariff(Price, Option<LongPrompt>);

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Tokens {
    /// Includes those read from and written to the cache.
    pub input: u32,
    pub cached: u32,
    pub written_to_cache: u32,
    /// The part of `written_to_cache` that is kept for an hour or more.
    pub written_to_last: u32,
    /// Includes the model's reasoning.
    pub output: u32,
}

/// The built-in list, under the operator's own prices.
#[derive(Default)]
pub struct Prices(pub BTreeMap<String, Price>);

impl Prices {
    /// `None` only for the very model that the operator named.
    pub fn of(&self, endpoint: &Endpoint, model: &str) -> Option<Tariff> {
        let own = endpoint.price.map(|price| Tariff(price, None));
        let named = endpoint.model.name();
        let known = if named.is_none_or(|named| named == model) {
            own.or_else(|| self.listed(model))
        } else {
            self.listed(model).or(own)
        };
        known.or((named != Some(model)).then_some(DEAREST))
    }

    fn listed(&self, model: &str) -> Option<Tariff> {
        let mut bare = TRIMMINGS.replace_all(model, "").into_owned();
        if bare.starts_with("claude") {
            bare = bare.replace('.', "-");
        }
        let operators = self.0.get(model).or_else(|| self.0.get(&bare));
        operators.map(|price| Tariff(*price, None)).or_else(|| {
            let &(_, [input, cached, output], long) =
                LIST.iter().find(|(models, ..)| models.contains(&bare.as_str()))?;
            Some(Tariff(Price { input, output, cached_input: Some(cached) }, long))
        })
    }
}

impl Tariff {
    pub fn cost_usd(self, tokens: Tokens) -> f64 {
        let Self(price, long) = self;
        let fresh = f64::from(tokens.input.saturating_sub(tokens.cached))
            + f64::from(tokens.written_to_cache.saturating_sub(tokens.written_to_last))
                * CACHE_WRITE
            + f64::from(tokens.written_to_last) * LASTING_CACHE_WRITE;
        let input = fresh * price.input
            + f64::from(tokens.cached) * price.cached_input.unwrap_or(price.input);
        let output = f64::from(tokens.output) * price.output;
        match long.filter(|long| tokens.input > long.over) {
            Some(long) => (input * long.input + output * long.output) / 1e6,
            None => (input + output) / 1e6,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MILLION: u32 = 1_000_000;

    fn cost(model: &str, tokens: Tokens) -> String {
        format!("{:.2}", Prices::default().listed(model).unwrap().cost_usd(tokens))
    }

    #[test]
    fn each_token_is_priced_once_at_its_own_rate() {
        let tokens = Tokens {
            input: 4 * MILLION,
            cached: MILLION,
            written_to_cache: 2 * MILLION,
            written_to_last: MILLION,
            output: MILLION,
        };
        // Fresh 5, read 0.50, written 6.25 and 10, output 25.
        assert_eq!(cost("claude-opus-5", tokens), "46.75");
    }

    #[test]
    fn a_program_cannot_pick_a_model_that_is_free_for_want_of_a_price() {
        let agents = "providers: {p: {kind: codex, model: named}}";
        let agents = crate::config::Agents::parse("agents.yaml", agents, &mut Vec::new()).unwrap();
        let agents = agents.complete(&crate::config::Environment::default()).unwrap();
        let endpoint = agents.chain("any").unwrap()[0].1.endpoint().unwrap();
        let tariffs = ["named", "picked"].map(|model| Prices::default().of(endpoint, model));
        assert_eq!(tariffs, [None, Some(DEAREST)]);
    }

    #[test]
    fn a_long_prompt_makes_the_whole_call_dearer() {
        let of = |input| cost("gpt-5.5", Tokens { input, output: 100_000, ..Tokens::default() });
        assert_eq!([of(200_000), of(300_000)], ["4.00", "7.50"]);
    }

    #[test]
    fn a_model_is_known_by_each_of_its_names_and_not_by_a_longer_one() {
        let prices = Prices::default();
        for name in [
            "claude-haiku-4-5-20251001",
            "claude-haiku-4-5@20251001",
            "us.anthropic.claude-haiku-4-5-20251001-v1:0",
            "anthropic/claude-haiku-4.5",
        ] {
            assert_eq!(prices.listed(name), prices.listed("claude-haiku-4-5"), "{name}");
        }
        assert!(
            prices.listed("gpt-5-2025-08-07").is_some() && prices.listed("gpt-5-pro").is_none()
        );
    }
}
