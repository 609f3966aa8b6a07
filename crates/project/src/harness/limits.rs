//! `[limits]`: the caps on one trial.

use std::time::Duration;

use proofmark_record::{Caps, Usd};
use serde::{Deserialize, Serialize};

use crate::document::{Table, Value};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Limits {
    pub budget_usd: Usd,
    pub tokens: u64,
    pub tool_calls: u32,
    pub fix_attempts: u32,
    pub stall: Duration,
    pub time: Duration,
    /// Of one `bash` call.
    pub command: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            budget_usd: Usd::from(2.0),
            tokens: 5_000_000,
            tool_calls: 100,
            fix_attempts: 3,
            stall: Duration::from_mins(5),
            time: Duration::from_mins(30),
            command: Duration::from_mins(2),
        }
    }
}

impl Limits {
    pub(super) fn read(table: &Table<'_>) -> Self {
        let default = Self::default();
        let count = |key| table.read(key, |value| value.integer(0));
        Self {
            budget_usd: table.read("budget_usd", Value::usd).unwrap_or(default.budget_usd),
            tokens: table.read("tokens", |value| value.integer(1)).unwrap_or(default.tokens),
            tool_calls: count("tool_calls").unwrap_or(default.tool_calls),
            fix_attempts: count("fix_attempts").unwrap_or(default.fix_attempts),
            stall: table.read("stall", Value::timeout).unwrap_or(default.stall),
            time: table.read("time", Value::timeout).unwrap_or(default.time),
            command: table.read("command", Value::timeout).unwrap_or(default.command),
        }
    }

    /// These limits, with each of `caps` that is set in its place.
    pub fn with(&self, caps: &Caps) -> Self {
        Self {
            budget_usd: caps.budget_usd.unwrap_or(self.budget_usd),
            tokens: caps.tokens.unwrap_or(self.tokens),
            tool_calls: caps.tool_calls.unwrap_or(self.tool_calls),
            fix_attempts: caps.fix_attempts.unwrap_or(self.fix_attempts),
            stall: caps.stall_ms.map_or(self.stall, Duration::from_millis),
            time: caps.time_ms.map_or(self.time, Duration::from_millis),
            command: self.command,
        }
    }
}
