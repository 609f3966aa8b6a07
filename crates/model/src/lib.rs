//! Calls models: provider wire formats, errors and cost. Knows nothing of tasks.

mod call_ids;
mod client;
mod cost;
mod error;
mod request;
mod script;
mod settings;

pub use client::Client;
pub use cost::{Meter, Price};
pub use error::{Error, ErrorKind};
pub use request::{Progress, Request, ToolSpec};
pub use script::{Script, ScriptError};
pub use settings::{Backend, Settings};
