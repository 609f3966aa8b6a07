//! Writes git's index, version 2, as `gitformat-index(5)` gives it.

use super::Tracked;
use crate::object::Id;

/// Longer names store this as their length.
const LONG_NAME: usize = 0xfff;

/// `tracked` is in the byte order of its paths. Times and inodes are left at zero, so git compares
/// contents once and then fills them in.
pub(super) fn write(tracked: &[Tracked<'_>]) -> Vec<u8> {
    let mut index = b"DIRC\0\0\0\x02".to_vec();
    index.extend((tracked.len() as u32).to_be_bytes());
    for Tracked { path, blob, id } in tracked {
        let start = index.len();
        let name = path.as_bytes();
        index.extend_from_slice(&[0; 24]); // two times, device, inode
        index.extend_from_slice(&blob.mode.to_be_bytes());
        index.extend_from_slice(&[0; 8]); // owner, group
        index.extend_from_slice(&(blob.content.len() as u32).to_be_bytes());
        index.extend_from_slice(&id.0);
        index.extend_from_slice(&(name.len().min(LONG_NAME) as u16).to_be_bytes());
        index.extend_from_slice(name);
        index.resize(start + (index.len() - start + 1).next_multiple_of(8), 0);
    }
    Id::seal(&mut index);
    index
}
