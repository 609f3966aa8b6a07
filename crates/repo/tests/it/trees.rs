//! Random trees and edits, made of what patches and packs get wrong.

use proofmark_record::{Blobs, Entry, Hash, RelPath, Tree};
use proptest::{
    collection::vec,
    prelude::*,
    sample::{Index, select},
    test_runner::RngSeed,
};

const ODD_NAMES: &[&[u8]] = &[
    b"a.b",
    b"a-",
    b"a0",
    b"two words",
    b" lead",
    b"trail ",
    b"a b/c",
    b"tab\t",
    b"new\nline",
    b"cr\r",
    b"\"quote\"",
    b"back\\slash",
    b"-dash",
    b"caf\xc3\xa9",
    b"caf\xe9",
    b"\xff",
    b"dev/null",
    b"*",
];

const LINES: &[&[u8]] = &[
    b"a\n",
    b"b\n",
    b"c\n",
    b"d\n",
    b"\n",
    b"a\r\n",
    b"\r\n",
    b"lone\rreturn\n",
    b"trailing \n",
    b"-- a/x\n",
    b"++ b/x\n",
    b"@@ -1 +1 @@\n",
    b"diff --git a/a b/a\n",
    b"\\ No newline at end of file\n",
    b"\xc3\xa9\xe2\x80\xa8\n",
    b"no end",
];

pub fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

#[derive(Debug, Clone)]
pub enum Edit {
    File(RelPath, Vec<u8>, bool),
    Link(RelPath, Vec<u8>),
    Remove(RelPath),
    /// Replaces a few bytes of a file that is there.
    Splice(Index, Index, usize, Vec<u8>),
    FlipMode(Index),
}

fn path() -> impl Strategy<Value = RelPath> {
    // Two common names make files and folders collide often.
    let name = prop_oneof![select(vec![&b"a"[..], b"b"]), select(ODD_NAMES)];
    vec(name, 1..4).prop_map(|names| RelPath::new(names.join(&b'/')).unwrap())
}

fn content(lines: usize) -> impl Strategy<Value = Vec<u8>> {
    prop_oneof![
        8 => vec(select(LINES), 0..lines).prop_map(|lines| lines.concat()),
        1 => Just(Vec::new()),
        1 => vec(any::<u8>(), 0..200),
    ]
}

pub fn edits() -> impl Strategy<Value = Vec<Edit>> {
    // No link leads to itself: `git apply` cannot turn such a link into a folder, whoever asks.
    let targets = vec![&b"."[..], b"../b", b"/none", b"in two", b"on\ntwo", b"\xfe"];
    let edit = prop_oneof![
        5 => (path(), content(60), any::<bool>()).prop_map(|(at, bytes, x)| Edit::File(at, bytes, x)),
        2 => (path(), select(targets)).prop_map(|(at, target)| Edit::Link(at, target.to_vec())),
        1 => path().prop_map(Edit::Remove),
        6 => (any::<[Index; 2]>(), 0..12usize, content(3))
            .prop_map(|([file, at], cut, bytes)| Edit::Splice(file, at, cut, bytes)),
        1 => any::<Index>().prop_map(Edit::FlipMode),
    ];
    vec(edit, 0..16)
}

/// `base` after `edits`, with no empty folder, as git has none.
pub fn edited(base: &Tree, edits: &[Edit], blobs: &mut Blobs) -> Tree {
    let mut tree = base.clone();
    for edit in edits {
        let pick = |index: &Index| {
            let files: Vec<_> = (tree.iter())
                .filter_map(|(path, entry)| match entry {
                    Entry::File { hash, mode, .. } => {
                        Some((path.clone(), blobs[hash].to_vec(), *mode))
                    }
                    _ => None,
                })
                .collect();
            (!files.is_empty()).then(|| index.get(&files).clone())
        };
        let file = match edit {
            Edit::File(at, bytes, x) => {
                Some((at.clone(), bytes.clone(), if *x { 0o755 } else { 0o644 }))
            }
            Edit::FlipMode(file) => pick(file).map(|(at, bytes, mode)| (at, bytes, mode ^ 0o111)),
            Edit::Splice(file, start, cut, new) => pick(file).map(|(at, mut bytes, mode)| {
                let start = start.index(bytes.len() + 1);
                bytes.splice(start..bytes.len().min(start + cut), new.iter().copied());
                (at, bytes, mode)
            }),
            Edit::Link(at, target) => {
                tree.insert(at.clone(), Entry::Link(target.clone()));
                None
            }
            Edit::Remove(at) => {
                tree.remove(at);
                None
            }
        };
        if let Some((at, bytes, mode)) = file {
            tree.insert(at, Entry::file(&bytes, mode));
            blobs.insert(Hash::of(&bytes), bytes.into());
        }
    }
    let files = tree.iter().filter(|(_, entry)| !entry.is_dir());
    files.map(|(path, entry)| (path.clone(), entry.clone())).collect()
}
