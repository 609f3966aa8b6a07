//! `[budget]`: ceilings on what many trials may spend together.

use proofmark_record::Usd;
use serde::{Deserialize, Serialize};

use crate::document::{Table, Value};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Budget {
    pub run_usd: Option<Usd>,
    /// Over all runs since midnight, UTC.
    pub day_usd: Option<Usd>,
}

impl Budget {
    pub(super) fn read(table: &Table<'_>) -> Self {
        Self {
            run_usd: table.read("run_usd", Value::usd),
            day_usd: table.read("day_usd", Value::usd),
        }
    }
}
