//! `allowed` and `[policy]`: bounds on a change set.

use bytesize::MIB;
use proofmark_record::Patterns;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Policy {
    /// Where the agent may change files. Empty means anywhere.
    pub allowed: Patterns,
    pub max_files: usize,
    pub max_bytes: u64,
    /// The size of the largest binary file that a change may bring in.
    pub max_binary: u64,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            allowed: Patterns::default(),
            max_files: 1000,
            max_bytes: 20 * MIB,
            max_binary: 2 * MIB,
        }
    }
}
