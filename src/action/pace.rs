//! Looking again often at first, and then seldom: a job's token allows 1,000 requests an hour.

use std::time::{Duration, Instant};

const SHORTEST: Duration = Duration::from_secs(1);
const LONGEST: Duration = Duration::from_mins(2);

pub struct Pace(Instant);

impl Pace {
    pub fn start() -> Self {
        Self(Instant::now())
    }

    pub fn elapsed(&self) -> Duration {
        self.0.elapsed()
    }

    pub async fn pause(&self) {
        tokio::time::sleep((self.elapsed() / 4).clamp(SHORTEST, LONGEST)).await;
    }
}
