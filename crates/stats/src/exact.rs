//! The exact one-sided test that passes have moved from one sample of each task to the other.
//!
//! Given a task's total passes, their split between two samples of one pass rate is hypergeometric,
//! whatever that rate is. The statistic is a weighted sum over tasks, and its law a convolution.

use statrs::{
    distribution::{ContinuousCDF, Normal},
    function::factorial::ln_binomial,
};

use crate::Counts;

/// Outcomes rarer than this are cut from the ends of a law, and their mass added to the p-value.
const NEGLIGIBLE: f64 = 1e-18;

/// One task's part of the statistic: `weight` times the passes that the later sample lacks.
pub(crate) struct Term {
    weight: usize,
    /// The chance of lacking 0, 1, … passes, counted from the most that it could have had.
    law: Vec<f64>,
    lacking: usize,
}

impl Term {
    /// All passes count alike. Alone, this is Fisher's exact test.
    pub fn plain(before: Counts, after: Counts) -> Self {
        Self::new(before, after, 0, 1)
    }

    /// Weighted to see every rate fall by one factor: a failure says far more of a task that
    /// nearly always passes. `chosen_from` is the fewest earlier passes that would have had the
    /// task tested; leaving the other splits out of the law cancels regression to the mean.
    pub fn weighted(before: Counts, after: Counts, chosen_from: u32) -> Self {
        const KEPT: f64 = 0.9;
        /// The weight of a task that hardly ever passes; whole numbers keep the convolution exact.
        const LEAST: f64 = 3.0;
        let both = before + after;
        let rate = (f64::from(both.passes) + 0.5) / (both.scored() as f64 + 1.0);
        let log_odds_ratio = ((1.0 - KEPT * rate) / (KEPT * (1.0 - rate))).ln();
        let weight = (LEAST * log_odds_ratio / -KEPT.ln()).round() as usize;
        Self::new(before, after, chosen_from, weight)
    }

    fn new(before: Counts, after: Counts, chosen_from: u32, weight: usize) -> Self {
        let passes = u64::from(before.passes) + u64::from(after.passes);
        let fewest = passes.saturating_sub(after.scored()).max(chosen_from.into());
        let mut law: Vec<f64> = (fewest..=passes.min(before.scored()))
            .map(|early| {
                ln_binomial(before.scored(), early) + ln_binomial(after.scored(), passes - early)
            })
            .collect();
        let peak = law.iter().copied().fold(f64::MIN, f64::max);
        law.iter_mut().for_each(|chance| *chance = (*chance - peak).exp());
        let total: f64 = law.iter().sum();
        law.iter_mut().for_each(|chance| *chance /= total);
        Self { weight, law, lacking: (u64::from(before.passes) - fewest) as usize }
    }

    fn values(&self) -> impl Iterator<Item = (usize, f64)> {
        self.law.iter().enumerate().map(|(lacking, &chance)| (lacking * self.weight, chance))
    }
}

/// The chance, with no change, of a statistic at least as large as the one seen.
pub(crate) fn p_value(terms: &[Term]) -> f64 {
    let (mut sum, mut least, mut cut) = (vec![1.0], 0, 0.0);
    for term in terms.iter().filter(|term| term.law.len() > 1) {
        let (skipped, law) = trim(&term.law, &mut cut);
        let mut next = vec![0.0; sum.len() + (law.len() - 1) * term.weight];
        for (step, chance) in law.iter().enumerate() {
            for (slot, before) in next[step * term.weight..].iter_mut().zip(&sum) {
                *slot += before * chance;
            }
        }
        let (dropped, kept) = trim(&next, &mut cut);
        least += skipped * term.weight + dropped;
        sum = kept.to_vec();
    }
    let tail: f64 = sum.iter().skip(observed(terms).saturating_sub(least)).sum();
    (tail + cut).min(1.0)
}

/// Whether [`p_value`] is at most `alpha`, without the convolution where the answer is plain.
/// Neither short cut can turn a no into a yes.
pub(crate) fn significant(terms: &[Term], alpha: f64) -> bool {
    let (mut excess, mut variance, mut reach) = (observed(terms) as f64, 0.0, 0.0_f64);
    for term in terms {
        let mean: f64 = term.values().map(|(value, chance)| value as f64 * chance).sum();
        excess -= mean;
        variance +=
            term.values().map(|(v, chance)| (v as f64 - mean).powi(2) * chance).sum::<f64>();
        reach = reach.max(((term.law.len() - 1) * term.weight) as f64 - mean);
    }
    if excess <= 0.0 || Normal::standard().sf(excess / variance.sqrt()) > 10.0 * alpha {
        return false;
    }
    let bernstein_bound = (-excess * excess / (2.0 * (variance + reach * excess / 3.0))).exp();
    bernstein_bound <= alpha || p_value(terms) <= alpha
}

fn observed(terms: &[Term]) -> usize {
    terms.iter().map(|term| term.lacking * term.weight).sum()
}

/// The part of a law that matters, and where it starts.
fn trim<'a>(law: &'a [f64], cut: &mut f64) -> (usize, &'a [f64]) {
    let start = law.iter().position(|&chance| chance > NEGLIGIBLE).unwrap_or(0);
    let end = law.iter().rposition(|&chance| chance > NEGLIGIBLE).map_or(law.len(), |at| at + 1);
    *cut += law[..start].iter().chain(&law[end..]).sum::<f64>();
    (start, &law[start..end])
}
