//! Runs the gate, and the rules that it is compared with, on many worlds.

use proofmark_stats::{
    Alpha, Counts,
    gate::{Decision, Gate, Harness, Score, Settings, Step},
    paired, pass_rate,
};
use rand::{RngExt, SeedableRng};

use super::world::{Change, Rng, Suite, World, mean, run};

/// Who is behind a change.
#[derive(Clone, Copy, PartialEq)]
pub enum Cause {
    /// The author, with no control run.
    Author,
    /// The author, and the base harness is run as a control.
    AuthorWithControl,
    /// The provider, so the control suffers it too.
    Drift,
}

/// Sums over gates.
#[derive(Default)]
pub struct Totals {
    pub gates: usize,
    pub passed: usize,
    /// Regressed, with the broken task named if there is one.
    pub caught: usize,
    pub trials: usize,
    pub rounds: usize,
    pub control_trials: usize,
    /// Gates whose interval held the true change.
    pub covered: usize,
    pub error: f64,
}

impl Totals {
    pub fn per_gate(&self, count: usize) -> f64 {
        count as f64 / self.gates as f64
    }

    fn play(&mut self, world: &World, cause: Cause, rng: &mut Rng) {
        let settings = Settings { control: cause != Cause::Author, ..Settings::default() };
        let mut gate = Gate::new(&world.baseline, settings);
        let decision = loop {
            let round = match gate.step() {
                Step::Run(round) => round,
                Step::Done(decision) => break decision,
            };
            let rates = if round.harness == Harness::Candidate {
                self.trials += round.total();
                self.rounds += 1;
                &world.candidate
            } else {
                self.control_trials += round.total();
                if cause == Cause::Drift { &world.candidate } else { &world.base }
            };
            for task in round.tasks() {
                let score = if rng.random_bool(rates[task]) { Score::Pass } else { Score::Fail };
                gate.record(round.harness, task, score);
            }
        };
        self.gates += 1;
        self.passed += usize::from(decision == Decision::Pass);
        if let Decision::Regressed(found) = decision {
            self.caught += usize::from(world.broken.is_none_or(|task| found.tasks.contains(&task)));
        }
        let truth = mean(&world.candidate) - mean(&world.base);
        if let Some(change) = gate.change() {
            self.covered += usize::from((change.low..=change.high).contains(&truth));
            self.error += change.value - truth;
        }
    }
}

/// Visits `gates` worlds of each suite. A suite's worlds depend on nothing but it and the change.
fn each_world(
    suites: &[Suite],
    change: Change,
    gates: usize,
    mut visit: impl FnMut(World, &mut Rng),
) {
    for suite in suites {
        let seed =
            suite.name.bytes().fold(0_u64, |seed, byte| seed.rotate_left(7) ^ u64::from(byte));
        let mut seeds = Rng::seed_from_u64(seed);
        for _ in 0..gates {
            let mut rng = Rng::seed_from_u64(seeds.random());
            if let Some(world) = suite.draw(change, &mut rng) {
                visit(world, &mut rng);
            }
        }
    }
}

pub fn gates(suites: &[Suite], change: Change, cause: Cause, gates: usize) -> Totals {
    let mut totals = Totals::default();
    each_world(suites, change, gates, |world, rng| totals.play(&world, cause, rng));
    totals
}

/// Takes the detectable drop that a gate states after a change with no effect, and tries that very
/// drop on the same baseline. Gives the mean of the stated drops too.
pub fn stated_drops(suites: &[Suite], baselines: usize) -> (f64, Totals) {
    const TRIES: usize = 50;
    let (mut drops, mut totals) = (Vec::new(), Totals::default());
    each_world(suites, Change::None, baselines, |mut world, rng| {
        let mut gate = Gate::new(&world.baseline, Settings::default());
        while let Step::Run(round) = gate.step() {
            for task in round.tasks() {
                let score =
                    if rng.random_bool(world.base[task]) { Score::Pass } else { Score::Fail };
                gate.record(round.harness, task, score);
            }
        }
        let Some(drop) = gate.report().detectable_drop else { return };
        drops.push(drop);
        world.drop_by(drop.min(mean(&world.base)));
        (0..TRIES).for_each(|_| totals.play(&world, Cause::Author, rng));
    });
    (mean(&drops), totals)
}

/// A rule that runs every task a fixed number of times.
pub struct Rival {
    pub name: &'static str,
    repeats: u32,
    rejects: fn(&[Counts], &[Counts]) -> bool,
}

pub const RIVALS: [Rival; 3] = [
    Rival {
        name: "Not below the baseline",
        repeats: 1,
        rejects: |baseline, candidate| {
            let rate = |tasks| pass_rate(tasks, Alpha::default()).map_or(0.0, |rate| rate.value);
            rate(candidate) < rate(baseline) - 1e-9
        },
    },
    Rival {
        name: "No passing task may fail",
        repeats: 1,
        rejects: |baseline, candidate| {
            baseline.iter().zip(candidate).any(|(was, is)| was.fails == 0 && is.fails > 0)
        },
    },
    Rival {
        name: "Five repeats, paired t-test",
        repeats: 5,
        // One-sided at 5%, which favours it.
        rejects: |baseline, candidate| {
            paired(baseline, candidate, Alpha::default())
                .is_some_and(|test| test.difference.value < 0.0 && test.p_value / 2.0 <= 0.05)
        },
    },
];

impl Rival {
    /// Any rejection counts as caught, whether or not it names a task.
    pub fn gates(&self, suites: &[Suite], change: Change, gates: usize) -> Totals {
        let mut totals = Totals::default();
        each_world(suites, change, gates, |world, rng| {
            let candidate: Vec<Counts> =
                world.candidate.iter().map(|&rate| run(rate, self.repeats, rng)).collect();
            let rejected = (self.rejects)(&world.baseline, &candidate);
            totals.gates += 1;
            totals.passed += usize::from(!rejected);
            totals.caught += usize::from(rejected);
            totals.trials += candidate.len() * self.repeats as usize;
            totals.rounds += 1;
        });
        totals
    }
}
