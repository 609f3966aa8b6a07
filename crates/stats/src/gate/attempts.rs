//! One task's trials in the order that they were asked for, and how often to ask again.

use super::Score;
use crate::Counts;

/// How many trials may be spent for each scored one that is wanted.
const TRIES: usize = 3;

#[derive(Debug, Clone, Default)]
pub(super) struct Attempts(Vec<Score>);

impl Attempts {
    pub fn push(&mut self, score: Score) {
        self.0.push(score);
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn all(&self) -> Counts {
        self.first(self.len())
    }

    /// The first `depth` scored trials. Once none is [`lacking`](Self::lacking), later trials
    /// cannot change them, which is what makes each test a test of a fixed sample.
    pub fn first(&self, depth: usize) -> Counts {
        let scored = self.0.iter().take(TRIES * depth).filter_map(|score| match score {
            Score::Pass => Some(Counts { passes: 1, fails: 0 }),
            Score::Fail => Some(Counts { passes: 0, fails: 1 }),
            Score::Unscored => None,
        });
        scored.take(depth).fold(Counts::default(), |sum, one| sum + one)
    }

    /// How many more trials to ask for, to have `depth` scored.
    pub fn lacking(&self, depth: usize) -> usize {
        let short = depth - self.first(depth).scored() as usize;
        short.min((TRIES * depth).saturating_sub(self.len()))
    }
}
