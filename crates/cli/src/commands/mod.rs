//! One module for each command, or each family of them.

pub mod baseline;
pub mod compare;
pub mod doctor;
pub mod gate;
pub mod init;
pub mod list;
pub mod report;
pub mod run;
pub mod show;
pub mod store;
pub mod task;
pub mod transfer;
