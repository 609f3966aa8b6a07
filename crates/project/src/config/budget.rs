//! `[budget]`: ceilings on what many trials may spend together.

use proofmark_record::Usd;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Budget {
    pub run_usd: Option<Usd>,
    /// Over all runs since midnight, UTC.
    pub day_usd: Option<Usd>,
}
