//! Patches in git's format: written from a change set, and read back into one.

mod apply;
mod binary;
mod hunks;
mod write;

pub use apply::apply_patch;
pub use write::{Binary, diff, diff_inputs};
