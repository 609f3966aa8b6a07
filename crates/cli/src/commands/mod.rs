//! One module for each command, or each family of them.

pub mod doctor;
pub mod init;
pub mod list;
pub mod run;
pub mod show;
pub mod store;
pub mod task;
