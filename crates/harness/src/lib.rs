//! The built-in agent, its tools and their policy, and outside agents.
