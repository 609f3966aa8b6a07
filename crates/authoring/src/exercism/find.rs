//! Finds the exercises in a folder, following no link.

use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::{Error, disk::is_taken};

/// Of `LANGUAGE/exercises/practice/NAME`.
const MAX_DEPTH: usize = 4;
const KINDS: [&str; 2] = ["practice", "concept"];

/// Sorted. Whatever lies where an exercise should is among them, so that it is reported.
pub fn exercises(dir: &Path) -> Result<Vec<PathBuf>, Error> {
    let mut found = Vec::new();
    let mut walk = WalkDir::new(dir).max_depth(MAX_DEPTH).sort_by_file_name().into_iter();
    while let Some(entry) = walk.next() {
        let entry = entry.map_err(|error| Error::File {
            path: error.path().unwrap_or(dir).to_owned(),
            source: error.into(),
        })?;
        let (path, is_dir) = (entry.path(), entry.file_type().is_dir());
        let is_dotted = entry.depth() > 0 && entry.file_name().as_encoded_bytes().starts_with(b".");
        let in_place = path.parent().is_some_and(|parent| {
            KINDS.iter().any(|kind| parent.ends_with(Path::new("exercises").join(kind)))
        });
        // A track's `concepts/` have a `.meta` too, but no `.docs`.
        let has_parts = || [".meta", ".docs"].iter().all(|part| is_taken(&path.join(part)));
        let is_exercise = !is_dotted
            && (entry.path_is_symlink() && path.is_dir() || is_dir && (in_place || has_parts()));
        if is_exercise {
            found.push(path.to_owned());
        }
        if is_dir && (is_exercise || is_dotted) {
            walk.skip_current_dir();
        }
    }
    if found.is_empty() {
        return Err(Error::request(
            format!("{} holds no exercise", dir.display()),
            "name a track, a folder of tracks or of exercises, or one exercise with its .meta and .docs",
        ));
    }
    Ok(found)
}
