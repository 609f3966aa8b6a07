//! `proofmark.toml`.

mod budget;
mod environment;
mod model;
mod sandbox;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use budget::Budget;
pub use environment::Environment;
pub use model::{Api, Model, Price, Script};
pub use sandbox::SandboxLimits;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Config {
    /// By alias.
    pub models: BTreeMap<String, Model>,
    pub environments: BTreeMap<String, Environment>,
    pub sandbox: SandboxLimits,
    pub budget: Budget,
}
