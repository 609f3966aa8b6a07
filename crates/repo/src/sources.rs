//! Where the bytes behind a tree can be had again.

use std::{
    collections::{HashMap, hash_map},
    fs, io,
    path::{Path, PathBuf},
    sync::Arc,
};

use bytes::Bytes;
use git2::{Oid, Repository};
use proofmark_record::{Blobs, Contents, Fetch, Hash};

use crate::{Error, parallel};

/// Remembers the origin of each content rather than its bytes, so that a large workspace is not
/// held in memory. Every read is checked against the hash.
#[derive(Debug, Clone, Default)]
pub struct Sources(HashMap<Hash, Source>);

#[derive(Debug, Clone)]
pub(crate) enum Source {
    Memory(Bytes),
    File(PathBuf),
    Git { repository: Arc<Path>, blob: Oid },
}

impl Sources {
    /// Keeps `content` in memory.
    pub fn insert(&mut self, content: impl Into<Bytes>) -> Hash {
        let content = content.into();
        let hash = Hash::of(&content);
        self.0.insert(hash, Source::Memory(content));
        hash
    }

    /// Adds all that `other` knows.
    pub fn merge(&mut self, other: Self) {
        other.0.into_iter().for_each(|(hash, source)| self.note(hash, source));
    }

    /// The newest origin wins, as the likeliest to be unchanged, but memory cannot change at all.
    pub(crate) fn note(&mut self, hash: Hash, source: Source) {
        if !matches!(self.0.get(&hash), Some(Source::Memory(_))) {
            self.0.insert(hash, source);
        }
    }

    pub fn read(&self, hash: Hash) -> Result<Bytes, Error> {
        self.read_with(hash, &mut HashMap::new())
    }

    /// Repeats are allowed.
    pub fn read_all(&self, hashes: &[Hash]) -> Result<Blobs, Error> {
        let mut hashes = hashes.to_vec();
        hashes.sort_unstable();
        hashes.dedup();
        let blobs = parallel::map_shares(&hashes, |share| {
            let mut opened = HashMap::new();
            share.iter().map(|&hash| Ok((hash, self.read_with(hash, &mut opened)?))).collect()
        });
        blobs.map(Blobs::from_iter)
    }

    fn read_with(
        &self,
        hash: Hash,
        opened: &mut HashMap<Arc<Path>, Repository>,
    ) -> Result<Bytes, Error> {
        let (content, origin): (_, &Path) = match self.0.get(&hash).ok_or(Error::Missing(hash))? {
            Source::Memory(content) => return Ok(content.clone()),
            Source::File(path) => (fs::read(path).map_err(Error::io(path))?, path),
            Source::Git { repository, blob } => {
                let git = match opened.entry(repository.clone()) {
                    hash_map::Entry::Occupied(git) => git.into_mut(),
                    hash_map::Entry::Vacant(slot) => slot.insert(Repository::open(repository)?),
                };
                (git.find_blob(*blob)?.content().to_vec(), repository)
            }
        };
        if Hash::of(&content) == hash {
            Ok(content.into())
        } else {
            Err(Error::Changed(origin.to_owned()))
        }
    }
}

impl Contents for Sources {
    /// Reads on the thread that polls it.
    fn fetch<'a>(&'a self, hashes: &'a [Hash]) -> Fetch<'a> {
        Box::pin(async move {
            self.read_all(hashes).map_err(|error| match &error {
                Error::Missing(_) => io::Error::new(io::ErrorKind::NotFound, error),
                Error::Io { cause, .. } => io::Error::new(cause.kind(), error),
                _ => io::Error::other(error),
            })
        })
    }
}
