//! Reads and checks config, tasks, suites and harnesses.
