//! Choosing which of a lane's providers goes first.
//!
//! Proofs per dollar alone would choose whatever is nearly free, however seldom it succeeds. So they
//! decide only among the providers whose success may be as good as the best one's. Nothing is random:
//! the same record gives the same choice.

use anyhow::Result;

use crate::config::Agents;
use crate::recipe::{NodeType, Recipe, Role};
use crate::store::{Memory, Post, Route, Sample};
use crate::text::count;

/// Only so many of the latest runs count, so that a provider which changes is noticed.
const WINDOW: usize = 1_000;
/// The first provider has this many runs before any other is tried, and then each other has a few.
const FIRST_RUNS: u32 = 5;
const TRIAL_RUNS: u32 = 3;
/// A success rate is taken at its upper bound of 90% confidence.
const Z: f64 = 1.28;
/// How much success may be given up for a better price.
const TOLERANCE: f64 = 0.02;
/// Below this for a run, prices tell nothing apart.
const LEAST_COST_USD: f64 = 0.001;

/// A provider's name, and its model if the settings fix one.
pub type Contender<'a> = (&'a str, Option<&'a str>);

#[derive(Default)]
struct Record {
    runs: u32,
    successes: u32,
    cost_usd: f64,
    /// How many runs have gone to others since its last.
    idle: usize,
}

impl Record {
    fn of((name, model): Contender<'_>, history: &[Sample]) -> Self {
        let is_own =
            |sample: &Sample| sample.provider == name && model.is_none_or(|it| it == sample.model);
        let idle = history.iter().position(is_own).unwrap_or(history.len());
        history.iter().filter(|it| is_own(it)).fold(Self { idle, ..Self::default() }, |sum, one| {
            Self {
                runs: sum.runs + 1,
                successes: sum.successes + u32::from(one.is_success),
                cost_usd: sum.cost_usd + one.cost_usd,
                idle,
            }
        })
    }

    /// Wilson's bound.
    fn best_case(&self) -> f64 {
        let runs = f64::from(self.runs);
        let (rate, pull) = (f64::from(self.successes) / runs, Z * Z / runs);
        let spread = Z * ((rate * (1.0 - rate) + pull / 4.0) / runs).sqrt();
        (rate + pull / 2.0 + spread) / (1.0 + pull)
    }

    fn proven_per_dollar(&self) -> f64 {
        let rate = f64::from(self.successes + 1) / f64::from(self.runs + 2);
        rate / (self.cost_usd / f64::from(self.runs)).max(LEAST_COST_USD)
    }
}

/// A route for each lane of the recipe that has a choice. Whoever judges the patch is not routed,
/// since by this measure the most lenient judge would be the best.
pub async fn routes(memory: Memory<'_>, recipe: &Recipe, agents: &Agents) -> Result<Vec<Route>> {
    let mut posts = Vec::<(NodeType, &str)>::new();
    for node in recipe.graph.nodes() {
        if let Role::Planner(ask) | Role::Researcher(ask) | Role::Implementer(ask) = &node.role
            && !node.sets_the_measure()
            && !posts.contains(&(ask.part, &ask.lane))
        {
            posts.push((ask.part, &ask.lane));
        }
    }
    let mut routes = Vec::new();
    for (role, lane) in posts {
        // A lane with no provider is for the preflight to report.
        let chain = agents.chain(lane).unwrap_or_default();
        let contenders: Vec<Contender<'_>> =
            chain.iter().map(|(name, provider)| (*name, provider.model_name())).collect();
        let (first, why) = if contenders.len() < 2 {
            continue;
        } else if agents.is_pinned(lane) {
            (0, "the lane is pinned".to_owned())
        } else {
            let post = Post { recipe: recipe.name.clone(), role, lane: lane.to_owned() };
            choose(&contenders, &memory.samples(&post, WINDOW).await?)
        };
        let mut providers: Vec<_> = contenders.iter().map(|(name, _)| (*name).to_owned()).collect();
        providers[..=first].rotate_right(1);
        routes.push(Route { role, lane: lane.to_owned(), providers, why });
    }
    Ok(routes)
}

