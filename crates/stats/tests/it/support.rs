//! Drives a gate with scripted harnesses.

use proofmark_stats::{
    Counts,
    gate::{Decision, Gate, Harness, Regression, Score, Settings, Step},
};

pub fn counts(passes: u32, scored: u32) -> Counts {
    Counts::of(passes, scored).unwrap()
}

pub fn suite(tasks: &[(u32, u32)]) -> Vec<Counts> {
    tasks.iter().map(|&(passes, scored)| counts(passes, scored)).collect()
}

pub fn perfect(tasks: usize, repeats: u32) -> Vec<Counts> {
    vec![counts(repeats, repeats); tasks]
}

pub fn pass_if(passes: bool) -> Score {
    if passes { Score::Pass } else { Score::Fail }
}

pub struct Played {
    pub gate: Gate,
    pub decision: Decision,
    pub rounds: usize,
    pub trials: Vec<(Harness, usize, Score)>,
}

pub fn play(
    baseline: &[Counts],
    settings: Settings,
    mut score: impl FnMut(Harness, usize) -> Score,
) -> Played {
    let mut gate = Gate::new(baseline, settings);
    let mut trials = Vec::new();
    for rounds in 0..200 {
        let round = match gate.step() {
            Step::Run(round) => round,
            Step::Done(decision) => return Played { gate, decision, rounds, trials },
        };
        for task in round.tasks() {
            let score = score(round.harness, task);
            gate.record(round.harness, task, score);
            trials.push((round.harness, task, score));
        }
    }
    panic!("the gate never decided");
}

/// Plays the default gate against a candidate that always passes the same tasks.
pub fn deterministic(baseline: &[Counts], passes: impl Fn(usize) -> bool) -> Played {
    play(baseline, Settings::default(), |_, task| pass_if(passes(task)))
}

impl Played {
    #[track_caller]
    pub fn regression(&self) -> &Regression {
        match &self.decision {
            Decision::Regressed(found) => found,
            other => panic!("{other:?} after {:?}", self.gate),
        }
    }

    pub fn trials_of(&self, harness: Harness) -> usize {
        self.trials.iter().filter(|trial| trial.0 == harness).count()
    }
}
