//! Reruns the base harness where the candidate regressed, to tell the change from a provider's drift.

use super::{
    Decision, Gate, Harness, Reason, Regression, Round, Task, decide::Position, prior::Prior,
};
use crate::{
    Counts,
    estimate::ROUNDING,
    exact::{self, Term},
};

/// Trials of each task in one round.
const REPEATS: usize = 5;
/// A task has drifted if the base harness fails it this often in the first round.
const FAILS_OF_DRIFT: u32 = 4;
/// Trials of each side that clear most suspects cheaply.
const PROBE: usize = 2;
/// The control's trials of a task that one round leaves in doubt, and the candidate's further ones.
const IN_DOUBT: Wanted = Wanted { control: 15, recheck: 10 };
/// The level at which the control clearly does better than the candidate.
const CLEARLY: f64 = 0.01;
/// The level at which the control falls short of its baseline.
const SHORT: f64 = 0.05;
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

/// How many scored trials of one task the findings need.
#[derive(Clone, Copy, Default)]
struct Wanted {
    control: usize,
    recheck: usize,
}

impl Wanted {
    /// Asks for these trials, and gives the control's and the candidate's once enough are scored.
    fn ask(&mut self, task: &Task, Self { control, recheck }: Self) -> Option<(Counts, Counts)> {
        *self = Self { control: self.control.max(control), recheck: self.recheck.max(recheck) };
        let [control, recheck] =
            [(&task.control, control), (&task.recheck, recheck)].map(|(attempts, depth)| {
                let seen = attempts.first(depth);
                (attempts.lacking(depth) == 0 && 2 * seen.scored() >= depth as u64).then_some(seen)
            });
        Some((control?, task.candidate.all() + recheck?))
    }
}

pub(super) fn check(gate: &Gate, found: Regression) -> Position {
    let mut wanted = vec![Wanted::default(); gate.tasks.len()];
    let suite = found.suite_drop.then(|| check_suite(gate, &mut wanted));
    let (suite_drop, amid_drift) = (suite == Some(Finding::Stands), suite == Some(Finding::Drift));

    // A drop ends the chase of the tasks that it names, so its drift could hide a broken one.
    let suspects = gate.indices(|task| task.is_broken() || (amid_drift && task.failing_run() > 0));
    let mut findings = Vec::from_iter(suite);
    let mut broken = Vec::new();
    let mut tasks = if suite_drop { found.tasks.clone() } else { Vec::new() };
    tasks.retain(|&task| gate.tasks[task].control.first(REPEATS).fails < FAILS_OF_DRIFT);
    for task in suspects {
        let finding = check_task(gate, &gate.tasks[task], amid_drift, &mut wanted[task]);
        match finding {
            Finding::Stands => broken.push(task),
            Finding::Drift => tasks.retain(|&named| named != task),
            Finding::Unknown => {}
        }
        findings.push(finding);
    }
    if !suite_drop {
        tasks.clone_from(&broken);
    }

    let each = || gate.tasks.iter().zip(&wanted);
    let control = each().map(|(task, wanted)| task.control.lacking(wanted.control));
    let recheck = each().map(|(task, wanted)| task.recheck.lacking(wanted.recheck));
    let round = Round::of(Harness::Base, control.enumerate())
        .or_else(|| Round::of(Harness::Candidate, recheck.enumerate()));

    let below_floor =
        found.below_floor && (findings.contains(&Finding::Stands) || baseline_misses_floor(gate));
    let standing = Regression { suite_drop, broken, tasks, below_floor };
    let decision = match (standing.is_any(), findings.contains(&Finding::Unknown)) {
        (true, _) => Decision::Regressed(standing),
        (false, false) => Decision::Inconclusive(Reason::Drift(found)),
        (false, true) => Decision::Inconclusive(Reason::Uncontrolled(found)),
    };
    Position { round, decision }
}

fn baseline_misses_floor(gate: &Gate) -> bool {
    let rates: Vec<f64> = gate.tasks.iter().filter_map(|task| task.baseline.rate()).collect();
    let rate = rates.iter().sum::<f64>() / rates.len() as f64;
    gate.settings.floor.is_some_and(|floor| rate < floor.get() - ROUNDING)
}

/// Whether the candidate is to blame for a reliable task that it has only failed.
fn check_task(gate: &Gate, task: &Task, amid_drift: bool, wanted: &mut Wanted) -> Finding {
    let mut ask = |trials| wanted.ask(task, trials);
    let unproved = !task.is_broken();
    if unproved {
        match ask(Wanted { control: PROBE, recheck: 0 }) {
            None => return Finding::Unknown,
            Some((control, _)) if control.fails == PROBE as u32 => return Finding::Drift,
            Some(_) => {}
        }
    }
    let Some((control, candidate)) = ask(Wanted { control: REPEATS, recheck: 0 }) else {
        return Finding::Unknown;
    };
    if control.fails >= FAILS_OF_DRIFT {
        return Finding::Drift;
    }
    // Drift makes suspects of many tasks, and one round would uphold some of them by luck.
    if !amid_drift && (control.passes == REPEATS as u32 || outdoes([(control, candidate)], CLEARLY))
    {
        return Finding::Stands;
    }
    if unproved {
        match ask(Wanted { control: REPEATS, recheck: PROBE }) {
            None => return Finding::Unknown,
            Some((_, candidate)) if candidate.passes > 0 => return Finding::Drift,
            Some(_) => {}
        }
    }
    match ask(IN_DOUBT) {
        None => Finding::Unknown,
        Some(both) if outdoes([both], CLEARLY / gate.tasks.len() as f64) => Finding::Stands,
        Some(_) => Finding::Drift,
    }
}

/// Whether the first of each pair passes more often than the second, by an exact test of them all.
fn outdoes(pairs: impl IntoIterator<Item = (Counts, Counts)>, level: f64) -> bool {
    let terms: Vec<Term> = pairs.into_iter().map(|(high, low)| Term::plain(high, low)).collect();
    exact::p_value(&terms) <= level
}

/// Also raises `wanted` to the trials that the finding needs.
fn check_suite(gate: &Gate, wanted: &mut [Wanted]) -> Finding {
    let prior = Prior::fit(gate);
    let (fallen, kept) = (fallen(gate, prior), share_kept(gate, prior));
    for (round, (stands_at, drift_over)) in BARS.into_iter().enumerate() {
        let depth = REPEATS * (round + 1);
        fallen.iter().for_each(|&task| wanted[task].control = depth);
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
        // The odds only say which side the control is nearer to, and it may be far from both.
        let upholds = || {
            outdoes(trials.iter().map(|task| (task.control, task.candidate)), CLEARLY)
                || !outdoes(trials.iter().map(|task| (task.baseline, task.control)), SHORT)
        };
        match log_odds_for_drift(&trials, prior, kept) {
            odds if odds <= stands_at && upholds() => return Finding::Stands,
            odds if odds > drift_over || round + 1 == BARS.len() => return Finding::Drift,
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
