//! Names of tasks, runs and trials.

use std::fmt;

use serde::{Deserialize, Serialize};

macro_rules! id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(String);

        impl $name {
            pub fn new(id: impl Into<String>) -> Self {
                Self(id.into())
            }

            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }
    };
}

id!(
    /// The name of a task's folder.
    TaskId
);
id!(
    /// Names a set of trials.
    RunId
);
id!(
    /// Names one attempt at one task.
    TrialId
);

impl TrialId {
    /// Derived from the run and a position in it, so that planning a run twice names the same trials.
    pub fn numbered(run: &RunId, number: usize) -> Self {
        Self(format!("{run}.{number}"))
    }
}
