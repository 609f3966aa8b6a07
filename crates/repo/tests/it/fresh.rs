use std::path::Path;

use proofmark_record::{Blobs, Tree};
use proofmark_repo::fresh_repository;
use proptest::prelude::*;

use crate::{
    support::{commit, folder, git, lay_out, on_disk, read, write},
    trees::{edited, edits, seeded},
};

fn start_repository(dir: &Path, excludes: &[String]) {
    let (tree, sources) = read(dir);
    let blobs = sources.read_all(&tree.hashes()).unwrap();
    let files = fresh_repository(&tree, &blobs, excludes).unwrap();
    assert_eq!(files.changes, fresh_repository(&tree, &blobs, excludes).unwrap().changes);
    lay_out(dir, &files.changes, &files.blobs);
}

fn assert_sound(dir: &Path) {
    assert_eq!(git(dir, &["fsck", "--full", "--strict", "--unreachable"]), "");
    assert_eq!(git(dir, &["status", "--porcelain", "--branch"]), "## main");
    assert_eq!(git(dir, &["rev-list", "--all", "--count"]), "1");
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn any_tree_becomes_the_one_clean_commit_that_git_would_make(edits in edits()) {
        let mut blobs = Blobs::new();
        let tree = edited(&Tree::default(), &edits, &mut blobs);
        let (ours, gits) = (on_disk(&tree, &blobs), on_disk(&tree, &blobs));
        start_repository(ours.path(), &[]);
        commit(gits.path());

        assert_sound(ours.path());
        let root = |dir| git(dir, &["rev-parse", "HEAD^{tree}"]);
        prop_assert_eq!(root(ours.path()), root(gits.path()));
        let count = |dir| git(dir, &["cat-file", "--batch-all-objects", "--batch-check"]).lines().count();
        prop_assert_eq!(count(ours.path()), count(gits.path()));
    }
}

#[test]
fn an_empty_tree_makes_a_sound_repository() {
    let dir = folder(&[]);
    start_repository(dir.path(), &[]);
    assert_sound(dir.path());
}

#[test]
fn many_files_and_a_large_one_make_a_sound_repository() {
    let dir = folder(&[]);
    (0..500).for_each(|n| write(dir.path(), &format!("{}/{n}", n % 7), (n % 400).to_string()));
    let noise = std::iter::successors(Some(1u64), |n| Some(n * 48_271 % 0x7fff_ffff));
    write(dir.path(), "large", noise.take(300_000).map(|n| n as u8).collect::<Vec<_>>());
    start_repository(dir.path(), &[]);
    assert_sound(dir.path());
    assert_eq!(git(dir.path(), &["ls-files"]).lines().count(), 501);
}

#[test]
fn ignored_and_converted_files_are_committed_as_they_are() {
    let dir = folder(&[
        (".gitignore", "*.log\n"),
        (".gitattributes", "* text eol=lf ident\n"),
        ("kept.log", "$Id: 1 $\r\n"),
    ]);
    start_repository(dir.path(), &[]);
    assert_sound(dir.path());
    assert_eq!(git(dir.path(), &["cat-file", "-s", "HEAD:kept.log"]), "10");
}

#[test]
fn an_agent_can_commit_and_sees_no_excluded_file() {
    let dir = folder(&[("a.py", "old\n")]);
    start_repository(dir.path(), &["__pycache__".into()]);
    write(dir.path(), "a.py", "new\n");
    write(dir.path(), "__pycache__/a.pyc", "");
    assert_eq!(git(dir.path(), &["status", "--porcelain"]), "M a.py");
    git(dir.path(), &["commit", "-qam", "Fix"]);
    assert_eq!(git(dir.path(), &["log", "-1", "--format=%ae"]), "developer@example.invalid");
}
