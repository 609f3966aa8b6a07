//! The `proofmark` command, run as users run it: real sandboxes, a real store, and a model server of our own.

mod action;
mod authoring;
mod builtin;
mod capture;
mod commands;
mod gate;
mod providers;
mod reports;
mod resuming;
mod support;
mod transfer;
mod upkeep;
