//! Carries runs from one store to another in one file, a pack.

mod check;
mod merge;
mod origin;
mod pack;
mod stream;

pub use self::{
    merge::{Arrival, Merged, MergedRun, Pack},
    origin::Origin,
    pack::{PackOptions, Packed},
    stream::is_pack,
};
