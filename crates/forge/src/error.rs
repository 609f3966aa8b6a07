//! What can go wrong. No message holds a token.

use std::{
    io,
    path::{Path, PathBuf},
};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A setting, a variable or an argument is wrong.
    #[error("{cause} (fix: {fix})")]
    Input { cause: String, fix: String },
    #[error(
        "{request} got 401, so the token is wrong or has expired: {message} (fix: make a new one)"
    )]
    Unauthorized { request: String, message: String },
    #[error(
        "{request} got 403, so the token may not do this: {message} (fix: allow it to write pull \
         requests; in GitHub Actions that takes `pull-requests: write`, which a fork's \
         `pull_request` event is never given)"
    )]
    Forbidden { request: String, message: String },
    #[error(
        "{request} got 404, so it is not there or the token cannot see it (fix: check the API's \
         address, the repository's name and what the token may read)"
    )]
    NotFound { request: String },
    #[error("{request} got {status}: {message}")]
    Refused { request: String, status: u16, message: String },
    #[error("{request} is rate limited (fix: try again in {wait})")]
    RateLimited { request: String, wait: humantime::Duration },
    /// No answer, or the server's own error. The request may have taken effect all the same.
    #[error("{request} failed: {cause}")]
    Unavailable { request: String, cause: String },
    #[error("the answer to {request} cannot be used: {cause}")]
    Answer { request: String, cause: String },
    #[error("`git {action}` failed: {said}")]
    Git { action: &'static str, said: String },
    #[error("the repository cannot be read or written: {}", .0.message())]
    Repository(#[from] git2::Error),
    #[error("{}: {source}", path.display())]
    File { path: PathBuf, source: io::Error },
}

impl Error {
    pub(crate) fn input(cause: impl Into<String>, fix: impl Into<String>) -> Self {
        Self::Input { cause: cause.into(), fix: fix.into() }
    }

    pub(crate) fn file(path: &Path) -> impl Fn(io::Error) -> Self {
        move |source| Self::File { path: path.to_owned(), source }
    }
}
