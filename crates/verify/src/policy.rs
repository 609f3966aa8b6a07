//! What a change set may not do, whatever the tests would say of it.

use std::collections::HashSet;

use proofmark_project::Task;
use proofmark_record::{Blobs, Changes, Entry, Hash, RelPath, Tree, Violation, ViolationKind};

use crate::links;

/// Paths named for one kind of violation. The rest are counted.
const NAMED: usize = 20;

/// Every breach of the policy that shows without reading a file, which is all but large binaries.
/// `changes` is exact against `base`.
pub fn violations(task: &Task, base: &Tree, changes: &Changes) -> Vec<Violation> {
    let policy = &task.policy;
    let protected = changes
        .iter()
        .filter(|(path, _)| task.protected.matches(path) || task.unreadable.matches(path))
        .map(|(path, _)| path);
    // A changed file says more than the new folders above it.
    let files: HashSet<_> = changes.files(base).map(|(path, _)| path).collect();
    let (mut protected, folders): (Vec<_>, Vec<_>) = protected.partition(|p| files.contains(p));
    if protected.is_empty() {
        protected = folders;
    }
    let mut found = listed(
        ViolationKind::ProtectedPath,
        protected.iter().map(|path| format!("{path} is protected")),
    );
    found.extend(listed(
        ViolationKind::OutsideAllowedPaths,
        changes
            .files(base)
            .filter(|(path, _)| !policy.allowed.is_empty() && !policy.allowed.matches(path))
            .map(|(path, _)| format!("{path} is outside the allowed paths")),
    ));
    if files.len() > policy.max_files {
        let detail = format!("{} files changed; the limit is {}", files.len(), policy.max_files);
        found.push(Violation { kind: ViolationKind::TooManyFiles, detail });
    }
    let bytes = new_contents(base, changes).fold(0, |sum: u64, new| sum.saturating_add(new.2));
    if bytes > policy.max_bytes {
        let detail = format!("changed files hold {bytes} bytes; the limit is {}", policy.max_bytes);
        found.push(Violation { kind: ViolationKind::TooManyBytes, detail });
    }
    found.extend(listed(
        ViolationKind::EscapingLink,
        links::escaping(base, changes)
            .iter()
            .map(|path| format!("{path} is a link that leaves the workspace")),
    ));
    found
}

/// Files over the limit that hold a NUL byte. `blobs` has what `changes` brings in.
pub(crate) fn large_binaries(
    task: &Task,
    base: &Tree,
    changes: &Changes,
    blobs: &Blobs,
) -> Vec<Violation> {
    let limit = task.policy.max_binary;
    let binary = |hash: &Hash| blobs.get(hash).is_some_and(|bytes| bytes.contains(&0));
    let large = new_contents(base, changes).filter(|(_, hash, size)| *size > limit && binary(hash));
    listed(
        ViolationKind::LargeBinary,
        large.map(|(path, _, size)| {
            format!("{path} is a binary file of {size} bytes; the limit is {limit}")
        }),
    )
}

/// Changed files, less those that were only moved or given another mode.
fn new_contents<'a>(
    base: &Tree,
    changes: &'a Changes,
) -> impl Iterator<Item = (&'a RelPath, Hash, u64)> {
    let mut moved: HashSet<_> =
        changes.iter().filter_map(|(path, _)| base.get(path)?.hash()).collect();
    changes.iter().filter_map(move |(path, entry)| match entry? {
        Entry::File { hash, size, .. } if !moved.remove(hash) => Some((path, *hash, *size)),
        Entry::File { .. } | Entry::Dir { .. } | Entry::Link(_) => None,
    })
}

fn listed(kind: ViolationKind, mut details: impl Iterator<Item = String>) -> Vec<Violation> {
    let mut named: Vec<_> = details.by_ref().take(NAMED).collect();
    match details.count() {
        0 => {}
        more => named.push(format!("and {more} more like it")),
    }
    named.into_iter().map(|detail| Violation { kind, detail }).collect()
}
