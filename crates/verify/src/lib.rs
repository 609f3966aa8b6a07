//! Turns a change set into a verdict.
