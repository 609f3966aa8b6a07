//! Pull requests and comments, on GitHub, on Gitea, or in a repository with no remote.

mod access;
mod actions;
mod address;
mod comment;
mod commit;
mod error;
mod forge;
mod host;
mod hosted;
mod http;
mod local;
mod markdown;
mod pull;
mod repository;
mod retry;
mod settings;
mod token;
mod transport;

pub use actions::Actions;
pub use error::Error;
pub use forge::Forge;
pub use pull::{Base, Proposal, Proposed, PullRequest, State};
pub use settings::{App, Kind, Settings};
