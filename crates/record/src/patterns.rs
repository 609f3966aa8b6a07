//! The path patterns that tasks write, such as `protected` and `generated`.

use std::path::Path;

use globset::{GlobBuilder, GlobSet};
use serde::{Deserialize, Serialize};

use crate::RelPath;

/// Globs read as `.gitignore` reads them: one with no slash inside matches at any depth, any other
/// starts at the workspace's root, and matching a folder matches all that it holds.
/// `dir/**` also matches `dir` itself, so a protected folder cannot be swapped for a link.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(try_from = "Vec<String>", into = "Vec<String>")]
pub struct Patterns {
    written: Vec<String>,
    set: GlobSet,
}

#[derive(Debug, thiserror::Error)]
#[error("`{pattern}` is not a valid pattern: {reason}")]
pub struct BadPattern {
    pub pattern: String,
    pub reason: String,
}

impl Patterns {
    pub fn new<S: Into<String>>(patterns: impl IntoIterator<Item = S>) -> Result<Self, BadPattern> {
        let written: Vec<String> = patterns.into_iter().map(Into::into).collect();
        let mut set = GlobSet::builder();
        for pattern in &written {
            let bad = |reason: String| BadPattern { pattern: pattern.clone(), reason };
            let glob = to_glob(pattern).map_err(|reason| bad(reason.to_owned()))?;
            let glob = GlobBuilder::new(&glob).literal_separator(true).build();
            set.add(glob.map_err(|error| bad(error.kind().to_string()))?);
        }
        let set = set.build().map_err(|error| BadPattern {
            pattern: written.join(", "),
            reason: error.to_string(),
        })?;
        Ok(Self { written, set })
    }

    pub fn written(&self) -> &[String] {
        &self.written
    }

    pub fn is_empty(&self) -> bool {
        self.written.is_empty()
    }

    /// Whether `path`, or a folder above it, matches.
    pub fn matches(&self, path: &RelPath) -> bool {
        let named = |path: &&Path| !path.as_os_str().is_empty();
        !self.is_empty()
            && path.as_path().ancestors().take_while(named).any(|path| self.set.is_match(path))
    }
}

fn to_glob(pattern: &str) -> Result<String, &'static str> {
    if pattern.starts_with('!') {
        return Err("a pattern cannot be negated");
    }
    if pattern.split('/').any(|name| name == "..") {
        return Err("patterns name paths inside the workspace, so `..` never matches");
    }
    let trimmed = pattern.trim_end_matches('/');
    let anchored = trimmed.contains('/');
    let rooted = trimmed.trim_start_matches("./").trim_start_matches('/');
    match rooted.strip_suffix("/**").unwrap_or(rooted) {
        "" => Err("it is empty"),
        glob if glob.split('/').any(|name| matches!(name, "" | ".")) => {
            Err("no path has `.` or `//` in it")
        }
        glob if anchored => Ok(glob.to_owned()),
        glob => Ok(format!("**/{glob}")),
    }
}

impl PartialEq for Patterns {
    fn eq(&self, other: &Self) -> bool {
        self.written == other.written
    }
}

impl TryFrom<Vec<String>> for Patterns {
    type Error = BadPattern;

    fn try_from(patterns: Vec<String>) -> Result<Self, BadPattern> {
        Self::new(patterns)
    }
}

impl From<Patterns> for Vec<String> {
    fn from(patterns: Patterns) -> Self {
        patterns.written
    }
}
