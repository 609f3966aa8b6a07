//! Reads a patch into a change set.

use std::collections::BTreeMap;

use bytes::Bytes;
use diffy::{
    binary::BinaryPatch,
    patch_set::{FileMode, FileOperation, FilePatch, ParseOptions, PatchKind, PatchSet},
};
use proofmark_record::{Changes, Entry, RelPath, Tree};

use super::binary;
use crate::{Error, Sources, limits::Tally};

/// The exact changes that `patch` makes to `base`, whose contents `sources` must know.
///
/// It takes what `git diff`, `git format-patch` and `diff -u` write. As with `git apply`, names
/// lose their first folder (`a/`, `b/`), a hunk may have moved, and its context must match.
pub fn apply_patch(base: &Tree, patch: &[u8], sources: &mut Sources) -> Result<Changes, Error> {
    let mut patched = Patched { base, edits: BTreeMap::new(), sources, tally: Tally::default() };
    for file in parse(patch)? {
        patched.apply(&file)?;
    }
    patched.finish()
}

fn parse(patch: &[u8]) -> Result<Vec<FilePatch<'_, [u8]>>, Error> {
    if patch.trim_ascii().is_empty() {
        return Ok(Vec::new());
    }
    let lines_that_start = |start: &[u8]| {
        patch.split(|&byte| byte == b'\n').filter(|line| line.starts_with(start)).count()
    };
    let format = match lines_that_start(b"diff --git ") {
        0 => ParseOptions::unidiff(),
        _ => ParseOptions::gitdiff(),
    };
    let files: Vec<_> = PatchSet::parse_bytes(patch, format)
        .collect::<Result<_, _>>()
        .map_err(|error| Error::Patch(format!("the patch is malformed: {error}")))?;
    // The parser passes over what it takes for prose, which is all that follows a bad count.
    let texts = files.iter().filter_map(|file| file.patch().as_text());
    if texts.map(|text| text.hunks().len()).sum::<usize>() < lines_that_start(b"@@ -") {
        return Err(Error::Patch(
            "the patch is malformed: a hunk has no file header, or follows a miscounted one".into(),
        ));
    }
    Ok(files)
}

struct Patched<'a> {
    base: &'a Tree,
    /// By file, with no regard yet to folders: a patch may add `a` before it removes `a/b`.
    edits: BTreeMap<RelPath, Option<Entry>>,
    sources: &'a mut Sources,
    tally: Tally,
}

