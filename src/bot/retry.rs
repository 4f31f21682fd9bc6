//! Whether and when to try again after a fault.

use std::time::Duration;

use super::Unready;
use crate::fault::is_bad_input;
use crate::github;
use crate::workspace::{PushRefused, is_unreachable};

const FIRST_DELAY: Duration = Duration::from_millis(500);
const LONGEST_DELAY: Duration = Duration::from_mins(5);
/// About a day, which outlasts an outage.
const ATTEMPTS_IN_AN_OUTAGE: u32 = 300;
/// About a quarter of an hour, for faults that we cannot tell will pass.
const ATTEMPTS_OTHERWISE: u32 = 12;

/// The pause before the next attempt, or `None` to give up.
pub fn delay(error: &anyhow::Error, attempts: u32) -> Option<Duration> {
    let (limit, asked) = match error.downcast_ref() {
        Some(github::Error::Unavailable { retry_after, .. }) => {
            (ATTEMPTS_IN_AN_OUTAGE, *retry_after)
        }
        Some(github::Error::Refused { .. }) => return None,
        None if is_bad_input(error) || error.is::<Unready>() || error.is::<PushRefused>() => {
            return None;
        }
        None if is_unreachable(error) => (ATTEMPTS_IN_AN_OUTAGE, None),
        None => (ATTEMPTS_OTHERWISE, None),
    };
    let growing = FIRST_DELAY
        .saturating_mul(2_u32.saturating_pow(attempts.saturating_sub(1)))
        .min(LONGEST_DELAY);
    (attempts < limit).then(|| growing.max(asked.unwrap_or_default()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_grow_obey_github_and_come_to_an_end() {
        let outage = |retry_after| {
            anyhow::Error::new(github::Error::Unavailable { cause: String::new(), retry_after })
        };
        assert_eq!(delay(&outage(None), 3), Some(Duration::from_secs(2)));
        assert_eq!(delay(&outage(None), 200), Some(LONGEST_DELAY));
        assert_eq!(
            delay(&outage(Some(Duration::from_hours(1))).context("merging"), 1),
            Some(Duration::from_hours(1))
        );
        assert_eq!(delay(&outage(None), ATTEMPTS_IN_AN_OUTAGE), None);
        assert_eq!(delay(&crate::fault::bad_input!("no"), 1), None);
    }
}
