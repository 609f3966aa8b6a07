//! When to try a request again. Pure but for the waiting itself.

use std::time::{Duration, SystemTime};

use reqwest::{StatusCode, header::HeaderMap};

use crate::Error;

const FAILURES: u32 = 4;
const FIRST_PAUSE: Duration = Duration::from_millis(500);
pub(crate) const RATE_LIMITS: u32 = 4;
/// A longer wait is reported rather than sat out.
pub(crate) const LONGEST_WAIT: Duration = Duration::from_secs(15 * 60);

/// Runs `attempt` again, after a growing pause, while the server is unavailable. A request that is
/// not safe to repeat belongs in an attempt that first looks for what an earlier one did.
pub(crate) async fn persist<T, F>(attempt: impl Fn() -> F) -> Result<T, Error>
where
    F: Future<Output = Result<T, Error>>,
{
    for failures in 0..FAILURES {
        match attempt().await {
            Err(Error::Unavailable { .. }) => {}
            other => return other,
        }
        tokio::time::sleep(FIRST_PAUSE * (1 << failures)).await;
    }
    attempt().await
}

/// How long to wait, if this answer is a rate limit. `earlier` counts those that came before it.
pub(crate) fn rate_limit(
    status: StatusCode,
    headers: &HeaderMap,
    message: &str,
    earlier: u32,
    now: SystemTime,
) -> Option<Duration> {
    if !matches!(status, StatusCode::FORBIDDEN | StatusCode::TOO_MANY_REQUESTS) {
        return None;
    }
    let number = |name: &str| headers.get(name)?.to_str().ok()?.trim().parse::<u64>().ok();
    if let Some(seconds) = number("retry-after") {
        return Some(Duration::from_secs(seconds));
    }
    if let (Some(0), Some(reset)) = (number("x-ratelimit-remaining"), number("x-ratelimit-reset")) {
        let now = now.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs();
        // The extra second covers the rounding of both clocks.
        return Some(Duration::from_secs(reset.saturating_sub(now).saturating_add(1)));
    }
    let is_limit =
        status == StatusCode::TOO_MANY_REQUESTS || message.to_lowercase().contains("rate limit");
    is_limit.then(|| Duration::from_secs(60 << earlier))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rate_limit_is_waited_out_as_github_documents() {
        let spent = [("x-ratelimit-remaining", "0"), ("x-ratelimit-reset", "1100")];
        let left = [("x-ratelimit-remaining", "9"), ("x-ratelimit-reset", "1100")];
        let told = [("retry-after", "7"), spent[0], spent[1]];
        let past = [spent[0], ("x-ratelimit-reset", "5")];
        let secondary = "You have exceeded a secondary rate limit.";
        for (status, headers, message, earlier, seconds) in [
            (403, &told[..], "", 0, Some(7)),
            (403, &spent, "", 0, Some(101)),
            (429, &past, "", 0, Some(1)),
            (403, &left, secondary, 0, Some(60)),
            (403, &left, secondary, 2, Some(240)),
            (429, &[], "", 0, Some(60)),
            (403, &left, "Resource not accessible by integration", 0, None),
            (404, &spent, secondary, 0, None),
        ] {
            let pair =
                |(name, value): &(&str, &str)| (name.parse().unwrap(), value.parse().unwrap());
            let headers: HeaderMap = headers.iter().map(pair).collect();
            let now = SystemTime::UNIX_EPOCH + Duration::from_secs(1000);
            let status = StatusCode::from_u16(status).unwrap();
            let wait = rate_limit(status, &headers, message, earlier, now);
            assert_eq!(wait, seconds.map(Duration::from_secs), "{status} {headers:?} {message}");
        }
    }
}