impl Patched<'_> {
    fn current(&self, path: &RelPath) -> Option<&Entry> {
        let entry = self.edits.get(path).map_or_else(|| self.base.get(path), Option::as_ref);
        entry.filter(|entry| !entry.is_dir())
    }

    fn apply(&mut self, file: &FilePatch<'_, [u8]>) -> Result<(), Error> {
        let operation = file.operation();
        let (from, to) = self.paths(operation)?;
        let Some(path) = to.as_ref().or(from.as_ref()) else { return Ok(()) };
        if [file.old_mode(), file.new_mode()].contains(&Some(&FileMode::Gitlink)) {
            return Err(Error::Submodule(path.clone()));
        }
        let old = from.as_ref().map(|from| {
            // A copy is of the file as it was, even if the patch has since changed it.
            let original =
                self.base.get(from).filter(|entry| operation.is_copy() && !entry.is_dir());
            original.or(self.current(from)).cloned().ok_or_else(|| refusal(from, "does not exist"))
        });
        let old = old.transpose()?;
        if to.is_some() && to != from && self.current(path).is_some() {
            return Err(refusal(path, "already exists"));
        }

        let before = match &old {
            Some(Entry::File { hash, .. }) => self.sources.read(*hash)?,
            Some(Entry::Link(target)) => Bytes::copy_from_slice(target),
            _ => Bytes::new(),
        };
        let after = match file.patch() {
            PatchKind::Text(text) => diffy::apply_bytes(&before, text)
                .map_err(|error| refusal(path, &format!("does not match the patch: {error}")))?,
            PatchKind::Binary(BinaryPatch::Full { forward, .. }) => binary::apply(forward, &before)
                .ok_or_else(|| {
                    refusal(path, "has a binary hunk that is damaged or does not match")
                })?,
            PatchKind::Binary(BinaryPatch::Marker) if to.is_none() => Vec::new(),
            PatchKind::Binary(BinaryPatch::Marker) => {
                return Err(refusal(path, "is binary, and the patch does not hold its content"));
            }
        };

        let new = match &to {
            Some(to) => Some(self.entry(to, after, file.new_mode(), old.as_ref())?),
            None if after.is_empty() => None,
            None => return Err(refusal(path, "holds more than the patch removes with it")),
        };
        if let Some(from) = from.filter(|_| !operation.is_copy()) {
            self.edits.insert(from, None);
        }
        self.edits.extend(to.map(|to| (to, new)));
        Ok(())
    }

    /// The file that a patch reads and the one that it writes.
    fn paths(
        &self,
        operation: &FileOperation<'_, [u8]>,
    ) -> Result<(Option<RelPath>, Option<RelPath>), Error> {
        let unprefixed = |name: &[u8]| {
            tree_path(name.iter().position(|&byte| byte == b'/').map_or(name, |at| &name[at + 1..]))
        };
        Ok(match operation {
            FileOperation::Create(name) => (None, Some(unprefixed(name)?)),
            FileOperation::Delete(name) => (Some(unprefixed(name)?), None),
            FileOperation::Rename { from, to } | FileOperation::Copy { from, to } => {
                (Some(tree_path(from)?), Some(tree_path(to)?))
            }
            // `diff -u` may compare a file with its backup.
            FileOperation::Modify { original, modified } => {
                let (original, modified) = (unprefixed(original)?, unprefixed(modified)?);
                let known = self.current(&modified).is_none() && self.current(&original).is_some();
                let path = if known { original } else { modified };
                (Some(path.clone()), Some(path))
            }
        })
    }

    fn entry(
        &mut self,
        path: &RelPath,
        content: Vec<u8>,
        mode: Option<&FileMode>,
        old: Option<&Entry>,
    ) -> Result<Entry, Error> {
        let size = content.len() as u64;
        self.tally.add(path, size)?;
        let mode = match (mode, old) {
            (Some(FileMode::Symlink), _) | (None, Some(Entry::Link(_))) => {
                if content.is_empty() || content.contains(&0) {
                    return Err(refusal(path, "would be a link with no valid target"));
                }
                return Ok(Entry::Link(content));
            }
            (Some(FileMode::Executable), _) => 0o755,
            (None, Some(Entry::File { mode, .. })) => *mode,
            _ => 0o644,
        };
        Ok(Entry::File { hash: self.sources.insert(content), size, mode })
    }

    fn finish(self) -> Result<Changes, Error> {
        let mut after = self.base.clone();
        for (path, _) in self.edits.iter().filter(|(_, entry)| entry.is_none()) {
            if after.get(path).is_some_and(|entry| !entry.is_dir()) {
                after.remove(path);
            }
        }
        // As git does, drop the folders that this leaves empty.
        let emptied = self.edits.iter().filter(|(_, entry)| entry.is_none());
        crate::prune_folders(&mut after, emptied.map(|(path, _)| path));

        for (path, entry) in self.edits {
            let Some(entry) = entry else { continue };
            let is_file = |folder: &RelPath| after.get(folder).is_some_and(|entry| !entry.is_dir());
            if let Some(folder) = path.ancestors().find(is_file) {
                return Err(refusal(&path, &format!("lies inside `{folder}`, which is no folder")));
            }
            if after.get(&path).is_some_and(Entry::is_dir) {
                return Err(refusal(&path, "is a folder"));
            }
            after.insert(path, entry);
        }
        Ok(self.base.changes_to(&after))
    }
}

fn tree_path(name: &[u8]) -> Result<RelPath, Error> {
    let path = RelPath::new(name)?;
    if path.components().any(|name| name == b".git") {
        return Err(refusal(&path, "is part of a repository's own records"));
    }
    Ok(path)
}

fn refusal(path: &RelPath, why: &str) -> Error {
    Error::Patch(format!("`{path}` {why}"))
}
