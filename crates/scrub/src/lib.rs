//! Finds and replaces secrets.
