//! Starts projects, and writes, imports and checks tasks.

mod check;
mod disk;
mod error;
mod exercism;
mod github;
mod init;
mod starter;
mod task_id;
mod template;
mod toml_file;
mod toolchain;

pub use check::{
    Checked, Decision, Pins, Progress, UngivenName, Update, check_project, check_tasks, pin,
    select_tasks, ungiven_names,
};
pub use error::Error;
pub use exercism::{Import, Skipped, import_exercism};
pub use init::{Started, init};
pub use starter::{NewTask, new_task};
