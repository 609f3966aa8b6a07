//! The operations that differ between a forge on a server and the local kind.

use git2::Oid;

use crate::{Error, PullRequest, hosted::Hosted, local::Local, pull::Text};

pub(crate) enum Host {
    Hosted(Box<Hosted>),
    Local(Local),
}

impl Host {
    pub async fn default_branch(&self) -> Result<Option<String>, Error> {
        match self {
            Self::Hosted(host) => host.transport().await?.default_branch().await,
            Self::Local(host) => host.default_branch().await,
        }
    }

    /// The branch's tip, which is then in the repository.
    pub async fn tip(&self, branch: &str) -> Result<Option<Oid>, Error> {
        match self {
            Self::Hosted(host) => host.transport().await?.fetch(branch).await,
            Self::Local(host) => host.tip(branch).await,
        }
    }

    /// Returns `false`, having changed nothing, if the branch is no longer at `old`.
    pub async fn set_branch(
        &self,
        branch: &str,
        old: Option<Oid>,
        new: Oid,
    ) -> Result<bool, Error> {
        match self {
            Self::Hosted(host) => host.transport().await?.push(branch, old, new).await,
            Self::Local(host) => host.set_branch(branch, old, new).await,
        }
    }

    /// Gives `open`, or a new pull request, this text and this head.
    pub async fn save(
        &self,
        open: Option<&PullRequest>,
        branch: &str,
        base: &str,
        commit: Oid,
        text: &Text,
    ) -> Result<PullRequest, Error> {
        let host = match self {
            Self::Hosted(host) => host,
            Self::Local(host) => return host.save(open, branch, base, commit, text).await,
        };
        let pull = match open {
            Some(open) => open.clone(),
            None => host.create(branch, base, text).await?,
        };
        let pull = if text.is_on(&pull) { pull } else { host.edit(pull.number, text).await? };
        // A forge takes a moment to notice a push.
        Ok(PullRequest { commit: commit.to_string(), ..pull })
    }
}
