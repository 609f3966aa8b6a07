//! What tools leave in a user's folders. Without it, a task hashes the same on every machine.

use std::path::Path;

use proofmark_record::RelPath;

const CACHES: &[&[u8]] = &[
    b"__pycache__",
    b".pytest_cache",
    b".mypy_cache",
    b".ruff_cache",
    b".hypothesis",
    b".eslintcache",
    b".DS_Store",
];

/// Projects also ship folders with these names, so it takes more than the name to leave one out.
const BUILD_OUTPUT: &[&[u8]] = &[b"node_modules", b"target", b".next", b".venv"];

/// Whether `path`, which lies in `dir`, is litter. `committed` says that git tracks all in `dir`.
pub(super) fn is(dir: &Path, path: &RelPath, committed: bool) -> bool {
    let name = path.file_name();
    if !BUILD_OUTPUT.contains(&name) {
        return CACHES.contains(&name) || name.ends_with(b".pyc");
    }
    let place = dir.join(path.as_path());
    let is_cargos = name == b"target" && place.join("CACHEDIR.TAG").is_file();
    is_cargos || !committed && place.is_dir() && proofmark_repo::is_ignored_by_git(&place)
}
