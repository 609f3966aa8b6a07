//! What a run says of itself as it goes.

use std::sync::Arc;

use proofmark_record::{RunId, Trial};

pub type Progress = Arc<dyn Fn(Update<'_>) + Send + Sync>;

#[derive(Debug, Clone, Copy)]
pub enum Update<'a> {
    /// An environment's set-up is being run.
    Building {
        environment: &'a str,
    },
    Warning(&'a str),
    /// This many more trials are about to be driven.
    Queued {
        run: &'a RunId,
        trials: usize,
    },
    Started(&'a Trial),
    Finished(&'a Trial),
}
