//! The reference solution: `solution/`, or `solution.patch`.

use std::path::Path;

use bytesize::MIB;
use proofmark_record::{Changes, Tree};
use proofmark_repo::{Error, apply_patch};

use super::{PATCH, SOLUTION, read::part};
use crate::{loader::Loader, text::read_bytes};

const MAX_PATCH_BYTES: u64 = 64 * MIB;

pub(super) fn is_given(dir: &Path) -> bool {
    [SOLUTION, PATCH].iter().any(|name| dir.join(name).symlink_metadata().is_ok())
}

/// The exact changes to `workspace`, for a task whose solution [`is_given`].
pub(super) fn read(loader: &mut Loader<'_>, dir: &Path, workspace: &Tree) -> Option<Changes> {
    let path = dir.join(PATCH);
    if path.symlink_metadata().is_err() {
        let mut changes = Changes::default();
        changes.extend(workspace, &Changes::from(&part(loader, dir, SOLUTION)?));
        return Some(changes);
    }
    if dir.join(SOLUTION).exists() {
        let cause = format!("the task has both {SOLUTION}/ and {PATCH}");
        loader.sink.report(&path, cause, "keep one of the two");
        return None;
    }
    let place = loader.locate_part(dir, &path)?;
    let patch = read_bytes(&place, MAX_PATCH_BYTES, "write it with `git diff`", loader.sink)?;
    let applied = apply_patch(workspace, &patch, &mut loader.sources);
    applied.map_err(|error| loader.sink.report(&path, cause(&error), fix(&error, &patch))).ok()
}

fn cause(error: &Error) -> String {
    format!("the patch does not apply to the workspace: {error}")
}

/// Carriage returns can be a patch's own content, so they cannot simply be dropped. Git puts none
/// in a header, though, so one there means that the whole file was converted.
fn fix(error: &Error, patch: &[u8]) -> &'static str {
    let mut lines = patch.split(|&byte| byte == b'\n');
    if lines.any(|line| line.starts_with(b"+++ ") && line.ends_with(b"\r")) {
        "it was saved with CRLF line endings: restore it, and add `*.patch -text` to .gitattributes"
    } else {
        error.fix()
    }
}
