//! What the gate asks for, and what it says.

use std::{fmt, iter};

use super::attempts::Attempts;
use crate::Estimate;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Harness {
    Candidate,
    /// The harness that the baseline measured, run again as a control.
    Base,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Step {
    Run(Round),
    Done(Decision),
}

/// Trials that can all run at once.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Round {
    pub harness: Harness,
    /// Each task and how many more trials of it, in the order of the tasks. Never empty.
    pub trials: Vec<(usize, usize)>,
}

impl Round {
    pub(super) fn of(
        harness: Harness,
        trials: impl Iterator<Item = (usize, usize)>,
    ) -> Option<Self> {
        let trials: Vec<_> = trials.filter(|&(_, count)| count > 0).collect();
        (!trials.is_empty()).then_some(Self { harness, trials })
    }

    pub fn total(&self) -> usize {
        self.trials.iter().map(|&(_, count)| count).sum()
    }

    /// The task of each trial.
    pub fn tasks(&self) -> impl Iterator<Item = usize> {
        self.trials.iter().flat_map(|&(task, count)| iter::repeat_n(task, count))
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Decision {
    Pass,
    Regressed(Regression),
    Inconclusive(Reason),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Regression {
    pub suite_drop: bool,
    /// Reliable tasks shown to be broken, within the false-alarm budget.
    pub broken: Vec<usize>,
    /// Every task to name: the broken ones and, after a suite drop, those that evidently regressed.
    /// Empty if a drop is spread too thinly to single any out.
    pub tasks: Vec<usize>,
    pub below_floor: bool,
}

impl Regression {
    pub(super) fn is_any(&self) -> bool {
        self.suite_drop || !self.broken.is_empty() || self.below_floor
    }
}

/// Why a gate could not tell.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Reason {
    /// Fewer than half of the tasks, or none, have a scored baseline.
    NoBaseline {
        covered: usize,
        tasks: usize,
    },
    TooFewScored(Tally),
    /// These reliable tasks have no scored trial, or only failures and too few to judge.
    ReliableUnscored(Vec<usize>),
    /// The caller stopped before the answer was clear.
    Stopped,
    /// The candidate regressed, and so did the base harness.
    Drift(Regression),
    /// The candidate regressed, but the control was cut short or could not be scored.
    Uncontrolled(Regression),
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoBaseline { covered, tasks } => {
                write!(f, "{covered} of {tasks} tasks have a scored baseline")
            }
            Self::TooFewScored(Tally { scored, trials }) => {
                write!(f, "too few trials were scored: {scored} of {trials} scored")
            }
            Self::ReliableUnscored(tasks) => {
                write!(f, "{} of the reliable tasks could not be scored", tasks.len())
            }
            Self::Stopped => f.write_str("stopped before the answer was clear"),
            Self::Drift(_) => f.write_str("the base harness now falls short of its baseline too"),
            Self::Uncontrolled(_) => {
                f.write_str("results fell, but too few trials were scored to rule out drift")
            }
        }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Tally {
    pub trials: usize,
    pub scored: usize,
}

impl Tally {
    pub(super) fn of<'a>(attempts: impl Iterator<Item = &'a Attempts>) -> Self {
        attempts.fold(Self::default(), |sum, attempts| Self {
            trials: sum.trials + attempts.len(),
            scored: sum.scored + attempts.all().scored() as usize,
        })
    }
}

/// Something that a reader should know beside the decision.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Note {
    /// No task ever passed in the baseline, so nothing could regress.
    NothingPassed,
    /// These tasks have no scored baseline, and were not compared.
    NoBaseline(Vec<usize>),
    /// The baseline has too few repeats to show that one of these reliable tasks broke on its own.
    ThinBaseline(Vec<usize>),
    /// The tasks that used to pass dropped, but gains on others made up for it.
    OffsetByGains,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Report {
    pub decision: Decision,
    /// Candidate minus baseline, as a mean over tasks. `None` with no scored trial to compare.
    pub change: Option<Estimate>,
    /// The candidate's pass rate, as it is held against the floor.
    pub pass_rate: Option<f64>,
    /// The smallest fall in pass rate, spread over all tasks in proportion, that this gate catches
    /// four times in five. `None` if it would not even catch every task failing.
    pub detectable_drop: Option<f64>,
    pub candidate: Tally,
    pub control: Tally,
    pub notes: Vec<Note>,
}
