//! The gate's planner: given a baseline and the trials so far, what to run next or what to say.
//!
//! A [`Gate`] holds nothing but its inputs, so recording the same trials again resumes it.

mod answer;
mod attempts;
mod broken;
mod control;
mod decide;
mod ladder;
mod measure;
mod prior;
mod rehearse;
mod screen;

pub use answer::{Decision, Harness, Note, Reason, Regression, Report, Round, Step, Tally};
use attempts::Attempts;

use crate::{Alpha, Counts, Estimate, Floor};

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Settings {
    /// The false-alarm budget that both questions share.
    pub alpha: Alpha,
    pub floor: Option<Floor>,
    /// Whether the base harness can be run, as a control before failing.
    pub control: bool,
}

/// What came of one trial.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Score {
    Pass,
    Fail,
    Unscored,
}

#[derive(Debug, Clone)]
pub struct Gate {
    tasks: Vec<Task>,
    settings: Settings,
    suite_alpha: f64,
    control_began: bool,
}

#[derive(Debug, Clone)]
struct Task {
    baseline: Counts,
    /// The run of failures that proves it broken, if it is reliable and one is in reach.
    proving_run: Option<usize>,
    candidate: Attempts,
    control: Attempts,
    /// The candidate's trials since the control began. Kept apart, so that they settle who is to
    /// blame and cannot reopen what was found.
    recheck: Attempts,
}

/// With so few repeats, a task that never passed may well be as good as one that did.
fn is_thin(baseline: Counts) -> bool {
    baseline.scored() < 3
}

impl Task {
    /// The fewest baseline passes with which this task takes part in the suite's test.
    fn tested_from(&self) -> u32 {
        u32::from(!is_thin(self.baseline))
    }

    fn is_tested(&self) -> bool {
        self.baseline.scored() > 0 && self.baseline.passes >= self.tested_from()
    }
}

impl Gate {
    /// `baseline` has one entry for each task of the suite, empty where it was never scored.
    pub fn new(baseline: &[Counts], settings: Settings) -> Self {
        // Longer runs of failures make up for a small share cheaply, unless the baseline is thin.
        // The split may depend on the numbers of repeats, but not on how they went.
        let covered = || baseline.iter().filter(|task| task.scored() > 0);
        let mostly_thin = 2 * covered().filter(|&&task| is_thin(task)).count() >= covered().count();
        let task_alpha = settings.alpha.get() * if mostly_thin { 0.5 } else { 0.1 };
        let tasks = (baseline.iter().zip(broken::proving_runs(baseline, task_alpha)))
            .map(|(&baseline, proving_run)| Task {
                baseline,
                proving_run,
                candidate: Attempts::default(),
                control: Attempts::default(),
                recheck: Attempts::default(),
            })
            .collect();
        Self {
            tasks,
            settings,
            suite_alpha: settings.alpha.get() - task_alpha,
            control_began: false,
        }
    }

    /// Adds a trial. Record each task's trials in the order that they were started, not finished:
    /// failures may finish sooner than passes. A reply from a cache or replay is `Unscored`.
    /// Record the rounds in the order that they were asked for.
    ///
    /// # Panics
    ///
    /// If `task` is not an index into the baseline.
    pub fn record(&mut self, harness: Harness, task: usize, score: Score) {
        self.control_began |= harness == Harness::Base;
        match harness {
            Harness::Candidate if self.control_began => self.tasks[task].recheck.push(score),
            Harness::Candidate => self.tasks[task].candidate.push(score),
            Harness::Base => self.tasks[task].control.push(score),
        }
    }

    pub fn step(&self) -> Step {
        let position = decide::assess(self).position;
        position.round.map_or(Step::Done(position.decision), Step::Run)
    }

    /// The change so far, as [`report`](Self::report) gives it, without the cost of the rest.
    pub fn change(&self) -> Option<Estimate> {
        decide::assess(self).measure.change
    }

    /// The best statement on the trials so far. Until [`step`](Self::step) is done, it is never a pass.
    ///
    /// Finding the detectable drop takes up to two thousand simulated gates, so call it once.
    pub fn report(&self) -> Report {
        let decide::Assessment { position, measure, offset } = decide::assess(self);
        let candidate = self.tally(Harness::Candidate);
        let cut_short = matches!(
            position.decision,
            Decision::Inconclusive(
                Reason::Stopped | Reason::TooFewScored(_) | Reason::ReliableUnscored(_)
            )
        );
        let uncovered = self.indices(|task| task.baseline.scored() == 0);
        let thin =
            self.indices(|task| broken::is_reliable(task.baseline) && task.proving_run.is_none());
        let notes = [
            (uncovered.len() < self.tasks.len() && self.nothing_passed())
                .then_some(Note::NothingPassed),
            (!uncovered.is_empty()).then_some(Note::NoBaseline(uncovered)),
            (!thin.is_empty()).then_some(Note::ThinBaseline(thin)),
            offset.then_some(Note::OffsetByGains),
        ];
        Report {
            decision: position.decision,
            change: measure.change,
            pass_rate: measure.pass_rate,
            detectable_drop: rehearse::detectable_drop(self, cut_short.then_some(candidate.scored)),
            candidate,
            control: self.tally(Harness::Base),
            notes: notes.into_iter().flatten().collect(),
        }
    }

    fn tally(&self, harness: Harness) -> Tally {
        match harness {
            Harness::Candidate => {
                Tally::of(self.tasks.iter().flat_map(|task| [&task.candidate, &task.recheck]))
            }
            Harness::Base => Tally::of(self.tasks.iter().map(|task| &task.control)),
        }
    }

    fn nothing_passed(&self) -> bool {
        self.tasks.iter().all(|task| task.baseline.passes == 0)
    }

    fn indices(&self, keep: impl Fn(&Task) -> bool) -> Vec<usize> {
        (0..self.tasks.len()).filter(|&index| keep(&self.tasks[index])).collect()
    }
}

/// The highest value found at which `holds`, which is true below some point and false above it.
fn bisect(mut low: f64, mut high: f64, steps: usize, holds: impl Fn(f64) -> bool) -> f64 {
    for _ in 0..steps {
        let middle = (low + high) / 2.0;
        if holds(middle) { low = middle } else { high = middle }
    }
    low
}
