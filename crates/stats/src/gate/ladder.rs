//! The first question: did the suite drop?
//!
//! Trials are added rung by rung. The screen may end the climb on any rung, which can only remove
//! alarms. An alarm takes an exact test of a sample whose shape was fixed beforehand, and those
//! tests share the budget.

use super::{Gate, Task, screen::Screen};
use crate::exact::{self, Term};

struct Rung {
    /// Trials so far of each telling task, and of each other one.
    telling: usize,
    others: usize,
    /// The share of the budget spent on testing the first `others` trials of every task.
    share: Option<f64>,
    /// The climb ends if the screen's evidence for a drop is no more than this. The bar rises, so
    /// that a doubt has to grow to be worth the dearer rungs.
    clear_at: f64,
}

const RUNGS: [Rung; 5] = [
    Rung { telling: 1, others: 1, share: Some(0.02), clear_at: -1.5 },
    Rung { telling: 2, others: 1, share: None, clear_at: -1.0 },
    Rung { telling: 3, others: 1, share: None, clear_at: -0.5 },
    Rung { telling: 4, others: 4, share: Some(0.13), clear_at: 0.0 },
    Rung { telling: 8, others: 8, share: Some(0.85), clear_at: f64::INFINITY },
];

pub(super) struct Climb {
    /// Each task's trials on the last rung that was finished, or else on the first.
    pub depths: Vec<usize>,
    pub answer: Answer,
}

pub(super) enum Answer {
    /// These depths are needed next. `dear` is set on the rungs that repeat every task.
    Open {
        depths: Vec<usize>,
        dear: bool,
    },
    Cleared,
    Dropped,
}

pub(super) fn climb(gate: &Gate, alpha: f64) -> Climb {
    let screen = Screen::new(gate);
    let telling: Vec<bool> = gate.tasks.iter().map(|task| screen.is_telling(task)).collect();
    let mut reached = None;
    for rung in &RUNGS {
        let depth = |(task, &telling): (&Task, &bool)| match task {
            // A task with no baseline matters only to the floor.
            task if task.baseline.scored() == 0 => usize::from(gate.settings.floor.is_some()),
            task if !task.is_tested() => 0,
            task if task.candidate.first(1).scored() == 0 => 1,
            _ if telling => rung.telling,
            _ => rung.others,
        };
        let depths: Vec<usize> = gate.tasks.iter().zip(&telling).map(depth).collect();
        if gate.tasks.iter().zip(&depths).any(|(task, &depth)| task.candidate.lacking(depth) > 0) {
            return Climb {
                depths: reached.unwrap_or_else(|| depths.clone()),
                answer: Answer::Open { depths, dear: rung.others > 1 },
            };
        }

        let tested = || {
            let tasks = gate.tasks.iter().zip(&depths).filter(|(task, _)| task.is_tested());
            tasks.map(|(task, &depth)| (task, task.candidate.first(depth)))
        };
        let nothing_lost =
            tested().all(|(task, seen)| task.baseline.passes == 0 || seen.fails == 0);
        let dropped = |share: f64| {
            let terms: Vec<Term> = tested()
                .map(|(task, seen)| Term::weighted(task.baseline, seen, task.tested_from()))
                .collect();
            exact::significant(&terms, alpha * share)
        };
        if !nothing_lost && rung.share.is_some_and(dropped) {
            return Climb { depths, answer: Answer::Dropped };
        }
        let evidence: f64 = tested().map(|(task, seen)| screen.evidence(task.baseline, seen)).sum();
        reached = Some(depths);
        if nothing_lost || evidence <= rung.clear_at {
            break;
        }
    }
    Climb { depths: reached.unwrap_or_default(), answer: Answer::Cleared }
}
