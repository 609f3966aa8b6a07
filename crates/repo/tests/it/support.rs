//! Folders on disk, and the `git` program with no one's settings.

use std::{
    ffi::OsStr,
    fs,
    os::unix::{
        ffi::OsStrExt,
        fs::{PermissionsExt, symlink},
    },
    path::Path,
    process::Command,
};

use proofmark_record::{Blobs, Changes, Entry, RelPath, Tree};
use proofmark_repo::{Sources, read_folder};
use tempfile::TempDir;

pub fn path(text: &str) -> RelPath {
    RelPath::new(text).unwrap()
}

pub fn git_bytes(dir: &Path, args: &[&str]) -> Vec<u8> {
    let output = Command::new("git")
        .args(args)
        .current_dir(dir)
        .env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap())
        .env("GIT_CONFIG_NOSYSTEM", "1")
        .env("GIT_CEILING_DIRECTORIES", dir.parent().unwrap())
        .envs(["GIT_AUTHOR_NAME", "GIT_COMMITTER_NAME"].map(|name| (name, "Test")))
        .env("EMAIL", "test@example.invalid")
        .output()
        .expect("git is installed");
    assert!(output.status.success(), "git {args:?}: {}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

pub fn git(dir: &Path, args: &[&str]) -> String {
    String::from_utf8_lossy(&git_bytes(dir, args)).trim().to_owned()
}

/// Commits all of `dir`, making it a repository if need be, and returns the commit's id.
pub fn commit(dir: &Path) -> String {
    git(dir, &["init", "-q", "-b", "main", "--template="]);
    git(dir, &["add", "-A", "-f"]);
    git(dir, &["commit", "-q", "--allow-empty", "-m", "Work"]);
    git(dir, &["rev-parse", "HEAD"])
}

pub fn write(dir: &Path, name: &str, content: impl AsRef<[u8]>) {
    let place = dir.join(name);
    fs::create_dir_all(place.parent().unwrap()).unwrap();
    fs::write(place, content).unwrap();
}

pub fn folder(files: &[(&str, &str)]) -> TempDir {
    let dir = TempDir::new().unwrap();
    files.iter().for_each(|(name, content)| write(dir.path(), name, content));
    dir
}

/// Writes what `changes` adds.
pub fn lay_out(dir: &Path, changes: &Changes, blobs: &Blobs) {
    for (path, entry) in changes.iter() {
        let place = dir.join(path.as_path());
        match entry.unwrap() {
            Entry::Dir { .. } => fs::create_dir(place).unwrap(),
            Entry::Link(target) => symlink(OsStr::from_bytes(target), place).unwrap(),
            Entry::File { hash, mode, .. } => {
                fs::write(&place, &blobs[hash]).unwrap();
                fs::set_permissions(place, fs::Permissions::from_mode(*mode)).unwrap();
            }
        }
    }
}

pub fn on_disk(tree: &Tree, blobs: &Blobs) -> TempDir {
    let dir = TempDir::new().unwrap();
    lay_out(dir.path(), &tree.into(), blobs);
    dir
}

pub fn read(dir: &Path) -> (Tree, Sources) {
    let mut sources = Sources::default();
    (read_folder(dir, &|_| false, &mut sources).unwrap(), sources)
}

pub fn names(tree: &Tree) -> Vec<String> {
    tree.iter().map(|(path, _)| path.to_string()).collect()
}
