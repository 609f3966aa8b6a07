//! Estimates the candidate's change and pass rate, free of the bias from choosing tasks.

use super::Gate;
use crate::{Estimate, estimate::ROUNDING, shift::ChangeSum};

pub(super) struct Measure {
    pub change: Option<Estimate>,
    pub pass_rate: Option<f64>,
}

impl Measure {
    /// Reads each task to its depth and no further: a suspect's extra trials were asked for
    /// because it failed. `whole` says that the tasks which never passed were run too.
    pub fn of(gate: &Gate, depths: &[usize], whole: bool) -> Self {
        let mut sum = ChangeSum::default();
        let (mut rates, mut tasks) = (0.0, 0.0);
        for (task, &depth) in gate.tasks.iter().zip(depths) {
            let seen = task.candidate.first(depth);
            let Some(rate) = task.baseline.rate().or(seen.rate()) else { continue };
            rates += rate;
            tasks += 1.0;
            if depth == 0 {
                sum.add_unchanged();
            } else {
                sum.add(task.baseline, seen);
            }
            // The tasks that are run were lucky in the baseline and fall back; those left out were
            // unlucky and would rise. Tasks with a single pass estimate that rise without bias.
            if !whole && task.tested_from() == 1 && task.baseline.passes == 1 {
                sum.total += rate * seen.rate().map_or(0.0, |now| 1.0 - now);
            }
        }
        let change = sum.estimate(gate.settings.alpha);
        Self { change, pass_rate: change.map(|_| ((rates + sum.total) / tasks).clamp(0.0, 1.0)) }
    }

    pub fn fell(&self) -> bool {
        self.change.is_some_and(|change| change.value < -ROUNDING)
    }

    pub fn is_below_floor(&self, gate: &Gate) -> bool {
        let both = self.pass_rate.zip(gate.settings.floor);
        both.is_some_and(|(rate, floor)| rate < floor.get() - ROUNDING)
    }
}
