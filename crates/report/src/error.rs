//! What can go wrong in making a report.

use std::{io, path::PathBuf};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{given} {what} are too many (fix: give at most {most})")]
    TooMany { what: &'static str, given: usize, most: usize },
    #[error(
        "{} is not a report that Proofmark wrote, so nothing was written (fix: move it, or choose another folder with --out)",
        .0.display()
    )]
    NotOurs(PathBuf),
    #[error("cannot write {}: {source} (fix: choose another folder with --out)", path.display())]
    Write { path: PathBuf, source: io::Error },
    #[error("cannot tabulate the trials: {0}")]
    Table(#[from] polars::error::PolarsError),
    #[error("cannot render the report: {0}")]
    Render(Box<dyn std::error::Error + Send + Sync>),
}

impl Error {
    pub fn is_bad_input(&self) -> bool {
        match self {
            Self::TooMany { .. } | Self::NotOurs(_) => true,
            Self::Write { source, .. } => source.kind() != io::ErrorKind::StorageFull,
            Self::Table(_) | Self::Render(_) => false,
        }
    }

    pub(crate) fn render(error: impl std::error::Error + Send + Sync + 'static) -> Self {
        Self::Render(Box::new(error))
    }
}
