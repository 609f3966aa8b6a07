//! Trees, diffs and commits.
