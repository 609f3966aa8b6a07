//! The change between two samples of the same tasks, and fixed-sample tests of it.
//!
//! The tasks are taken as given, so the only noise is that of repeating them.

use crate::{
    Alpha, Counts, Estimate,
    estimate::{ROUNDING, two_sided_z},
    exact::{self, Term},
};

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Shift {
    /// Tasks with a scored trial on both sides.
    pub tasks: usize,
    /// After minus before, as a mean over those tasks.
    pub change: Estimate,
    /// Exact and one-sided.
    pub p_value: f64,
    /// The p-value is at most alpha, and the mean moved in the direction tested.
    pub significant: bool,
}

/// Whether the suite is worse in `after`. `None` with no task in common.
pub fn test_drop(before: &[Counts], after: &[Counts], alpha: Alpha) -> Option<Shift> {
    test(before, after, alpha, -1.0, |before, after| Term::weighted(before, after, 0))
}

/// Whether these tasks are better in `after`. `None` with no task in common.
///
/// Neither side may hold the trials by which the tasks were chosen: tasks picked for failing do
/// better next time by chance alone.
pub fn test_gain(before: &[Counts], after: &[Counts], alpha: Alpha) -> Option<Shift> {
    test(before, after, alpha, 1.0, |before, after| Term::plain(after, before))
}

fn test(
    before: &[Counts],
    after: &[Counts],
    alpha: Alpha,
    direction: f64,
    term: fn(Counts, Counts) -> Term,
) -> Option<Shift> {
    let (mut sum, mut terms) = (ChangeSum::default(), Vec::new());
    for (&before, &after) in before.iter().zip(after) {
        if before.scored() > 0 && after.scored() > 0 {
            sum.add(before, after);
            terms.push(term(before, after));
        }
    }
    let (change, p_value) = (sum.estimate(alpha)?, exact::p_value(&terms));
    let significant = p_value <= alpha.get() && change.value * direction > ROUNDING;
    Some(Shift { tasks: terms.len(), change, p_value, significant })
}

/// Adds up a change in pass rate, task by task.
#[derive(Default)]
pub(crate) struct ChangeSum {
    tasks: usize,
    pub total: f64,
    variance: f64,
    /// Over the measured tasks: how many, and the sum of what one trial can move each by.
    measured: usize,
    grain: f64,
    /// The most that the tasks which lack a score could have lost or gained.
    could_lose: f64,
    could_gain: f64,
}

impl ChangeSum {
    /// A task with no scored trial in `after` counts as unchanged, and widens the interval by all
    /// that it could have done.
    pub fn add(&mut self, before: Counts, after: Counts) {
        let Some(was) = before.rate() else { return };
        self.tasks += 1;
        let Some(is) = after.rate() else {
            self.could_lose += was;
            self.could_gain += 1.0 - was;
            return;
        };
        let (n, m) = (before.scored() as f64, after.scored() as f64);
        self.total += is - was;
        self.variance += (before + after).noise().unwrap_or(0.0) * (1.0 / n + 1.0 / m);
        self.measured += 1;
        self.grain += 1.0 / n.min(m);
    }

    /// Counts a task that was left out on purpose.
    pub fn add_unchanged(&mut self) {
        self.tasks += 1;
    }

    pub fn estimate(&self, alpha: Alpha) -> Option<Estimate> {
        let (z, tasks) = (two_sided_z(alpha), self.tasks as f64);
        // With no disagreement in sight, about z² trials could still have gone the other way.
        let unseen = z * self.grain / self.measured.max(1) as f64;
        let half = z * (self.variance + unseen * unseen).sqrt();
        let mean = |total: f64| (total / tasks).clamp(-1.0, 1.0);
        (self.measured > 0).then(|| Estimate {
            value: mean(self.total),
            low: mean(self.total - half - self.could_lose),
            high: mean(self.total + half + self.could_gain),
        })
    }
}
