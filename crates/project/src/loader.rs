//! What the readers of one project share.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

use proofmark_record::Tree;
use proofmark_repo::Sources;

use crate::{folders::Private, problems::Sink};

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
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Origin {
    Folder(PathBuf),
    Git { url_or_path: String, rev: String },
}

impl<'a> Loader<'a> {
    pub fn new(root: &'a Path, from: &'a Path, sink: &'a Sink) -> Self {
        Self {
            root,
            from,
            sink,
            sources: Sources::default(),
            private: Private::new(root),
            workspaces: HashMap::new(),
        }
    }
}
