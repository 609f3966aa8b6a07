//! Shows runs and trials to people. It knows nothing of how they ran.

mod markdown;
pub mod text;

pub use markdown::markdown;
