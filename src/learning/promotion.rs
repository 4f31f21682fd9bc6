//! The promotion gate: whether a candidate is better than the current version, beyond noise.
//!
//! The two do the same tasks in pairs. If they were equally good, a pair in which they differ would
//! go to either as a coin does, so the chance of any lead is known exactly: this is the sign test.

use std::cmp::Ordering;
use std::collections::BTreeMap;

/// The most that the chance of a lead may be, for it to count.
const NOISE: f64 = 0.01;
/// The fewest pairs in which a lead can be that unlikely.
pub const LEAST_PAIRS: u32 = 7;
/// A trial is cheaper than another if it costs less than this share of it.
const SAVING: f64 = 0.8;

#[derive(Debug, Clone, Copy)]
pub struct Score {
    pub is_solved: bool,
    pub cost_usd: f64,
}

/// Both versions on one task.
#[derive(Debug, Clone)]
pub struct Pair {
    /// The task's name, if it is one of the recipe's probes.
    pub probe: Option<String>,
    pub current: Score,
    pub candidate: Score,
}

/// The pairs that went to the candidate, and those that went against it.
#[derive(Clone, Copy, Default)]
struct Lead {
    wins: usize,
    losses: usize,
}

impl Lead {
    fn in_success(pairs: &[Pair]) -> Self {
        Self::of(pairs, |pair| pair.candidate.is_solved.cmp(&pair.current.is_solved))
    }

    /// Failing cheaply is no saving.
    fn in_cost(pairs: &[Pair]) -> Self {
        Self::of(pairs, |Pair { current, candidate, .. }| {
            let saves = |one: &Score, other: &Score| {
                one.is_solved && other.is_solved && one.cost_usd < SAVING * other.cost_usd
            };
            saves(candidate, current).cmp(&saves(current, candidate))
        })
    }

    fn of(pairs: &[Pair], winner: impl Fn(&Pair) -> Ordering) -> Self {
        let count = |side| pairs.iter().filter(|pair| winner(pair) == side).count();
        Self { wins: count(Ordering::Greater), losses: count(Ordering::Less) }
    }

    /// Of so many heads or more, with a fair coin.
    fn chance(self) -> f64 {
        let mut heads = vec![1.0];
        for _ in 0..self.wins + self.losses {
            let (tails_now, heads_now) =
                (heads.iter().chain([&0.0]), [&0.0].into_iter().chain(&heads));
            heads = tails_now
                .zip(heads_now)
                .map(|(one, other): (&f64, &f64)| one.midpoint(*other))
                .collect();
        }
        heads[self.wins..].iter().sum()
    }
}

/// Whether the candidate could still be promoted if `more` pairs all went to it.
pub fn is_worth_going_on(pairs: &[Pair], more: usize) -> bool {
    let could_count = |lead: Lead| Lead { wins: lead.wins + more, ..lead }.chance() <= NOISE;
    could_count(Lead::in_success(pairs)) || could_count(Lead::in_cost(pairs))
}

/// Why the candidate is promoted or, as the error, why it is not.
pub fn decide(pairs: &[Pair]) -> Result<String, String> {
    let (success, cost) = (Lead::in_success(pairs), Lead::in_cost(pairs));
    let solved =
        |side: fn(&Pair) -> Score| pairs.iter().filter(|pair| side(pair).is_solved).count();
    let tally = format!(
        "it solved {} of {} trials, and the current version {}",
        solved(|pair| pair.candidate),
        pairs.len(),
        solved(|pair| pair.current)
    );
    let odds = |lead: Lead| format!("p = {:.3}", lead.chance());
    if success.wins < success.losses {
        Err(format!("It did worse: {tally}."))
    } else if let Some(probe) = broken_probe(pairs) {
        Err(format!("The probe `{probe}` goes from pass to fail, though {tally}."))
    } else if success.chance() <= NOISE {
        Ok(format!("It did better: {tally} ({}).", odds(success)))
    } else if cost.chance() <= NOISE {
        Ok(format!("It is cheaper in {} trials ({}): {tally}.", cost.wins, odds(cost)))
    } else if success.wins > success.losses {
        Err(format!("Its lead may be luck: {tally} ({}, and {NOISE} is needed).", odds(success)))
    } else {
        Err(format!("It did no better: {tally}."))
    }
}

/// One that the current version solves more often than not, and the candidate does not.
fn broken_probe(pairs: &[Pair]) -> Option<&str> {
    let mut margins = BTreeMap::<&str, (i32, i32)>::new();
    let point = |score: Score| if score.is_solved { 1 } else { -1 };
    for pair in pairs {
        if let Some(probe) = &pair.probe {
            let (current, candidate) = margins.entry(probe).or_default();
            (*current, *candidate) =
                (*current + point(pair.current), *candidate + point(pair.candidate));
        }
    }
    margins
        .into_iter()
        .find(|(_, (current, candidate))| *current > 0 && *candidate <= 0)
        .map(|it| it.0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::learning::Dice;

    fn pair(probe: &str, current: bool, candidate: bool) -> Pair {
        let score = |is_solved| Score { is_solved, cost_usd: 1.0 };
        Pair { probe: Some(probe.to_owned()), current: score(current), candidate: score(candidate) }
    }

    #[test]
    fn an_equal_candidate_is_lucky_enough_less_than_once_in_a_hundred() {
        let mut dice = Dice(1);
        let mut promoted = |current, candidate| {
            let mut benchmark = || {
                (0..16)
                    .map(|_| pair("p", dice.throw(current), dice.throw(candidate)))
                    .collect::<Vec<_>>()
            };
            (0..2_000).filter(|_| decide(&benchmark()).is_ok()).count()
        };
        let counts = [(0.5, 0.5), (0.5, 0.7), (0.3, 0.9)]
            .map(|(current, candidate)| promoted(current, candidate));
        assert!(counts[0] < 20);
        insta::assert_snapshot!(format!("{counts:?}"), @"[5, 89, 1553]");
    }

    #[test]
    fn no_gain_makes_up_for_a_broken_probe() {
        let mut pairs = vec![pair("hard", false, true); 15];
        assert!(decide(&pairs).is_ok());
        pairs.push(pair("easy", true, false));
        assert!(decide(&pairs).unwrap_err().starts_with("The probe `easy`"));
    }

    #[test]
    fn a_saving_counts_only_if_nothing_is_lost_for_it() {
        let cheap =
            Pair { candidate: Score { is_solved: true, cost_usd: 0.5 }, ..pair("p", true, true) };
        let mut pairs = vec![cheap; LEAST_PAIRS as usize];
        assert!(decide(&pairs).is_ok() && decide(&pairs[1..]).is_err());
        pairs.push(pair("p", true, false));
        assert!(decide(&pairs).is_err());
    }
}
