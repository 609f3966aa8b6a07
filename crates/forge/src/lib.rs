//! Pull requests and comments, on GitHub, on Gitea, or in a repository with no remote.

mod actions;
mod comment;
mod error;
mod http;
mod markdown;
mod repository;
mod retry;
mod token;

pub use actions::Actions;
pub use error::Error;
