//! Builds the `.git` of a repository whose only commit holds a given tree.
//!
//! The files are written directly: libgit2 searches for deltas, stamps times and touches the disk,
//! and none of that is wanted here.

mod index;
mod pack;

use std::collections::BTreeMap;

use proofmark_record::{Blobs, Entry, Files, RelPath, Tree};

use crate::{
    Error,
    object::{Blob, FOLDER_MODE, Id, Kind},
    parallel,
};
use pack::{Packed, Packer};

const SIGNATURE: &str = "Developer <developer@example.invalid> 1700000000 +0000";

const CONFIG: &str = "\
[core]
\trepositoryformatversion = 0
\tfilemode = true
\tbare = false
\tlogallrefupdates = true
[gc]
\tauto = 0
[maintenance]
\tauto = false
[user]
\tname = Developer
\temail = developer@example.invalid
";

/// Files are committed byte for byte, so a `.gitattributes` that converts them would make an
/// untouched checkout look changed.
const ATTRIBUTES: &str = "* -text -filter -ident -working-tree-encoding\n";

/// A file or link in the commit.
struct Tracked<'a> {
    path: &'a RelPath,
    blob: Blob<'a>,
    id: Id,
}

/// The `.git/**` entries of a repository on the branch `main`, with one commit and no other object.
/// Files that match a `.gitignore` are committed all the same; `excludes` go in `info/exclude`.
/// The same input gives the same bytes.
pub fn fresh_repository(tree: &Tree, blobs: &Blobs, excludes: &[String]) -> Result<Files, Error> {
    let mut wanted = Vec::new();
    for (path, entry) in tree.iter() {
        // Git refuses to track this name in any case of its letters.
        if !path.components().any(|name| name.eq_ignore_ascii_case(b".git")) {
            wanted.extend(Blob::of(entry, blobs)?.map(|blob| (path, blob)));
        }
    }
    let mut objects = parallel::map_shares(&wanted, |share| {
        let mut packer = Packer::default();
        Ok::<_, Error>(
            share.iter().map(|(_, blob)| packer.pack(Kind::Blob, blob.content)).collect(),
        )
    })?;
    let tracked: Vec<_> = std::iter::zip(wanted, &objects)
        .map(|((path, blob), packed)| Tracked { path, blob, id: packed.id })
        .collect();

    let mut packer = Packer::default();
    let root = pack_trees(&tracked, &mut packer, &mut objects);
    let commit =
        format!("tree {root}\nauthor {SIGNATURE}\ncommitter {SIGNATURE}\n\nInitial commit\n");
    let commit = packer.pack(Kind::Commit, commit.as_bytes());
    let head = commit.id;
    objects.push(commit);
    let pack = pack::write(objects)?;

    let mut files = Files::default();
    for folder in ["", "/info", "/objects", "/objects/pack", "/refs", "/refs/heads", "/refs/tags"] {
        files.put(RelPath::new(format!(".git{folder}"))?, Some(Entry::DIR));
    }
    let excludes: String = excludes.iter().map(|pattern| format!("{pattern}\n")).collect();
    for (name, content) in [
        ("HEAD", "ref: refs/heads/main\n".into()),
        ("config", CONFIG.into()),
        ("index", index::write(&tracked)),
        ("info/attributes", ATTRIBUTES.into()),
        ("info/exclude", excludes.into()),
        (&format!("objects/pack/pack-{}.idx", pack.name), pack.index),
        (&format!("objects/pack/pack-{}.pack", pack.name), pack.data),
        ("refs/heads/main", format!("{head}\n").into()),
    ] {
        files.add(RelPath::new(format!(".git/{name}"))?, content, 0o644);
    }
    Ok(files)
}

/// Adds a tree object for each folder that leads to a file, and returns the root's id.
fn pack_trees(tracked: &[Tracked<'_>], packer: &mut Packer, objects: &mut Vec<Packed>) -> Id {
    let mut folders: BTreeMap<Option<RelPath>, Vec<(RelPath, u32, Id)>> = BTreeMap::new();
    for Tracked { path, blob, id } in tracked {
        folders.entry(path.parent()).or_default().push(((*path).clone(), blob.mode, *id));
    }
    // A folder sorts before all that it holds, so the last one is always complete.
    loop {
        let (folder, mut children) = folders.pop_last().unwrap_or_default();
        // Git sorts a folder as if its name ended in a slash.
        children.sort_by_cached_key(|(path, mode, _)| {
            [path.file_name(), if *mode == FOLDER_MODE { b"/" } else { b"" }].concat()
        });
        let mut content = Vec::new();
        for (path, mode, id) in &children {
            for part in [format!("{mode:o} ").as_bytes(), path.file_name(), b"\0", &id.0] {
                content.extend_from_slice(part);
            }
        }
        let packed = packer.pack(Kind::Tree, &content);
        let id = packed.id;
        objects.push(packed);
        match folder {
            Some(path) => folders.entry(path.parent()).or_default().push((path, FOLDER_MODE, id)),
            None => return id,
        }
    }
}
