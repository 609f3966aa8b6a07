//! What each trial counts as, and when there are enough to give a rate.

use std::ops::Add;

use proofmark_record::{Flag, Status, Trial, Verdict};
use proofmark_stats::Counts;
use serde::Serialize;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    Passed,
    Failed,
    Unscored,
    Unfinished,
    Replayed,
    Fallback,
    Continued,
    Ungraded,
}

impl Standing {
    /// In the order of their numbers.
    pub(super) const ALL: [Self; 8] = [
        Self::Passed,
        Self::Failed,
        Self::Unscored,
        Self::Unfinished,
        Self::Replayed,
        Self::Fallback,
        Self::Continued,
        Self::Ungraded,
    ];

    pub(super) fn of(trial: &Trial) -> Self {
        let has = |flag| trial.flags.contains(&flag);
        match trial.verdict {
            Verdict::Pass if trial.is_evidence() => Self::Passed,
            Verdict::Fail if trial.is_evidence() => Self::Failed,
            _ if has(Flag::Continued) => Self::Continued,
            Verdict::Ungraded => Self::Ungraded,
            Verdict::Unscored if trial.status == Status::Finished => Self::Unscored,
            Verdict::Unscored => Self::Unfinished,
            Verdict::Pass | Verdict::Fail if has(Flag::Replayed) => Self::Replayed,
            Verdict::Pass | Verdict::Fail => Self::Fallback,
        }
    }

    pub fn is_evidence(self) -> bool {
        matches!(self, Self::Passed | Self::Failed)
    }

    /// Fits after a number.
    pub fn words(self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::Failed => "failed",
            Self::Unscored => "unscored",
            Self::Unfinished => "unfinished",
            Self::Replayed => "replayed from a cache",
            Self::Fallback => "served by a fallback",
            Self::Continued => "continued under a higher cap",
            Self::Ungraded => "ungraded",
        }
    }
}

/// Each trial is in exactly one field.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct Tally {
    pub passed: u32,
    pub failed: u32,
    pub unscored: u32,
    pub unfinished: u32,
    pub replayed: u32,
    pub fallback: u32,
    pub continued: u32,
    pub ungraded: u32,
}

impl Tally {
    pub(super) fn field(&mut self, standing: Standing) -> &mut u32 {
        match standing {
            Standing::Passed => &mut self.passed,
            Standing::Failed => &mut self.failed,
            Standing::Unscored => &mut self.unscored,
            Standing::Unfinished => &mut self.unfinished,
            Standing::Replayed => &mut self.replayed,
            Standing::Fallback => &mut self.fallback,
            Standing::Continued => &mut self.continued,
            Standing::Ungraded => &mut self.ungraded,
        }
    }

    pub fn counts(self) -> Counts {
        Counts { passes: self.passed, fails: self.failed }
    }

    pub fn scored(self) -> u32 {
        self.passed + self.failed
    }

    /// The trials that were meant to be evidence. Continued and ungraded ones never were.
    pub fn attempts(self) -> u32 {
        self.scored() + self.unscored + self.unfinished + self.replayed + self.fallback
    }

    pub fn is_conclusive(self) -> bool {
        is_enough(self.scored() as usize, self.attempts() as usize)
    }

    /// How many trials count for nothing, by reason.
    pub fn left_out(mut self) -> impl Iterator<Item = (u32, Standing)> {
        let counted = Standing::ALL.map(|standing| (*self.field(standing), standing));
        counted.into_iter().filter(|(trials, standing)| *trials > 0 && !standing.is_evidence())
    }
}

impl Add for Tally {
    type Output = Self;

    fn add(mut self, mut other: Self) -> Self {
        for standing in Standing::ALL {
            *self.field(standing) += *other.field(standing);
        }
        self
    }
}

/// Whether `part` can speak for `whole`. What is missing is seldom a fair sample: long trials are
/// the ones that outages hit.
pub(super) fn is_enough(part: usize, whole: usize) -> bool {
    part > 0 && 10 * part >= 9 * whole
}
