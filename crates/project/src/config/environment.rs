//! `[environments.NAME]`: the toolchain that a task's sandboxes see.

use std::{collections::BTreeMap, time::Duration};

use proofmark_record::{Hash, Tree};
use serde::{Deserialize, Serialize};

/// The default is the host's system folders and nothing more.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Environment {
    pub setup: Option<String>,
    pub image: Option<String>,
    /// What set-up may read, at the paths that it has in the project.
    pub files: Tree,
    /// Host variables that set-up sees.
    pub pass_env: Vec<String>,
    /// As written; the sandbox expands `~` and `${VAR:-default}`.
    pub mounts: Vec<String>,
    /// Set in every command.
    pub vars: BTreeMap<String, String>,
    /// Of set-up.
    pub timeout: Duration,
}

impl Default for Environment {
    fn default() -> Self {
        Self {
            setup: None,
            image: None,
            files: Tree::default(),
            pass_env: Vec::new(),
            mounts: Vec::new(),
            vars: BTreeMap::new(),
            timeout: Duration::from_mins(20),
        }
    }
}

impl Environment {
    /// Of what is built, not of how long it may take or which mirror it comes from.
    pub fn hash(&self) -> Hash {
        Hash::of_json(&(&self.setup, &self.image, &self.files, &self.mounts, &self.vars))
    }
}
