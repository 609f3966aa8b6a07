//! The `proofmark` command, run as users run it: real sandboxes, a real store, and a model server of our own.

mod authoring;
mod builtin;
mod capture;
mod commands;
mod providers;
mod resuming;
mod support;
mod upkeep;
