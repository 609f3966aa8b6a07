//! The client against servers on loopback, in both wire formats.

mod conversation;
mod cost;
mod dialects;
mod failures;
mod provider;
mod script;
mod server;
mod transport;
