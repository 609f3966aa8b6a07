//! Parsers for the values of options.

use proofmark_record::Usd;

pub fn dollars(text: &str) -> Result<Usd, String> {
    match text.trim_start_matches('$').parse::<f64>() {
        Ok(amount) if amount.is_finite() && amount > 0.0 => Ok(amount.into()),
        _ => Err("give an amount of US dollars above zero, such as 2.50".to_owned()),
    }
}

pub fn millis(text: &str) -> Result<u64, String> {
    let duration = humantime::parse_duration(text)
        .ok()
        .and_then(|duration| u64::try_from(duration.as_millis()).ok());
    duration.ok_or_else(|| "give a duration with its unit, such as 90s or 10m".to_owned())
}

pub fn jobs(text: &str) -> Result<usize, String> {
    const MOST: usize = 10_000;
    text.parse()
        .ok()
        .filter(|jobs| (1..=MOST).contains(jobs))
        .ok_or_else(|| format!("give a whole number from 1 to {MOST}"))
}
