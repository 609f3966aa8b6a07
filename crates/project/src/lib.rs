//! Reads and checks a project's config, tasks, suites and harnesses. It runs nothing.
//!
//! The types here are *resolved*: defaults are filled in and files are read. A run stores them and
//! resumes from them, so a new field needs a serde default.

mod config;
mod harness;
mod task;

pub use config::{Api, Budget, Config, Environment, Model, Price, SandboxLimits, Script};
pub use harness::{Builtin, Harness, HarnessKind, Limits, Prompt, Review, Tool};
pub use task::{Checks, Hidden, Policy, Runner, Task, Tests, default_generated};
