//! The probabilities that a user sets, checked once.

#[derive(Debug, Clone, Copy, PartialEq, thiserror::Error)]
pub enum BadSetting {
    #[error("a false-alarm rate of {0} is out of range: use 0.000001 to 0.5, such as 0.05 for 5%")]
    Alpha(f64),
    #[error("a minimum pass rate of {0} is out of range: use 0 to 1, such as 0.8 for 80%")]
    Floor(f64),
}

/// A false-alarm rate, 5% by default. An interval at this level has confidence `1 - alpha`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Alpha(f64);

impl Alpha {
    pub fn new(alpha: f64) -> Result<Self, BadSetting> {
        if (1e-6..=0.5).contains(&alpha) { Ok(Self(alpha)) } else { Err(BadSetting::Alpha(alpha)) }
    }

    pub fn get(self) -> f64 {
        self.0
    }
}

impl Default for Alpha {
    fn default() -> Self {
        Self(0.05)
    }
}

/// A minimum pass rate for a suite.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Floor(f64);

impl Floor {
    pub fn new(rate: f64) -> Result<Self, BadSetting> {
        if (0.0..=1.0).contains(&rate) { Ok(Self(rate)) } else { Err(BadSetting::Floor(rate)) }
    }

    pub fn get(self) -> f64 {
        self.0
    }
}
