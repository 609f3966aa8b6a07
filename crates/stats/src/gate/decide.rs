//! Joins the two questions, the floor and the control into one next step.

use super::{
    Decision, Gate, Harness, Reason, Regression, Round, Tally, Task, broken, control,
    ladder::{self, Answer},
    measure::Measure,
};

/// After this many failures in a row, settling a suspect is a better buy than a dear rung.
const STRONG_SUSPECT: usize = 4;

pub(super) struct Position {
    /// What to run next, if anything.
    pub round: Option<Round>,
    /// What can be said if nothing more is run.
    pub decision: Decision,
}

pub(super) struct Assessment {
    pub position: Position,
    pub measure: Measure,
    /// The tasks that used to pass dropped, but gains on others made up for it.
    pub offset: bool,
}

pub(super) fn assess(gate: &Gate) -> Assessment {
    let tasks = gate.tasks.len();
    let covered = gate.tasks.iter().filter(|task| task.baseline.scored() > 0).count();
    if covered == 0 || 2 * covered < tasks {
        let decision = Decision::Inconclusive(Reason::NoBaseline { covered, tasks });
        let measure = Measure { change: None, pass_rate: None };
        return Assessment { position: Position { round: None, decision }, measure, offset: false };
    }

    let ladder::Climb { mut depths, answer } = ladder::climb(gate, gate.suite_alpha);
    let broken = gate.indices(Task::is_broken);
    let dropped = matches!(answer, Answer::Dropped);
    let next_rung = match answer {
        Answer::Open { depths, dear } if broken.is_empty() => Some((depths, dear)),
        _ => None,
    };

    // Before the suite as a whole is failed, the tasks that never passed get their chance.
    let mut measure = Measure::of(gate, &depths, false);
    if next_rung.is_none() && (dropped || measure.is_below_floor(gate) || gate.nothing_passed()) {
        for (task, depth) in gate.tasks.iter().zip(&mut depths) {
            *depth = usize::from(task.baseline.scored() > 0).max(*depth);
        }
        measure = Measure::of(gate, &depths, true);
    }
    let suite_drop = dropped && measure.fell();

    let mut named = if suite_drop { broken::named(gate) } else { Vec::new() };
    named.extend(&broken);
    named.sort_unstable();
    named.dedup();
    let suspects: Vec<(usize, usize)> = (gate.tasks.iter().enumerate())
        .filter(|(index, _)| named.binary_search(index).is_err())
        .filter_map(|(index, task)| Some((index, task.chase(suite_drop)?)))
        .collect();
    let round = next_round(gate, &depths, next_rung, &suspects);

    let gap = if round.is_some() { Some(Reason::Stopped) } else { gap(gate, &depths, &suspects) };
    let below_floor = gap.is_none() && measure.is_below_floor(gate);
    let found = Regression { suite_drop, broken, tasks: named, below_floor };
    let position = if gate.settings.control && (found.suite_drop || !found.broken.is_empty()) {
        match round {
            Some(_) => {
                Position { round, decision: Decision::Inconclusive(Reason::Uncontrolled(found)) }
            }
            None => control::check(gate, found),
        }
    } else if found.is_any() {
        Position { round, decision: Decision::Regressed(found) }
    } else {
        Position { round, decision: gap.map_or(Decision::Pass, Decision::Inconclusive) }
    };
    Assessment { position, measure, offset: dropped && !suite_drop }
}

fn next_round(
    gate: &Gate,
    depths: &[usize],
    next_rung: Option<(Vec<usize>, bool)>,
    suspects: &[(usize, usize)],
) -> Option<Round> {
    let lacking = |task: usize, depth: usize| gate.tasks[task].candidate.lacking(depth);
    let strong_suspect = suspects.iter().any(|&(task, depth)| {
        gate.tasks[task].failing_run() >= STRONG_SUSPECT && lacking(task, depth) > 0
    });
    let mut wanted = match next_rung {
        Some((next, dear)) if !(dear && strong_suspect) => next,
        _ => depths.to_vec(),
    };
    for &(task, depth) in suspects {
        wanted[task] = wanted[task].max(depth);
    }
    let trials = wanted.into_iter().enumerate().map(|(task, depth)| (task, lacking(task, depth)));
    Round::of(Harness::Candidate, trials)
}

/// Why the trials that were run cannot earn a pass. A suspect that is still one at this point
/// could not be scored.
fn gap(gate: &Gate, depths: &[usize], suspects: &[(usize, usize)]) -> Option<Reason> {
    let tally = Tally::of(gate.tasks.iter().map(|task| &task.candidate));
    let wanted: usize = depths.iter().sum();
    let got = gate.tasks.iter().zip(depths).map(|(task, &depth)| task.candidate.first(depth));
    let got = got.map(|counts| counts.scored() as usize).sum::<usize>();
    if 2 * tally.scored < tally.trials || 10 * got < 9 * wanted {
        return Some(Reason::TooFewScored(tally));
    }
    let mut unscored = gate
        .indices(|task| broken::is_reliable(task.baseline) && task.candidate.all().scored() == 0);
    unscored.extend(suspects.iter().map(|&(task, _)| task));
    unscored.sort_unstable();
    (!unscored.is_empty()).then_some(Reason::ReliableUnscored(unscored))
}
