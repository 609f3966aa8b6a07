//! `[checks]`: the visible checks, which the agent may run.

use std::time::Duration;

use proofmark_record::Patterns;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Checks {
    pub command: String,
    pub timeout: Duration,
    /// More files to restore as shipped for the independent run.
    pub files: Patterns,
}
