//! A beta law for pass rates, fitted to the suite.
//!
//! It steers where trials go and when to stop looking. No alarm is raised on it, so a poor fit
//! costs trials or power, never validity.

use super::Gate;
use crate::Counts;

#[derive(Debug, Clone, Copy)]
pub(super) struct Prior {
    /// The law of a task that nothing is known of.
    pub any: Beta,
    /// The same, refitted for tasks that never failed, on which most of the evidence rests.
    perfect: Beta,
}

impl Prior {
    pub fn fit(gate: &Gate) -> Self {
        /// How many tasks' worth of trust the first fit gets.
        const TRUST: f64 = 3.0;
        let any = Beta::fit(gate);
        // Tasks with one failure show how flaky those with none are. A suite with a solid core has
        // far fewer of them than one beta law expects.
        let (mut expected, mut found) = (TRUST, TRUST);
        for task in gate.tasks.iter().filter(|task| task.baseline.scored() > 1) {
            let repeats = task.baseline.scored() as f64;
            match task.baseline.fails {
                0 => expected += repeats * any.fails / (any.passes + repeats - 1.0),
                1 => found += 1.0,
                _ => {}
            }
        }
        Self { any, perfect: Beta { fails: any.fails * (found / expected).min(1.0), ..any } }
    }

    /// The law of a task with this baseline.
    pub fn given(self, baseline: Counts) -> Beta {
        if baseline.fails == 0 { self.perfect } else { self.any }.given(baseline)
    }
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Beta {
    passes: f64,
    fails: f64,
}

impl Beta {
    /// By moments: the mean rate, and how much of its variance lies within tasks.
    fn fit(gate: &Gate) -> Self {
        // One imaginary task, typical of agents, keeps a tiny or deterministic suite off the edges.
        const VARIANCE: f64 = 0.25;
        const WITHIN: f64 = 0.3;
        let (mut rates, mut tasks, mut noise, mut repeated) = (0.5, 1.0, 0.0, 0.0);
        for task in &gate.tasks {
            let Some(rate) = task.baseline.rate() else { continue };
            rates += rate;
            tasks += 1.0;
            // One repeat shows no noise, so the candidate's first trial stands in for a second.
            let borrowed = || (task.baseline + task.candidate.first(1)).noise();
            if let Some(own) = task.baseline.noise().or_else(borrowed) {
                noise += own;
                repeated += 1.0;
            }
        }
        let mean: f64 = rates / tasks;
        let within = (noise + WITHIN * VARIANCE) / (repeated * mean * (1.0 - mean) + VARIANCE);
        let within = within.clamp(0.02, 0.95);
        let strength = within / (1.0 - within);
        Self { passes: mean * strength, fails: (1.0 - mean) * strength }
    }

    pub fn given(self, seen: Counts) -> Self {
        Self {
            passes: self.passes + f64::from(seen.passes),
            fails: self.fails + f64::from(seen.fails),
        }
    }

    pub fn mean(self) -> f64 {
        self.passes / (self.passes + self.fails)
    }

    /// The chance of one sequence with these counts, if the rate is first scaled by `kept`.
    pub fn chance(self, seen: Counts, kept: f64) -> f64 {
        let (mut law, mut chance) = (self, 1.0);
        for _ in 0..seen.passes {
            chance *= kept * law.mean();
            law.passes += 1.0;
        }
        // A failure is either a pass lost to the scaling or the task's own: sum over how many are
        // its own, since 1 - kept·p = (1 - kept) + kept·(1 - p).
        let mut sum = 0.0;
        for own in 0..=seen.fails {
            let lost = seen.fails - own;
            sum += chance * (1.0 - kept).powi(lost as i32);
            chance *= kept * (1.0 - law.mean()) * f64::from(lost) / f64::from(own + 1);
            law.fails += 1.0;
        }
        sum
    }
}
