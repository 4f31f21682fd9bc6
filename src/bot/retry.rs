//! Whether and when to try again after a fault.

use std::time::Duration;

use super::Unready;
use crate::fault::{bad_input, is_bad_input};
use crate::github;
use crate::store::{self, Setback, Tries};
use crate::workspace::{PushRefused, is_unreachable};

const FIRST_DELAY: Duration = Duration::from_millis(500);
pub const LONGEST_DELAY: Duration = Duration::from_mins(5);
/// About a day, which outlasts an outage.
const ATTEMPTS_IN_AN_OUTAGE: u32 = 300;
/// About a quarter of an hour, for faults that we cannot tell will pass.
const ATTEMPTS_OTHERWISE: u32 = 12;

/// A fault ends a run sooner, so only workers that died can have used this many.
const ATTEMPTS_WITH_NO_ANSWER: u32 = 25;

/// Keeps a run that kills its worker from taking down one after another.
pub fn check_survived(tries: Tries) -> anyhow::Result<()> {
    if tries.all - tries.outages > ATTEMPTS_WITH_NO_ANSWER {
        return Err(bad_input!(
            "its worker has ended during each of {ATTEMPTS_WITH_NO_ANSWER} tries; look for a lack of memory or disk space"
        ));
    }
    Ok(())
}

/// The pause before the next attempt, or `None` to give up. Outages and other faults are counted
/// apart, so that a long outage leaves the patience for the others whole.
pub fn after(error: &anyhow::Error, tries: Tries) -> Option<Setback> {
    let (is_outage, asked) = match error.downcast_ref() {
        Some(github::Error::Unavailable { retry_after, .. }) => (true, *retry_after),
        Some(github::Error::Refused { .. }) => return None,
        None if is_bad_input(error) || error.is::<Unready>() || error.is::<PushRefused>() => {
            return None;
        }
        None => (is_unreachable(error) || store::is_outage(error), None),
    };
    let tries = Tries { outages: tries.outages + u32::from(is_outage), ..tries };
    let (attempts, limit) = if is_outage {
        (tries.outages, ATTEMPTS_IN_AN_OUTAGE)
    } else {
        (tries.all - tries.outages, ATTEMPTS_OTHERWISE)
    };
    let growing = FIRST_DELAY
        .saturating_mul(2_u32.saturating_pow(attempts.saturating_sub(1)))
        .min(LONGEST_DELAY);
    (attempts < limit).then(|| Setback { delay: growing.max(asked.unwrap_or_default()), tries })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outage(retry_after: Option<Duration>) -> anyhow::Error {
        anyhow::Error::new(github::Error::Unavailable {
            cause: github::Outage::RateLimit,
            retry_after,
        })
    }

    fn delay(error: &anyhow::Error, all: u32, outages: u32) -> Option<Duration> {
        after(error, Tries { all, outages }).map(|setback| setback.delay)
    }

    #[test]
    fn a_run_whose_workers_keep_dying_is_given_up_however_many_outages_it_saw() {
        assert!(check_survived(Tries { all: 200, outages: 199 }).is_ok());
        let tries = Tries { all: ATTEMPTS_WITH_NO_ANSWER + 1, outages: 0 };
        assert!(after(&check_survived(tries).unwrap_err(), tries).is_none());
    }

    #[test]
    fn pauses_grow_obey_github_and_come_to_an_end() {
        let hour = Some(Duration::from_hours(1));
        assert_eq!(delay(&outage(None), 3, 2), Some(Duration::from_secs(2)));
        assert_eq!(delay(&outage(None), 200, 199), Some(LONGEST_DELAY));
        assert_eq!(delay(&outage(hour).context("merging"), 1, 0), hour);
        assert_eq!(delay(&outage(None), ATTEMPTS_IN_AN_OUTAGE, ATTEMPTS_IN_AN_OUTAGE - 1), None);
        assert_eq!(delay(&bad_input!("no"), 1, 0), None);
    }

    #[test]
    fn outages_and_other_faults_do_not_count_against_each_other() {
        let odd = anyhow::anyhow!("something odd");
        assert_eq!(delay(&odd, 101, 100), Some(FIRST_DELAY));
        assert_eq!(delay(&odd, 100 + ATTEMPTS_OTHERWISE, 100), None);

        let database = after(&sqlx::Error::PoolTimedOut.into(), Tries { all: 20, outages: 0 });
        assert_eq!(
            database,
            Some(Setback { delay: FIRST_DELAY, tries: Tries { all: 20, outages: 1 } })
        );
    }
}
