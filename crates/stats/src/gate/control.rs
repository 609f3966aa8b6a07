//! Reruns the base harness where the candidate regressed, to tell the change from a provider's drift.

use super::{Decision, Gate, Harness, Reason, Regression, Round, decide::Position, prior::Prior};
use crate::Counts;

/// Trials of each task in one round.
const REPEATS: usize = 5;
/// A broken task stands if the base harness passes it this often in the first round.
const PASSES_TO_STAND: u32 = 2;
/// A suite's drop is checked on this many tasks at most, those whose fall says most.
const TASKS: usize = 20;
/// For each round, the log odds for drift at or under which a drop stands, and over which it is drift.
const BARS: [(f64, f64); 3] = [(-2.0, 4.5), (-1.0, 3.5), (2.0, 2.0)];
/// The most of a candidate's trials that are weighed, which keeps the likelihoods in range.
const WEIGHED: usize = 16;

#[derive(Clone, Copy, PartialEq)]
enum Finding {
    Stands,
    Drift,
    Unknown,
}

pub(super) fn check(gate: &Gate, found: Regression) -> Position {
    let mut depths = vec![0; gate.tasks.len()];
    found.broken.iter().for_each(|&task| depths[task] = REPEATS);
    let suite = found.suite_drop.then(|| check_suite(gate, &mut depths));
    let lacking = gate.tasks.iter().zip(depths).map(|(task, depth)| task.control.lacking(depth));
    let round = Round::of(Harness::Base, lacking.enumerate());

    let of_task = |task: usize| match gate.tasks[task].control.first(REPEATS) {
        seen if seen.passes >= PASSES_TO_STAND => Finding::Stands,
        seen if seen.fails > REPEATS as u32 - PASSES_TO_STAND => Finding::Drift,
        _ => Finding::Unknown,
    };
    let suite_drop = suite == Some(Finding::Stands);
    let mut broken = found.broken.clone();
    broken.retain(|&task| of_task(task) == Finding::Stands);
    let mut tasks = if suite_drop { found.tasks.clone() } else { broken.clone() };
    tasks.retain(|&task| of_task(task) != Finding::Drift);

    let standing = Regression { suite_drop, broken, tasks, below_floor: found.below_floor };
    let drift = suite == Some(Finding::Drift)
        || found.broken.iter().any(|&task| of_task(task) == Finding::Drift);
    let decision = match (standing.is_any(), drift) {
        (true, _) => Decision::Regressed(standing),
        (false, true) => Decision::Inconclusive(Reason::Drift(found)),
        (false, false) => Decision::Inconclusive(Reason::Uncontrolled(found)),
    };
    Position { round, decision }
}

/// Also raises `depths` to the trials that the finding needs.
fn check_suite(gate: &Gate, depths: &mut [usize]) -> Finding {
    let prior = Prior::fit(gate);
    let (fallen, kept) = (fallen(gate, prior), share_kept(gate, prior));
    for (round, (stands_at, drift_over)) in BARS.into_iter().enumerate() {
        let depth = REPEATS * (round + 1);
        fallen.iter().for_each(|&task| depths[task] = depth);
        let tasks = || fallen.iter().map(|&task| &gate.tasks[task]);
        let scored: u64 = tasks().map(|task| task.control.first(depth).scored()).sum();
        let pending = tasks().any(|task| task.control.lacking(depth) > 0);
        if pending || 2 * scored < (depth * fallen.len()) as u64 {
            break;
        }
        let trials: Vec<Trials> = tasks()
            .map(|task| Trials {
                baseline: task.baseline,
                candidate: task.candidate.first(WEIGHED),
                control: task.control.first(depth),
            })
            .collect();
        match log_odds_for_drift(&trials, prior, kept) {
            odds if odds <= stands_at => return Finding::Stands,
            odds if odds > drift_over => return Finding::Drift,
            _ => {}
        }
    }
    Finding::Unknown
}

struct Trials {
    baseline: Counts,
    candidate: Counts,
    control: Counts,
}

/// Drift means that the control shares its rates with the candidate, not with the baseline.
///
/// Each side is averaged over two kinds of drop: every rate scaled by `kept`, or each task falling
/// on its own. The tasks were chosen for falling, which a likelihood of all their trials allows for.
fn log_odds_for_drift(trials: &[Trials], prior: Prior, kept: f64) -> f64 {
    let log_chance = |split: fn(&Trials) -> (Counts, Counts)| {
        let (mut scaled, mut apart) = (0.0, 0.0);
        for task in trials {
            let (old, new) = split(task);
            let law = prior.given(task.baseline);
            let old_chance = law.chance(old, 1.0).ln();
            scaled += old_chance + law.given(old).chance(new, kept).ln();
            apart += old_chance + prior.any.chance(new, 1.0).ln();
        }
        scaled.max(apart) + (-(scaled - apart).abs()).exp().ln_1p()
    };
    log_chance(|task| (Counts::default(), task.candidate + task.control))
        - log_chance(|task| (task.control, task.candidate))
}

/// The candidate's passes, as a share of those that the baseline leads one to expect.
fn share_kept(gate: &Gate, prior: Prior) -> f64 {
    let (mut passes, mut expected) = (0.0, 0.0);
    for task in gate.tasks.iter().filter(|task| task.is_tested()) {
        let seen = task.candidate.all();
        passes += seen.rate().unwrap_or(0.0);
        expected += if seen.scored() > 0 { prior.given(task.baseline).mean() } else { 0.0 };
    }
    // The drop is established, and a share of 0 would rule out a pass.
    (passes / expected).clamp(0.01, 0.95)
}

fn fallen(gate: &Gate, prior: Prior) -> Vec<usize> {
    let mut falls: Vec<(f64, usize)> = (gate.tasks.iter().enumerate())
        .filter_map(|(index, task)| {
            let (was, is) = (task.baseline.rate()?, task.candidate.all().rate()?);
            // The same fall says more of a task that nearly always passed.
            let expected = prior.given(task.baseline).mean();
            (is < was).then_some(((expected - is) / (1.0 - expected), index))
        })
        .collect();
    falls.sort_by(|a, b| b.0.total_cmp(&a.0));
    falls.into_iter().take(TASKS).map(|(_, task)| task).collect()
}
