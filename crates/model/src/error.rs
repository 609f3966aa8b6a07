//! How a model call fails.

use proofmark_record::Spend;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub kind: ErrorKind,
    /// One line, which never holds the key.
    pub message: String,
    /// What the failed attempts were billed.
    pub spend: Spend,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ErrorKind {
    /// Credit, a quota or a usage window ran out, so the run pauses.
    Quota,
    /// The key, a permission, the model's name, a parameter or the address is wrong, so the run
    /// stops.
    Rejected,
    /// It kept failing in a way that may pass, so the trial is unscored.
    Unavailable,
    /// The conversation does not fit in the model's context.
    Overflow,
    /// The request, or what the model made of it, cannot be used. This is the harness's failure.
    Malformed,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, alias: &str, cause: &str) -> Self {
        Self { kind, message: format!("model `{alias}`: {cause}"), spend: Spend::default() }
    }
}
