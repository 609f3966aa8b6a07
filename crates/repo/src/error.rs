//! What can go wrong with a folder, a revision or a patch.

use std::{
    io,
    path::{Path, PathBuf},
};

use proofmark_record::{BadPath, Hash, RelPath};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read {}: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },
    #[error("cannot write {}: {cause}", path.display())]
    Write { path: PathBuf, cause: io::Error },
    #[error("{} is a pipe, socket or device, not a file, folder or link", .0.display())]
    Special(PathBuf),
    #[error("{} changed while it was in use", .0.display())]
    Changed(PathBuf),
    #[error("{0}")]
    TooLarge(String),
    #[error("no content has the hash {0}")]
    Missing(Hash),
    #[error(transparent)]
    Path(#[from] BadPath),
    #[error("`{0}` is a git submodule, and submodules are not supported")]
    Submodule(RelPath),
    #[error("the submodule {} does not have that revision's commit", .0.display())]
    Unfetched(PathBuf),
    #[error("the repository has no revision `{0}`")]
    NoRevision(String),
    #[error("this clone is shallow, and has no revision `{0}`")]
    Shallow(String),
    #[error("this clone lacks some files of that revision")]
    Partial,
    #[error("the project is not in a git repository")]
    NoCheckout,
    #[error("a pull request could change what `{0}` means in that repository")]
    Unpinned(String),
    #[error("cannot fetch the repository: {0}")]
    Fetch(String),
    #[error("git: {}", .0.message())]
    Git(#[from] git2::Error),
    #[error("{0}")]
    Patch(String),
}

impl Error {
    pub(crate) fn io(path: &Path) -> impl Fn(io::Error) -> Self {
        |cause| Self::Io { path: path.to_owned(), cause }
    }

    /// What a user can do about it.
    pub fn fix(&self) -> &'static str {
        match self {
            Self::Io { .. } => "check that it exists and that you may read it",
            Self::Write { .. } => "check that the disk has room and that you may write there",
            Self::Special(_) => "remove it",
            Self::Changed(_) | Self::Missing(_) => "run the command again",
            Self::TooLarge(_) => "leave out what is not needed, or install it in an environment",
            Self::Path(_) => "name only paths inside the tree",
            Self::Submodule(_) => "use a folder that holds a checkout with its submodules",
            Self::Unfetched(_) => "check it out, with its whole history",
            Self::NoRevision(_) => "name a commit, tag or branch that it has",
            Self::Shallow(_) => {
                "fetch it with `git fetch`, or give actions/checkout `fetch-depth: 0`"
            }
            Self::Partial => "fetch it with `git fetch --refetch --no-filter`",
            Self::NoCheckout => "run the command in a clone",
            Self::Unpinned(_) => "write the commit's full id",
            Self::Fetch(_) => "check that `git ls-remote` works on that address",
            Self::Git(_) => "check that the path is the top of a sound git repository",
            Self::Patch(_) => "write the patch again with `git diff --binary`",
        }
    }
}
