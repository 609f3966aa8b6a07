//! Tests of starting, importing and checking tasks, on real folders and in the real sandbox.

mod check;
mod exercism;
mod fixtures;
mod names;
mod starting;
