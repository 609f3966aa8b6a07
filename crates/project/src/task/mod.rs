//! A task folder: `task.toml`, its spec and its trees.

mod checks;
mod generated;
mod hidden;
mod policy;
mod read;
mod solution;
mod test_files;
mod workspace;

use std::{path::PathBuf, time::Duration};

use proofmark_record::{Changes, Hash, Outcome, Patterns, TaskId, Tree};
use serde::{Deserialize, Serialize};

pub use checks::Checks;
pub use generated::default_generated;
pub use hidden::{Hidden, Runner, Tests};
pub use policy::Policy;
pub(crate) use read::{Needs, read};

use crate::SandboxLimits;

pub(crate) const FILE: &str = "task.toml";
pub(crate) const SPEC: &str = "spec.md";
pub(crate) const HIDDEN: &str = "hidden";
pub(crate) const SOLUTION: &str = "solution";
pub(crate) const PATCH: &str = "solution.patch";
const REPO: &str = "repo";

/// Of the visible checks and of the hidden tests.
const DEFAULT_TIMEOUT: Duration = Duration::from_mins(5);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Task {
    pub id: TaskId,
    /// Empty in a task that was read back from a store.
    #[serde(skip)]
    pub dir: PathBuf,
    pub spec: String,
    pub environment: Option<String>,
    /// The shared workspace, if there is one, with `repo/` laid over it.
    pub workspace: Tree,
    pub hidden_files: Tree,
    /// Exact, against `workspace`.
    pub solution: Option<Changes>,
    pub setup: Option<String>,
    pub protected: Patterns,
    pub unreadable: Patterns,
    /// The defaults, unless the task drops them, and the task's own.
    pub generated: Patterns,
    pub policy: Policy,
    pub require_outcome: Vec<Outcome>,
    pub held_out: bool,
    pub checks: Option<Checks>,
    pub hidden: Hidden,
    pub limits: SandboxLimits,
    pub license: Option<String>,
    pub source: Option<String>,
}

impl Task {
    /// Of all that can change a trial's result; not of the folder, `held_out` or the credits.
    pub fn hash(&self) -> Hash {
        let Self {
            id,
            dir: _,
            spec,
            environment,
            workspace,
            hidden_files,
            solution,
            setup,
            protected,
            unreadable,
            generated,
            policy,
            require_outcome,
            held_out: _,
            checks,
            hidden,
            limits,
            license: _,
            source: _,
        } = self;
        Hash::of_json(&(
            (id, spec, environment, setup, limits),
            (workspace.occupied(), hidden_files.occupied(), solution),
            (protected, unreadable, generated, policy),
            (require_outcome, checks, hidden),
        ))
    }

    /// Every content that the task refers to, once each.
    pub fn hashes(&self) -> Vec<Hash> {
        let mut hashes = self.workspace.hashes();
        hashes.extend(self.hidden_files.hashes());
        hashes.extend(self.solution.iter().flat_map(Changes::hashes));
        hashes.sort_unstable();
        hashes.dedup();
        hashes
    }
}
