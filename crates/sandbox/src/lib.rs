//! Starts a guest and talks to it.
