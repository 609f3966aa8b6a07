//! Time that does not count while the machine, or this process, is suspended.

use std::time::Duration;

use tokio::time::Instant;

/// How often a [`Clock`] must be read.
pub const TICK: Duration = Duration::from_millis(100);
/// A longer gap between readings can only be a suspension.
const LONGEST_TICK: Duration = Duration::from_secs(1);

pub struct Clock {
    last: Instant,
}

impl Clock {
    pub fn start() -> Self {
        Self { last: Instant::now() }
    }

    /// The time spent awake since the last reading.
    pub fn lap(&mut self) -> Duration {
        let now = Instant::now();
        let gap = now - std::mem::replace(&mut self.last, now);
        if gap > LONGEST_TICK { TICK } else { gap }
    }
}

/// `None` if `future` is still pending after `limit` of time awake.
pub async fn timeout<T>(limit: Duration, future: impl Future<Output = T>) -> Option<T> {
    let expiry = async {
        let (mut clock, mut elapsed) = (Clock::start(), Duration::ZERO);
        while elapsed < limit {
            tokio::time::sleep(LONGEST_TICK / 2).await;
            elapsed += clock.lap();
        }
    };
    tokio::select! {
        biased;
        value = future => Some(value),
        () = expiry => None,
    }
}
