//! Weighs "no change" against "a drop", to pass early and to find the tasks that tell most.

use std::collections::BTreeMap;

use super::{
    Gate, Task,
    prior::{Beta, Prior},
};
use crate::Counts;

/// The drop that the screen looks for, unless the suite is too small to show it.
const DROP: f64 = 0.05;
/// The evidence, in nats, that one round should give on average when nothing changed. A suite that
/// gives less against [`DROP`] is screened for a larger drop, so that it too is settled in a round or two.
const EVIDENCE: f64 = 1.5;

pub(super) struct Screen {
    prior: Prior,
    /// The share of each pass rate that is left after the drop.
    kept: f64,
    mean_information: f64,
}

impl Screen {
    pub fn new(gate: &Gate) -> Self {
        let prior = Prior::fit(gate);
        let mut alike = BTreeMap::<Counts, f64>::new();
        for task in gate.tasks.iter().filter(|task| task.is_tested()) {
            *alike.entry(task.baseline).or_default() += 1.0;
        }
        let round = |kept: f64| -> f64 {
            alike.iter().map(|(&counts, n)| n * information(prior.given(counts), kept)).sum()
        };
        let visible = super::bisect(0.05, 1.0, 14, |kept| round(kept) >= EVIDENCE);
        let kept = visible.min(1.0 - DROP / prior.any.mean()).max(0.05);
        Self { prior, kept, mean_information: round(kept) / alike.values().sum::<f64>() }
    }

    /// Whether a trial of this task tells at least as much as the average one.
    pub fn is_telling(&self, task: &Task) -> bool {
        // The margin keeps rounding from splitting a suite of equal tasks.
        information(self.prior.given(task.baseline), self.kept) >= 0.99 * self.mean_information
    }

    /// The logarithm of the Bayes factor for the drop.
    pub fn evidence(&self, baseline: Counts, candidate: Counts) -> f64 {
        let law = self.prior.given(baseline);
        (law.chance(candidate, self.kept) / law.chance(candidate, 1.0)).ln()
    }
}

/// The evidence against the drop that one trial gives on average, when nothing changed.
fn information(law: Beta, kept: f64) -> f64 {
    let rate = law.mean();
    -rate * kept.ln() + (1.0 - rate) * ((1.0 - rate) / (1.0 - kept * rate)).ln()
}
