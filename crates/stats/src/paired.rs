//! Differences between runs, paired by task and corrected for many comparisons.

use crate::{Alpha, Counts, Estimate, estimate::Sample};

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Paired {
    /// Tasks with a scored trial in both runs.
    pub tasks: usize,
    /// The second run minus the first. The interval leaves out zero when `adjusted_p` is under alpha.
    pub difference: Estimate,
    /// Two-sided, for this comparison alone.
    pub p_value: f64,
    /// After Holm's correction over the comparisons that were made together.
    pub adjusted_p: f64,
}

/// The paired t-test of two runs whose tasks share indices. `None` with no task in common.
pub fn paired(first: &[Counts], second: &[Counts], alpha: Alpha) -> Option<Paired> {
    paired_family(&[(first, second)], alpha).pop().flatten()
}

/// One [`paired`] result for each pair of runs, corrected together by Holm's method.
pub fn paired_family(pairs: &[(&[Counts], &[Counts])], alpha: Alpha) -> Vec<Option<Paired>> {
    let samples: Vec<(usize, Sample)> = (pairs.iter().enumerate())
        .filter_map(|(index, (first, second))| Some((index, differences(first, second)?)))
        .collect();
    let p_values: Vec<f64> = samples.iter().map(|(_, sample)| sample.p_value()).collect();
    let adjusted = holm(&p_values);
    // Holm's steps end at the first comparison that is not significant; the rest share its level.
    let undecided = adjusted.iter().filter(|&&p| p > alpha.get()).count();

    let mut results = vec![None; pairs.len()];
    for (rank, at) in ascending(&p_values).into_iter().enumerate() {
        let (index, sample) = &samples[at];
        let rivals = (samples.len() - rank).max(undecided);
        results[*index] = Some(Paired {
            tasks: sample.size,
            difference: sample.interval(alpha.get() / rivals as f64),
            p_value: p_values[at],
            adjusted_p: adjusted[at],
        });
    }
    results
}

/// Holm's adjusted p-values, in the order given.
pub fn holm(p_values: &[f64]) -> Vec<f64> {
    let mut adjusted = vec![0.0; p_values.len()];
    let mut highest = 0.0_f64;
    for (rank, at) in ascending(p_values).into_iter().enumerate() {
        highest = highest.max((p_values[at] * (p_values.len() - rank) as f64).min(1.0));
        adjusted[at] = highest;
    }
    adjusted
}

fn differences(first: &[Counts], second: &[Counts]) -> Option<Sample> {
    let values: Vec<f64> =
        first.iter().zip(second).filter_map(|(a, b)| Some(b.rate()? - a.rate()?)).collect();
    Sample::new(&values, -1.0..=1.0)
}

fn ascending(values: &[f64]) -> Vec<usize> {
    let mut order: Vec<usize> = (0..values.len()).collect();
    order.sort_by(|&a, &b| values[a].total_cmp(&values[b]));
    order
}
