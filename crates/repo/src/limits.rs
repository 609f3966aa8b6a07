//! The largest tree that is read.

use proofmark_record::RelPath;

use crate::Error;

pub const MAX_ENTRIES: usize = 500_000;
pub const MAX_DEPTH: usize = 100;
pub const MAX_FILE_BYTES: u64 = 1 << 30;
pub const MAX_TREE_BYTES: u64 = 4 << 30;

/// Counts a tree's entries before their contents are read, so that a refusal comes quickly.
#[derive(Default)]
pub(crate) struct Tally {
    entries: usize,
    bytes: u64,
}

impl Tally {
    pub fn add(&mut self, path: &RelPath, size: u64) -> Result<(), Error> {
        self.entries += 1;
        self.bytes = self.bytes.saturating_add(size);
        let excess = if path.components().count() > MAX_DEPTH {
            format!("`{path:.60}…` is more than {MAX_DEPTH} folders deep")
        } else if size > MAX_FILE_BYTES {
            format!("`{path}` is larger than {} GiB", MAX_FILE_BYTES >> 30)
        } else if self.entries > MAX_ENTRIES {
            format!("there are more than {MAX_ENTRIES} files and folders")
        } else if self.bytes > MAX_TREE_BYTES {
            format!("the files add up to more than {} GiB", MAX_TREE_BYTES >> 30)
        } else {
            return Ok(());
        };
        Err(Error::TooLarge(excess))
    }
}
