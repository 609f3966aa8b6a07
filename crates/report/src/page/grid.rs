//! The grid of tasks by runs. The tasks on which the runs disagree most come first, then the hardest.

use std::collections::BTreeMap;

use minijinja::{Value, context};

use super::view::{Limits, NAME, ours};
use crate::{
    model::{RunResult, Tally, Text},
    words,
};

/// A task's pass rates over the runs.
struct Row<'a> {
    name: &'a Text,
    lowest: f64,
    highest: f64,
}

pub fn of(runs: &[RunResult], limits: Limits) -> Value {
    let mut rows = BTreeMap::<u32, Row>::new();
    for task in runs.iter().flat_map(|run| &run.tasks) {
        let unseen = Row { name: &task.task, lowest: 1.0, highest: 0.0 };
        let row = rows.entry(task.number).or_insert(unseen);
        if let Some(rate) = task.trials.counts().rate().filter(|_| !is_thin(task.trials)) {
            (row.lowest, row.highest) = (row.lowest.min(rate), row.highest.max(rate));
        }
    }
    // A task with no rate in any run has a gap of 1, so a cut grid does not hide it.
    let gap = |row: &Row| (row.highest - row.lowest).abs();
    let mut rows = Vec::from_iter(rows);
    rows.sort_by(|(_, a), (_, b)| gap(b).total_cmp(&gap(a)).then(a.highest.total_cmp(&b.highest)));
    let most = limits.grid_rows.min(limits.grid_cells / runs.len().max(1));
    context! {
        count => rows.len(),
        more => rows.len().saturating_sub(most),
        shown => Value::from_iter(rows.iter().take(most).map(|(number, row)| context! {
            task => row.name.line(NAME),
            cells => cells(runs, *number),
        })),
    }
}

fn cells(runs: &[RunResult], number: u32) -> Value {
    let mut last_scored = None;
    Value::from_iter(runs.iter().map(|run| {
        let task = run.task(number)?;
        let scored = !task.versions.is_empty();
        let changed =
            scored && last_scored.replace(&task.versions).is_some_and(|it| *it != task.versions);
        Some(context! {
            figure => ours(if scored { words::fraction(task.trials) } else { words::NONE.into() }),
            uncounted => task.trials.left_out().map(|(trials, _)| trials).sum::<u32>(),
            why => ours(words::left_out(task.trials)),
            shade => ours(shade(task.trials)),
            changed,
        })
    }))
}

fn is_thin(trials: Tally) -> bool {
    2 * trials.scored() <= trials.attempts()
}

fn shade(trials: Tally) -> &'static str {
    match (trials.passed, trials.failed) {
        _ if is_thin(trials) => "unknown",
        (_, 0) => "all",
        (0, _) => "none",
        (passed, failed) if passed > failed => "most",
        _ => "some",
    }
}
