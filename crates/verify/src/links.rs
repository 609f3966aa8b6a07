//! Where symbolic links lead, worked out from a tree alone and never on the host.

use proofmark_record::{Changes, Entry, RelPath, Tree};
use proofmark_sandbox::WORKSPACE;

/// Linux gives up on a path after this many links.
const MAX_HOPS: usize = 40;

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Place {
    /// `None` is the workspace itself. Nothing need be at the path.
    Inside(Option<RelPath>),
    Outside,
    /// A loop.
    Nowhere,
}

/// Follows `path` as the kernel would, were `base` with `changes` the workspace.
pub(crate) fn resolve(base: &Tree, changes: &Changes, path: &RelPath) -> Place {
    let workspace = WORKSPACE.trim_start_matches('/').as_bytes();
    let mut ahead: Vec<&[u8]> = path.components().rev().collect();
    // From the root of the sandbox, so that `/workspace/a` and `../workspace/a` are inside.
    let mut walked = vec![workspace];
    // How much of `walked` exists. Below that there is no link to look for.
    let mut existing = 1;
    let mut hops = 0;
    while let Some(name) = ahead.pop() {
        match name {
            b"" | b"." => {}
            b".." => {
                walked.pop();
                existing = existing.min(walked.len());
            }
            _ if walked.is_empty() && name != workspace => return Place::Outside,
            _ => {
                walked.push(name);
                if existing + 1 < walked.len() {
                    continue;
                }
                match inside(&walked).map(|path| changes.lookup(base, &path)) {
                    Some(Some(Entry::Link(target))) => {
                        hops += 1;
                        if hops > MAX_HOPS {
                            return Place::Nowhere;
                        }
                        walked.truncate(if target.starts_with(b"/") { 0 } else { existing });
                        existing = walked.len();
                        ahead.extend(target.split(|&byte| byte == b'/').rev());
                    }
                    Some(None) => {}
                    Some(Some(_)) | None => existing = walked.len(),
                }
            }
        }
    }
    if walked.is_empty() { Place::Outside } else { Place::Inside(inside(&walked)) }
}

fn inside(walked: &[&[u8]]) -> Option<RelPath> {
    RelPath::new(walked.get(1..)?.join(&b'/')).ok()
}

/// New links that leave the workspace, and shipped ones that the changes have turned outward.
pub(crate) fn escaping<'a>(base: &'a Tree, changes: &'a Changes) -> Vec<&'a RelPath> {
    let is_link = |entry: Option<&Entry>| matches!(entry, Some(Entry::Link(_)));
    if !changes.iter().any(|(path, new)| is_link(new) || is_link(base.get(path))) {
        return Vec::new();
    }
    let unchanged = Changes::default();
    let new = changes.iter().filter(|(_, entry)| is_link(*entry)).map(|(path, _)| path);
    let shipped = base
        .iter()
        .filter(|(path, entry)| is_link(Some(entry)) && !changes.contains(path))
        .map(|(path, _)| path)
        .filter(|path| resolve(base, &unchanged, path) != Place::Outside);
    new.chain(shipped).filter(|path| resolve(base, changes, path) == Place::Outside).collect()
}
