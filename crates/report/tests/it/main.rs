//! The report model and its renderers, over invented trials.

mod fixtures;
mod model;
mod outputs;
