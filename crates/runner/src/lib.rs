//! Plans a run, drives its trials, resumes it and grades it again.

mod agent;
mod attempt;
mod doctor;
mod error;
mod keys;
mod plan;
mod progress;
mod records;
mod regrade;
mod resume;
mod run;
mod site;
mod verdict;
mod workshop;

pub use doctor::{Check, Health, doctor};
pub use error::Error;
pub use progress::{Progress, Update};
pub use records::{Found, Records, RunRecord, TrialRecord};
pub use regrade::regrade;
pub use resume::ResumeOptions;
pub use run::{Options, Runner};
pub use workshop::{Backend, Workshop, grading_slots};
