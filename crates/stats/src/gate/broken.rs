//! The second question: did a reliable task break? Also names the tasks behind a suite's drop.

use std::collections::BTreeMap;

use statrs::function::factorial::ln_binomial;

use super::{Gate, Task};
use crate::{
    Counts,
    exact::{self, Term},
};

/// A suspect is run up to the next of these lengths until it passes once. Most pass at once, so
/// the steps start small. A proof that needs more than the last is not attempted.
const STEPS: [usize; 4] = [2, 4, 16, 60];
/// How far a suspect that cannot be proved broken is run, to name it after the suite has dropped.
const NAMING_RUN: usize = 16;
/// The share of the tasks named after a drop that may, on average, be there by chance.
const NAMING_ERRORS: f64 = 0.1;

/// The most failures that a reliable task has in a baseline of this size: one in five.
fn tolerated(baseline: Counts) -> u64 {
    baseline.scored() / 5
}

pub(super) fn is_reliable(baseline: Counts) -> bool {
    baseline.passes > 0 && u64::from(baseline.fails) <= tolerated(baseline)
}

/// For each reliable task, the run of failures that proves it broken, if one is in reach.
///
/// A task can raise a false alarm only as far as it is flaky, and flaky tasks give themselves away
/// by failing in the baseline. So the budget is divided by the number of those, not of all tasks.
pub(super) fn proving_runs(baseline: &[Counts], alpha: f64) -> Vec<Option<usize>> {
    let imperfect = baseline.iter().filter(|task| task.fails > 0).count();
    let run = |task: Counts| {
        let others = imperfect - usize::from(task.fails > 0);
        let level = alpha / (1 + others) as f64 / (1 + tolerated(task)) as f64;
        // One failure of the run pays for dividing by the flaky tasks alone.
        (1..=STEPS[STEPS.len() - 1]).find(|run| worst_chance(task, run - 1) <= level)
    };
    let mut known = BTreeMap::new();
    let mut run = |task: Counts| *known.entry(task).or_insert_with(|| run(task));
    baseline.iter().map(|&task| is_reliable(task).then(|| run(task)).flatten()).collect()
}

/// The chance of this baseline and then `run` failures, at the pass rate that makes it likeliest.
fn worst_chance(baseline: Counts, run: usize) -> f64 {
    let (passes, fails) = (f64::from(baseline.passes), f64::from(baseline.fails) + run as f64);
    let part = |count: f64| if count > 0.0 { count * (count / (passes + fails)).ln() } else { 0.0 };
    (ln_binomial(baseline.scored(), baseline.passes.into()) + part(passes) + part(fails)).exp()
}

impl Task {
    /// How many times a reliable task has failed without a pass; 0 for any other.
    pub(super) fn failing_run(&self) -> usize {
        let seen = self.candidate.all();
        if is_reliable(self.baseline) && seen.passes == 0 { seen.fails as usize } else { 0 }
    }

    pub(super) fn is_broken(&self) -> bool {
        self.proving_run.is_some_and(|needed| self.failing_run() >= needed)
    }

    /// The depth to take this task to next, if it is a suspect.
    pub(super) fn chase(&self, suite_dropped: bool) -> Option<usize> {
        let limit = self.proving_run.or(suite_dropped.then_some(NAMING_RUN))?;
        let run = self.failing_run();
        let step = STEPS.into_iter().find(|&step| step > run)?;
        (0 < run && run < limit).then_some(step.min(limit))
    }
}

/// The tasks that evidently regressed, by the Benjamini-Hochberg rule, in ascending order.
pub(super) fn named(gate: &Gate) -> Vec<usize> {
    let p_value = |task: &Task| match task.candidate.all() {
        seen if seen.fails < 2 => 1.0,
        // The most extreme table has an unconditional p-value, smaller than Fisher's.
        seen if seen.passes == 0 && task.baseline.fails == 0 => {
            worst_chance(task.baseline, seen.fails as usize)
        }
        seen => exact::p_value(&[Term::plain(task.baseline, seen)]),
    };
    let mut ranked: Vec<(f64, usize)> = (gate.tasks.iter().enumerate())
        .filter(|(_, task)| task.baseline.scored() > 0)
        .map(|(index, task)| (p_value(task), index))
        .collect();
    ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
    let step = NAMING_ERRORS / ranked.len() as f64;
    let count = (1..=ranked.len()).rfind(|&rank| ranked[rank - 1].0 <= step * rank as f64);
    let mut named: Vec<usize> =
        ranked[..count.unwrap_or(0)].iter().map(|&(_, task)| task).collect();
    named.sort_unstable();
    named
}
