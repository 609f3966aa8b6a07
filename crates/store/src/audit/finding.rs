//! One thing that an audit found wrong.

use std::fmt;

use proofmark_record::{RunId, TrialId};
use serde::Serialize;

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Finding {
    #[serde(flatten)]
    pub about: About,
    pub problem: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(tag = "about", content = "id", rename_all = "snake_case")]
pub enum About {
    /// The database as a whole.
    Index,
    Ledger,
    Run(RunId),
    Trial(TrialId),
    /// By the name that it is stored under, which may not be a hash any more.
    Blob(String),
}

impl fmt::Display for About {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            About::Index => write!(f, "the index"),
            About::Ledger => write!(f, "the ledger"),
            About::Run(run) => write!(f, "run {}", run.as_str().escape_debug()),
            About::Trial(trial) => write!(f, "trial {}", trial.as_str().escape_debug()),
            About::Blob(name) => write!(f, "blob {}", name.escape_debug()),
        }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.about, self.problem)
    }
}