/// The position of the provider to try first, and why. `history` has the newest run first.
fn choose(contenders: &[Contender<'_>], history: &[Sample]) -> (usize, String) {
    let records: Vec<_> = contenders.iter().map(|it| Record::of(*it, history)).collect();
    if records[0].runs < FIRST_RUNS {
        return (
            0,
            format!(
                "it is listed first, and has had {} so far",
                count(records[0].runs as usize, "run")
            ),
        );
    }
    if let Some(new) = records.iter().position(|record| record.runs < TRIAL_RUNS) {
        return (
            new,
            format!(
                "it is being explored, and has had {} so far",
                count(records[new].runs as usize, "run")
            ),
        );
    }
    // One run in 10 at first, and one in 50 once much is known.
    let pause = (history.len() / 10).clamp(10, 50) * (records.len() - 1);
    if let Some(idle) = records.iter().position(|record| record.idle >= pause) {
        return (
            idle,
            format!("it is being explored, and has sat out {}", count(records[idle].idle, "run")),
        );
    }
    let bar = records.iter().map(Record::best_case).fold(0.0, f64::max) - TOLERANCE;
    let rivals = records.iter().enumerate().filter(|(_, record)| record.best_case() >= bar);
    // Of equals this is the last, so the list is read backwards.
    let best = rivals
        .rev()
        .max_by(|(_, a), (_, b)| a.proven_per_dollar().total_cmp(&b.proven_per_dollar()));
    let scores = contenders.iter().zip(&records).map(|((name, _), record)| {
        format!("{name} {} of {} for ${:.2}", record.successes, record.runs, record.cost_usd)
    });
    let why = format!(
        "it has the most proofs per dollar of those that may succeed most often ({})",
        scores.collect::<Vec<_>>().join(", ")
    );
    (best.map_or(0, |(at, _)| at), why)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::learning::Dice;

    const NAMES: [Contender<'_>; 3] = [("a", None), ("b", None), ("c", None)];
    const RUNS: u32 = 2_000;

    /// The mean success and cost of the providers that were chosen, each given as those two.
    fn simulate(providers: [(f64, f64); 3], seed: u64) -> (f64, f64) {
        let (mut dice, mut history, mut sums) = (Dice(seed), Vec::new(), (0.0, 0.0));
        for _ in 0..RUNS {
            let (at, _) = choose(&NAMES, &history);
            let (rate, cost_usd) = providers[at];
            let (provider, is_success) = (NAMES[at].0.to_owned(), dice.throw(rate));
            history.insert(0, Sample { provider, model: String::new(), is_success, cost_usd });
            history.truncate(WINDOW);
            sums = (sums.0 + rate, sums.1 + cost_usd);
        }
        (sums.0 / f64::from(RUNS), sums.1 / f64::from(RUNS))
    }

    #[test]
    fn routing_comes_within_two_points_of_the_best_provider_for_less_than_the_dearest() {
        let markets = [
            [(0.80, 1.00), (0.80, 0.30), (0.45, 0.05)],
            [(0.45, 0.05), (0.70, 1.00), (0.85, 0.40)],
            [(0.80, 1.00), (0.70, 0.20), (0.30, 0.05)],
        ];
        let figures = markets.map(|providers| {
            let runs = [1, 2, 3, 4, 5].map(|seed| simulate(providers, seed));
            let success = runs.iter().map(|run| run.0).sum::<f64>() / 5.0;
            let cost_usd = runs.iter().map(|run| run.1).sum::<f64>() / 5.0;
            let best = providers.iter().map(|provider| provider.0).fold(0.0, f64::max);
            assert!(
                success >= best - 0.02 && cost_usd < 1.0,
                "{providers:?}: {success} for {cost_usd}"
            );
            format!("{:.1}% for ${cost_usd:.2}", success * 100.0)
        });
        insta::assert_snapshot!(figures.join("\n"), @"
        79.5% for $0.47
        84.0% for $0.41
        78.4% for $0.92
        ");
    }

    #[test]
    fn a_provider_with_a_new_model_starts_afresh() {
        let sample = |provider: &str| Sample {
            provider: provider.to_owned(),
            model: "old".to_owned(),
            is_success: provider == "a",
            cost_usd: 1.0,
        };
        let history: Vec<_> = ["a", "b"].repeat(10).into_iter().map(sample).collect();
        assert_eq!(choose(&[("a", Some("old")), ("b", Some("old"))], &history).0, 0);
        assert_eq!(choose(&[("a", Some("old")), ("b", Some("new"))], &history).0, 1);
    }
}
