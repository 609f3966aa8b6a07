//! Why a gate or an update could not be carried out. A regression is a result, not one of these.

use std::{io, path::PathBuf};

use proofmark_project::Problems;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Runner(#[from] proofmark_runner::Error),
    #[error(transparent)]
    Authoring(#[from] proofmark_authoring::Error),
    #[error(transparent)]
    Setting(#[from] proofmark_stats::BadSetting),
    #[error("cannot write {}: {cause} (fix: {fix})", path.display())]
    Write { path: PathBuf, cause: io::Error, fix: String },
}

impl Error {
    pub(crate) fn request(cause: impl AsRef<str>, fix: impl AsRef<str>) -> Self {
        proofmark_runner::Error::Request(format!("{} (fix: {})", cause.as_ref(), fix.as_ref()))
            .into()
    }
}

impl From<Problems> for Error {
    fn from(problems: Problems) -> Self {
        Self::Runner(problems.into())
    }
}
