//! `[hidden]`: how the hidden tests are run.

use std::time::Duration;

use proofmark_record::Patterns;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Hidden {
    pub tests: Tests,
    pub timeout: Duration,
    /// Pinned test ids. With none, at least one test must run and all must pass.
    pub required: Vec<String>,
    /// Files that steer the runner and that this task lets the agent change.
    pub allow_steering: Patterns,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Tests {
    Runner {
        runner: Runner,
        args: Vec<String>,
    },
    /// Writes JUnit XML to `$PROOFMARK_REPORT`.
    Command(String),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Runner {
    Pytest,
    Vitest,
    Jest,
    Node,
    Cargo,
    Go,
}

impl Runner {
    pub const ALL: &[Self] =
        &[Self::Pytest, Self::Vitest, Self::Jest, Self::Node, Self::Cargo, Self::Go];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Pytest => "pytest",
            Self::Vitest => "vitest",
            Self::Jest => "jest",
            Self::Node => "node",
            Self::Cargo => "cargo",
            Self::Go => "go",
        }
    }
}
