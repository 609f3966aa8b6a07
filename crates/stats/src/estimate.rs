//! Rates and means with their intervals.

use std::ops::RangeInclusive;

use statrs::distribution::{ContinuousCDF, Normal, StudentsT};

use crate::{Alpha, Counts};

/// Rates that differ by less than this differ only by rounding.
pub(crate) const ROUNDING: f64 = 1e-12;

/// A value and its two-sided interval, as fractions: 0.05 is five points.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Estimate {
    pub value: f64,
    pub low: f64,
    pub high: f64,
}

/// The Wilson interval of one task's pass rate. `None` with no scored trial.
pub fn wilson(counts: Counts, alpha: Alpha) -> Option<Estimate> {
    let (value, n, z) = (counts.rate()?, counts.scored() as f64, two_sided_z(alpha));
    let shrink = 1.0 + z * z / n;
    let centre = (value + z * z / (2.0 * n)) / shrink;
    let half = z * (value * (1.0 - value) / n + z * z / (4.0 * n * n)).sqrt() / shrink;
    Some(Estimate {
        value,
        low: (centre - half).clamp(0.0, value),
        high: (centre + half).clamp(value, 1.0),
    })
}

/// A suite's pass rate: the mean over the tasks that have a scored trial, clustered by task.
pub fn pass_rate(tasks: &[Counts], alpha: Alpha) -> Option<Estimate> {
    let rates: Vec<f64> = tasks.iter().filter_map(|task| task.rate()).collect();
    mean_over_tasks(&rates, alpha)
}

/// The mean of one rate a task, such as pass@k, with a t interval. `None` if there is no rate, or
/// one lies outside 0 to 1.
pub fn mean_over_tasks(rates: &[f64], alpha: Alpha) -> Option<Estimate> {
    Some(Sample::new(rates, 0.0..=1.0)?.interval(alpha.get()))
}

pub(crate) fn two_sided_z(alpha: Alpha) -> f64 {
    -Normal::standard().inverse_cdf(alpha.get() / 2.0)
}

/// One bounded value a task.
pub(crate) struct Sample {
    pub size: usize,
    mean: f64,
    range: RangeInclusive<f64>,
    /// The standard error and its law. `None` if all values are equal, when a t interval would
    /// have no width.
    spread: Option<(f64, StudentsT)>,
}

impl Sample {
    pub fn new(values: &[f64], range: RangeInclusive<f64>) -> Option<Self> {
        if values.is_empty() || !values.iter().all(|value| range.contains(value)) {
            return None;
        }
        let n = values.len() as f64;
        let mean = values.iter().sum::<f64>() / n;
        let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
        let spread = StudentsT::new(0.0, 1.0, n - 1.0)
            .ok()
            .filter(|_| values.iter().any(|value| (value - values[0]).abs() > ROUNDING))
            .map(|law| ((squares / (n * (n - 1.0))).sqrt(), law));
        Some(Self { size: values.len(), mean, range, spread })
    }

    pub fn interval(&self, alpha: f64) -> Estimate {
        let (value, least, most) = (self.mean, *self.range.start(), *self.range.end());
        let (below, above) = match &self.spread {
            Some((error, law)) => {
                let half = -law.inverse_cdf(alpha / 2.0) * error;
                (half, half)
            }
            None => {
                // This share of tasks could lie anywhere in the range without one being drawn.
                let unseen = 1.0 - (alpha / 2.0).powf(1.0 / self.size as f64);
                (unseen * (value - least), unseen * (most - value))
            }
        };
        Estimate { value, low: (value - below).max(least), high: (value + above).min(most) }
    }

    /// The level at which the interval just reaches zero, for a range of -1 to 1.
    pub fn p_value(&self) -> f64 {
        let tail = match &self.spread {
            Some((error, law)) => law.sf(self.mean.abs() / error),
            None => (1.0 + self.mean.abs()).powf(-(self.size as f64)),
        };
        (2.0 * tail).min(1.0)
    }
}
