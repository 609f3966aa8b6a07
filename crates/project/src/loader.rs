//! What the readers of one project share.

use std::{
    collections::{BTreeSet, HashMap},
    path::{Path, PathBuf},
};

use proofmark_record::Tree;
use proofmark_repo::Sources;

use crate::{Revision, folders::Private, problems::Sink};

pub(crate) struct Loader<'a> {
    /// With no link in it.
    pub root: &'a Path,
    /// Where the user is, with no link in it.
    pub from: &'a Path,
    pub sink: &'a Sink,
    pub sources: Sources,
    pub private: Private<'a>,
    /// Shared workspaces that have been read, or the cause and fix for those that cannot be.
    pub workspaces: HashMap<Origin, Result<Tree, (String, &'static str)>>,
    pub reading: Reading<'a>,
    /// Set when a proposal names a repository that it may not.
    pub unfetched: bool,
}

/// Whose files are being read.
#[derive(Clone, Copy)]
pub(crate) enum Reading<'a> {
    /// The user's own.
    Own,
    /// The export of a revision.
    Revision(&'a Revision),
    /// A working tree that may be anyone's work. It reaches nothing outside the checkout, but for
    /// the repositories that the base reaches.
    Proposal { base: &'a Revision, repositories: &'a BTreeSet<String> },
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Origin {
    Folder(PathBuf),
    Git { url_or_path: String, rev: String },
}

impl<'a> Loader<'a> {
    pub fn new(root: &'a Path, from: &'a Path, sink: &'a Sink, reading: Reading<'a>) -> Self {
        Self {
            root,
            from,
            sink,
            sources: Sources::default(),
            private: Private::new(root),
            workspaces: HashMap::new(),
            reading,
            unfetched: false,
        }
    }
}
