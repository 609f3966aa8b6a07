use std::{
    fs::{self, File, Permissions},
    io,
    os::unix::fs::{PermissionsExt, symlink},
    process::Command,
};

use futures::executor::block_on;
use proofmark_record::{Contents, Entry, Hash};
use proofmark_repo::{
    Error, MAX_DEPTH, MAX_FILE_BYTES, Sources, is_ignored_by_git, prune_folders, read_folder,
};

use crate::support::{commit, folder, git, names, path, read, write};

fn refusal(dir: &tempfile::TempDir) -> Error {
    read_folder(dir.path(), &|_| false, &mut Sources::default()).unwrap_err()
}

#[test]
fn links_are_kept_and_repositories_and_skipped_paths_are_not() {
    let dir = folder(&[("a/.git/HEAD", ""), (".git", ""), ("a/f", ""), ("skipped/f", "")]);
    symlink("a", dir.path().join("link")).unwrap();
    let tree =
        read_folder(dir.path(), &|at| *at == path("skipped"), &mut Sources::default()).unwrap();
    assert_eq!(names(&tree), ["a", "a/f", "link"]);
    assert_eq!(tree.get(&path("link")), Some(&Entry::Link(b"a".to_vec())));
}

#[test]
fn modes_do_not_depend_on_the_umask() {
    let dir = folder(&[("d/plain", ""), ("script", "")]);
    for (name, mode) in [("d", 0o700), ("d/plain", 0o660), ("script", 0o700)] {
        fs::set_permissions(dir.path().join(name), Permissions::from_mode(mode)).unwrap();
    }
    let entries: Vec<_> = read(dir.path()).0.iter().map(|(_, entry)| entry.clone()).collect();
    assert_eq!(entries, [Entry::DIR, Entry::file(b"", 0o644), Entry::file(b"", 0o755)]);
}

#[test]
fn each_of_many_files_keeps_its_own_content() {
    let dir = folder(&[]);
    (0..300).for_each(|n| write(dir.path(), &n.to_string(), n.to_string()));
    let (tree, sources) = read(dir.path());
    let blobs = block_on(sources.fetch(&tree.hashes())).unwrap();
    assert_eq!(tree.len(), 300);
    for (path, entry) in tree.iter() {
        assert_eq!(blobs[&entry.hash().unwrap()], path.as_bytes());
    }
}

#[test]
fn a_file_edited_since_it_was_read_is_named() {
    let dir = folder(&[("notes.txt", "old")]);
    let (tree, sources) = read(dir.path());
    write(dir.path(), "notes.txt", "new");
    let error = block_on(sources.fetch(&tree.hashes())).unwrap_err();
    assert!(error.to_string().contains("notes.txt changed"), "{error}");
    let unknown = block_on(sources.fetch(&[Hash::of(b"other")])).unwrap_err();
    assert_eq!(unknown.kind(), io::ErrorKind::NotFound);
}

#[test]
fn a_pipe_is_refused_and_not_opened() {
    let dir = folder(&[]);
    assert!(Command::new("mkfifo").arg(dir.path().join("pipe")).status().unwrap().success());
    assert!(matches!(refusal(&dir), Error::Special(place) if place.ends_with("pipe")));
}

#[test]
fn a_tree_past_a_limit_is_refused_before_it_is_read() {
    let deep = folder(&[(&("d/".repeat(MAX_DEPTH) + "f"), "")]);
    assert!(refusal(&deep).to_string().contains("folders deep"));
    let sparse = |sizes: &[u64]| {
        let dir = folder(&[]);
        for (n, size) in sizes.iter().enumerate() {
            File::create(dir.path().join(n.to_string())).unwrap().set_len(*size).unwrap();
        }
        refusal(&dir).to_string()
    };
    assert_eq!(sparse(&[MAX_FILE_BYTES + 1]), "`0` is larger than 1 GiB");
    assert_eq!(sparse(&[MAX_FILE_BYTES; 5]), "the files add up to more than 4 GiB");
}

#[test]
fn only_the_folders_that_a_removal_emptied_are_pruned() {
    let dir = folder(&[("a/b/c/gone", ""), ("a/kept", "")]);
    fs::create_dir(dir.path().join("empty")).unwrap();
    let (mut tree, gone) = (read(dir.path()).0, path("a/b/c/gone"));
    tree.remove(&gone);
    prune_folders(&mut tree, [&gone]);
    assert_eq!(names(&tree), ["a", "a/kept", "empty"]);
}

#[test]
fn a_folder_counts_as_ignored_only_for_its_own_sake_and_if_untracked() {
    let dir =
        folder(&[(".gitignore", "node_modules/\n/scratch\n"), ("shipped/node_modules/x", "")]);
    commit(dir.path());
    for name in ["node_modules/x", "a/node_modules/x", "a/target/x", "scratch/target/x"] {
        write(dir.path(), name, "");
    }
    assert_eq!(git(dir.path(), &["status", "--porcelain", "-uall"]), "?? a/target/x");
    let ignored = |name| is_ignored_by_git(&dir.path().join(name));
    assert!(ignored("node_modules") && ignored("a/node_modules"));
    assert!(!ignored("a/target") && !ignored("shipped/node_modules") && !ignored("scratch/target"));
}
