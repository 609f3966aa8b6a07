//! Plans a run, drives its trials and resumes it.
