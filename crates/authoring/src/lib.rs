//! Writes, imports and checks tasks.
