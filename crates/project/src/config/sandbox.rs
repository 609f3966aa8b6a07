//! `[sandbox]`: what one sandbox may use.

use bytesize::{GIB, MIB};
use serde::{Deserialize, Serialize};

/// Sizes are in bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct SandboxLimits {
    pub memory: u64,
    pub disk: u64,
    pub processes: u32,
    /// All that one command may write to its standard output and error.
    pub output: u64,
}

impl Default for SandboxLimits {
    fn default() -> Self {
        Self { memory: 4 * GIB, disk: 2 * GIB, processes: 512, output: 256 * MIB }
    }
}
