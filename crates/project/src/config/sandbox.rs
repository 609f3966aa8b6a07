//! `[sandbox]`: what one sandbox may use.

use std::fmt::Display;

use bytesize::{ByteSize, GIB, KIB, MIB};
use serde::{Deserialize, Serialize};

use crate::document::{Table, Value};

/// Sizes are in bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct SandboxLimits {
    pub memory: u64,
    pub disk: u64,
    pub processes: u32,
    /// All that one command may write to its standard output and error.
    pub output: u64,
}

impl Default for SandboxLimits {
    fn default() -> Self {
        Self { memory: 4 * GIB, disk: 2 * GIB, processes: 512, output: 256 * MIB }
    }
}

impl SandboxLimits {
    /// A task passes the project's limits as its `ceiling`: they are its defaults, and it may only
    /// lower them.
    pub(crate) fn read(table: &Table<'_>, ceiling: Option<Self>) -> Self {
        let size = |key, least, most: Option<u64>| {
            let read = |value: &Value<'_>| {
                at_most(value, ByteSize(value.size(least)?), most.map(ByteSize))
            };
            table.read(key, read).map(|size| size.0)
        };
        let most = ceiling.map(|most| most.processes);
        let processes = table.read("processes", |value| at_most(value, value.integer(1)?, most));
        let default = ceiling.unwrap_or_default();
        Self {
            memory: size("memory", MIB, ceiling.map(|most| most.memory)).unwrap_or(default.memory),
            disk: size("disk", MIB, ceiling.map(|most| most.disk)).unwrap_or(default.disk),
            processes: processes.unwrap_or(default.processes),
            output: size("output", KIB, ceiling.map(|most| most.output)).unwrap_or(default.output),
        }
    }
}

fn at_most<T: Ord + Display>(value: &Value<'_>, wanted: T, most: Option<T>) -> Option<T> {
    match most {
        Some(most) if wanted > most => value.refuse(
            format!("is above the project's limit of {most}, which a task can only lower"),
            format!("lower it, or raise `{}` under [sandbox] in {}", value.key, super::FILE),
        ),
        _ => Some(wanted),
    }
}
