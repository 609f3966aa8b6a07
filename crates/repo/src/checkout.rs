//! Questions about the git checkout that a path lies in.

use std::{os::unix::ffi::OsStrExt, path::Path};

use git2::Repository;

/// The commit that is checked out, if `dir` is in a repository that has one.
pub fn head_revision(dir: &Path) -> Option<String> {
    let repository = Repository::discover(dir).ok()?;
    Some(repository.head().ok()?.peel_to_commit().ok()?.id().to_string())
}

/// Whether git ignores the folder `dir` for its own sake and tracks nothing in it. A folder that
/// only lies inside an ignored one does not count: git has said nothing about it.
pub fn is_ignored_by_git(dir: &Path) -> bool {
    let ask = || {
        let parent = dir.parent()?.canonicalize().ok()?;
        let repository = Repository::discover(&parent).ok()?;
        let parent = parent.strip_prefix(repository.workdir()?.canonicalize().ok()?).ok()?;
        // The final slash tells git that these are folders.
        let inside = parent.join(dir.file_name()?).join("");
        let ignored = |path: &Path| repository.is_path_ignored(path).ok();
        let inherited = !parent.as_os_str().is_empty() && ignored(&parent.join(""))?;
        let tracked = repository.index().ok()?.find_prefix(inside.as_os_str().as_bytes()).is_ok();
        Some(ignored(&inside)? && !inherited && !tracked)
    };
    ask().unwrap_or(false)
}
