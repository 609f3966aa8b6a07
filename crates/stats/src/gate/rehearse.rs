//! Finds the smallest drop that a gate can see, by running it on candidates made up from its baseline.

use fastrand::Rng;

use super::{
    Decision, Gate, Score, Settings, decide,
    prior::{Beta, Prior},
};
use crate::Counts;

const POWER: f64 = 0.8;

/// `cap` is the number of trials that the gate was cut short at, if it was.
pub(super) fn detectable_drop(gate: &Gate, cap: Option<usize>) -> Option<f64> {
    let baseline: Vec<Counts> = gate.tasks.iter().map(|task| task.baseline).collect();
    let fresh =
        Gate::new(&baseline, Settings { alpha: gate.settings.alpha, ..Settings::default() });
    let prior = Prior::fit(gate);
    // In a large suite power rises steeply with the drop, so fewer rehearsals place it as well.
    let rehearsals = (12_000 / baseline.len().max(1)).clamp(40, 200);
    let too_many = ((1.0 - POWER) * rehearsals as f64).round() as usize;
    let seen = |kept: f64| {
        let mut misses = (0..rehearsals).filter(|&seed| {
            !is_caught(fresh.clone(), prior, kept, cap, &mut Rng::with_seed(seed as u64))
        });
        misses.nth(too_many - 1).is_none()
    };
    let rates: Vec<f64> = baseline.iter().filter_map(|task| task.rate()).collect();
    let mean = rates.iter().sum::<f64>() / rates.len() as f64;
    seen(0.0).then(|| mean * (1.0 - super::bisect(0.0, 1.0, 8, seen)))
}

fn is_caught(mut gate: Gate, prior: Prior, kept: f64, cap: Option<usize>, rng: &mut Rng) -> bool {
    // Updating a task's law with each draw is the same as first drawing its rate.
    let mut laws: Vec<Beta> = gate.tasks.iter().map(|task| prior.given(task.baseline)).collect();
    let mut spent = 0;
    loop {
        let position = decide::assess(&gate).position;
        let affordable = position.round.filter(|round| {
            spent += round.total();
            cap.is_none_or(|cap| spent <= cap)
        });
        match (affordable, position.decision) {
            (_, Decision::Regressed(_)) => return true,
            (None, _) => return false,
            (Some(round), _) => {
                for task in round.tasks() {
                    let able = rng.f64() < laws[task].mean();
                    let draw = Counts { passes: able.into(), fails: (!able).into() };
                    laws[task] = laws[task].given(draw);
                    let score = if able && rng.f64() < kept { Score::Pass } else { Score::Fail };
                    gate.record(round.harness, task, score);
                }
            }
        }
    }
}
