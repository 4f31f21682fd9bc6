//! The Action's inputs, which `action.yml` hands over as `MINI_ORK_INPUT_*`.

use std::time::Duration;

use anyhow::Result;
use secrecy::SecretString;

use crate::config::{Environment, Span};
use crate::engine::Commission;
use crate::fault::bad_input;

pub struct Inputs {
    pub token: Option<SecretString>,
    pub role: Role,
    pub test_command: Option<String>,
    pub config: Option<String>,
    pub kickoff: Option<String>,
    pub recipe: Option<String>,
    pub wait_for_checks: Duration,
    pub budget_usd: Option<f64>,
    pub trials: Option<u32>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Role {
    Auto,
    Certify,
    Bot,
    Improve,
}

impl Inputs {
    pub fn read(env: &Environment) -> Result<Self> {
        let input = |name: &str| {
            let value = env.get(&format!("MINI_ORK_INPUT_{name}"))?.trim();
            (!value.is_empty()).then(|| value.to_owned())
        };
        let role = input("ROLE").map_or(Ok(Role::Auto), |role| {
            role.parse().map_err(|_| {
                bad_input!("the input `role` is `{role}`; write certify, bot, improve or auto")
            })
        })?;
        let wait_for_checks = match input("WAIT_FOR_CHECKS").as_deref().unwrap_or("1h") {
            "0" | "0s" | "0m" => Duration::ZERO,
            text => {
                text.parse::<Span>()
                    .map_err(|why| bad_input!("the input `wait-for-checks`: {why}"))?
                    .0
            }
        };
        let (kickoff, recipe) = (input("KICKOFF"), input("RECIPE"));
        let budget_usd = input("BUDGET_USD").map(|text| Commission::read_budget(&text)).transpose();
        let budget_usd = budget_usd.map_err(|why| bad_input!("the input `budget-usd`: {why}"))?;
        let trials = input("TRIALS").map(|text| Commission::read_trials(&text)).transpose();
        let trials = trials.map_err(|why| bad_input!("the input `trials`: {why}"))?;
        if role == Role::Improve && kickoff.is_some() {
            return Err(bad_input!(
                "the input `kickoff` has no effect with `role: improve`; remove one of them"
            ));
        } else if role != Role::Improve && (budget_usd.is_some() || trials.is_some()) {
            return Err(bad_input!(
                "the inputs `budget-usd` and `trials` are for `role: improve`. A run's budget is `budget_usd` in .github/mini-ork.yml"
            ));
        } else if let (None, Some(recipe), false) = (&kickoff, &recipe, role == Role::Improve) {
            return Err(bad_input!(
                "the input `recipe` needs a kickoff to work on. Add to the step:\n\nwith:\n  recipe: {recipe}\n  kickoff: path/to/kickoff.md"
            ));
        }
        let token = input("TOKEN").or_else(|| env.get("GITHUB_TOKEN").map(str::to_owned));
        Ok(Self {
            token: token.map(SecretString::from),
            role,
            test_command: input("TEST_COMMAND"),
            config: input("CONFIG"),
            kickoff,
            recipe,
            wait_for_checks,
            budget_usd,
            trials,
        })
    }
}
