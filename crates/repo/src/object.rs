//! How git names and types what a tree holds.

use std::fmt;

use proofmark_record::{Blobs, Entry};
use sha1::{Digest, Sha1};

use crate::Error;

pub(crate) const FOLDER_MODE: u32 = 0o040_000;
pub(crate) const LINK_MODE: u32 = 0o120_000;
pub(crate) const SUBMODULE_MODE: u32 = 0o160_000;
const FILE_TYPE: u32 = 0o100_000;

/// Git keeps one permission: whether the owner may execute the file.
pub(crate) fn permissions(mode: u32) -> u32 {
    if mode & 0o100 == 0 { 0o644 } else { 0o755 }
}

/// The numbers are those of the pack format.
#[derive(Clone, Copy)]
pub(crate) enum Kind {
    Commit = 1,
    Tree = 2,
    Blob = 3,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Id(pub [u8; 20]);

impl Id {
    pub fn of(kind: Kind, content: &[u8]) -> Self {
        let kind = match kind {
            Kind::Commit => "commit",
            Kind::Tree => "tree",
            Kind::Blob => "blob",
        };
        let header = format!("{kind} {}\0", content.len());
        Self(Sha1::new().chain_update(header).chain_update(content).finalize().into())
    }

    /// Appends the checksum that ends each of git's binary files, and returns it.
    pub fn seal(file: &mut Vec<u8>) -> Self {
        let checksum = Self(Sha1::digest(&file).into());
        file.extend(checksum.0);
        checksum
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|byte| write!(f, "{byte:02x}"))
    }
}

/// A file or a link as git sees it.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Blob<'a> {
    pub mode: u32,
    pub content: &'a [u8],
}

impl<'a> Blob<'a> {
    /// `None` for a folder.
    pub fn of(entry: &'a Entry, blobs: &'a Blobs) -> Result<Option<Self>, Error> {
        Ok(match entry {
            Entry::File { hash, mode, .. } => Some(Self {
                mode: FILE_TYPE | permissions(*mode),
                content: blobs.get(hash).ok_or(Error::Missing(*hash))?,
            }),
            Entry::Link(target) => Some(Self { mode: LINK_MODE, content: target }),
            Entry::Dir { .. } => None,
        })
    }

    pub fn id(&self) -> Id {
        Id::of(Kind::Blob, self.content)
    }
}
