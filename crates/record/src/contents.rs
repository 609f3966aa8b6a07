//! File contents, found by hash.

use std::{collections::HashMap, io, pin::Pin};

use bytes::Bytes;

use crate::Hash;

/// Contents held in memory.
pub type Blobs = HashMap<Hash, Bytes>;

pub type Fetch<'a> = Pin<Box<dyn Future<Output = io::Result<Blobs>> + Send + 'a>>;

/// Somewhere that the bytes behind a [`Tree`](crate::Tree) can be had: a folder, a store or memory.
pub trait Contents: Send + Sync {
    /// Returns every one of `hashes`, or fails. Repeats are allowed.
    fn fetch<'a>(&'a self, hashes: &'a [Hash]) -> Fetch<'a>;
}

impl Contents for Blobs {
    fn fetch<'a>(&'a self, hashes: &'a [Hash]) -> Fetch<'a> {
        let find = |hash: &Hash| match self.get(hash) {
            Some(bytes) => Ok((*hash, bytes.clone())),
            None => Err(io::Error::new(
                io::ErrorKind::NotFound,
                format!("no content has the hash {hash}"),
            )),
        };
        Box::pin(std::future::ready(hashes.iter().map(find).collect()))
    }
}
