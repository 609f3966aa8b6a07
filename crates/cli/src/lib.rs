//! The proofmark command.
