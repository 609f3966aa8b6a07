//! The scored trials of one task, and the rates that follow from them alone.

use std::ops::Add;

use statrs::function::factorial::ln_binomial;

/// Scored trials. An unscored trial is neither a pass nor a failure, so it has no place here.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Counts {
    pub passes: u32,
    pub fails: u32,
}

impl Counts {
    /// `None` if there are more passes than scored trials.
    pub fn of(passes: u32, scored: u32) -> Option<Self> {
        Some(Self { passes, fails: scored.checked_sub(passes)? })
    }

    pub fn scored(self) -> u64 {
        u64::from(self.passes) + u64::from(self.fails)
    }

    pub fn rate(self) -> Option<f64> {
        (self.scored() > 0).then(|| f64::from(self.passes) / self.scored() as f64)
    }

    /// The unbiased estimate that at least one of `k` trials passes. `None` with fewer than `k`
    /// scored trials, or if `k` is 0.
    pub fn pass_at_k(self, k: u32) -> Option<f64> {
        self.all_among(self.fails, k).map(|all_fail| 1.0 - all_fail)
    }

    /// The unbiased estimate that all of `k` trials pass, written pass^k. `None` as for pass@k.
    pub fn pass_hat_k(self, k: u32) -> Option<f64> {
        self.all_among(self.passes, k)
    }

    /// The chance that `k` trials, drawn without replacement, all come from a group of `size`.
    fn all_among(self, size: u32, k: u32) -> Option<f64> {
        let k = u64::from(k);
        (1..=self.scored())
            .contains(&k)
            .then(|| (ln_binomial(size.into(), k) - ln_binomial(self.scored(), k)).exp())
    }

    /// The unbiased estimate of `p(1 - p)`, which takes two trials.
    pub(crate) fn noise(self) -> Option<f64> {
        let scored = self.scored() as f64;
        (self.scored() > 1)
            .then(|| f64::from(self.passes) * f64::from(self.fails) / (scored * (scored - 1.0)))
    }
}

impl Add for Counts {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            passes: self.passes.saturating_add(other.passes),
            fails: self.fails.saturating_add(other.fails),
        }
    }
}
