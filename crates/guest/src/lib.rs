//! The small static program inside every sandbox.
