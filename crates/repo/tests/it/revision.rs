use std::{
    fs::{self, Permissions},
    os::unix::fs::{PermissionsExt, symlink},
    path::Path,
};

use proofmark_repo::{Checkout, Error, Sources, head_revision, read_revision};

use crate::support::{commit, folder, git, names, path, read, write};

/// The content of the file `f` at `rev`.
fn content(url: &str, rev: &str, cache: &Path) -> Result<String, Error> {
    let mut sources = Sources::default();
    let tree = read_revision(url, rev, cache, &mut sources)?;
    let bytes = sources.read(tree.get(&path("f")).unwrap().hash().unwrap())?;
    Ok(String::from_utf8(bytes.to_vec()).unwrap())
}

fn url(dir: &Path) -> String {
    format!("file://{}", dir.display())
}

#[test]
fn a_revision_reads_as_its_checkout_did() {
    let (dir, cache) = (folder(&[("d/crlf", "a\r\n"), ("run", "")]), folder(&[]));
    (0..100).for_each(|n| write(dir.path(), &format!("many/{n}"), n.to_string()));
    fs::set_permissions(dir.path().join("run"), Permissions::from_mode(0o755)).unwrap();
    symlink("d", dir.path().join("link")).unwrap();
    assert_eq!(head_revision(dir.path()), None);
    let first = commit(dir.path());
    let (checkout, on_disk) = read(dir.path());
    let blobs = on_disk.read_all(&checkout.hashes()).unwrap();
    write(dir.path(), "run", "the later fix");
    let second = commit(dir.path());

    let mut sources = Sources::default();
    let tree =
        read_revision(dir.path().to_str().unwrap(), &first, cache.path(), &mut sources).unwrap();
    assert_eq!(tree, checkout);
    assert_eq!(sources.read_all(&tree.hashes()).unwrap(), blobs);
    assert_eq!(head_revision(&dir.path().join("d")), Some(second));
}

#[test]
fn a_remote_branch_is_fetched_again_but_a_commit_or_tag_works_offline() {
    let (dir, cache) = (folder(&[("f", "one")]), folder(&[]));
    let (url, cache) = (url(dir.path()), cache.path());
    let first = commit(dir.path());
    git(dir.path(), &["tag", "-a", "v1", "-m", "One"]);
    assert_eq!(content(&url, "main", cache).unwrap(), "one");
    write(dir.path(), "f", "two");
    commit(dir.path());
    assert_eq!(content(&url, "main", cache).unwrap(), "two");
    assert_eq!(content(&url, "HEAD", cache).unwrap(), "two");
    assert_eq!(content(&url, "HEAD~1", cache).unwrap(), "one");
    assert!(matches!(content(&url, "v2", cache), Err(Error::NoRevision(_))));

    drop(dir);
    for rev in [&first, &first[..8], "v1"] {
        assert_eq!(content(&url, rev, cache).unwrap(), "one");
    }
    assert!(matches!(content(&url, "main", cache), Err(Error::Fetch(_))));
}

#[test]
fn a_remote_commit_on_no_branch_is_found_by_its_id_or_its_ref() {
    let dir = folder(&[("f", "main")]);
    commit(dir.path());
    write(dir.path(), "f", "pull");
    let pull = commit(dir.path());
    git(dir.path(), &["update-ref", "refs/pull/1/head", &pull]);
    git(dir.path(), &["update-ref", "refs/heads/main", "HEAD~1"]);
    for rev in [&pull, "refs/pull/1/head"] {
        assert_eq!(content(&url(dir.path()), rev, folder(&[]).path()).unwrap(), "pull");
    }
}

#[test]
fn an_address_cannot_name_a_program_nor_a_revision_an_option() {
    let (dir, cache) = (folder(&[("f", "")]), folder(&[]));
    commit(dir.path());
    let error = content("ext::true", "main", cache.path()).unwrap_err();
    assert!(error.to_string().contains("not allowed"), "{error}");
    assert!(matches!(content(&url(dir.path()), "--help", cache.path()), Err(Error::NoRevision(_))));
}

#[test]
fn a_submodule_is_refused_by_name() {
    let dir = folder(&[("f", "")]);
    let id = commit(dir.path());
    git(dir.path(), &["update-index", "--add", "--cacheinfo", &format!("160000,{id},vendor/lib")]);
    git(dir.path(), &["commit", "-qm", "Add"]);
    let error = content(dir.path().to_str().unwrap(), "HEAD", dir.path()).unwrap_err();
    assert!(error.to_string().starts_with("`vendor/lib` is a git submodule"), "{error}");
}

#[test]
fn an_export_holds_one_folder_and_all_that_its_links_lead_to_with_no_filter() {
    let files = [
        ("a/file", "x\n"),
        ("b/shared", "y\n"),
        ("c/unrelated", ""),
        (".gitattributes", "* text eol=crlf\n"),
    ];
    let (dir, into) = (folder(&files), folder(&[]));
    for (link, target) in
        [("a/b", "../b"), ("b/back", "../a"), ("a/self", "self"), ("a/out", "../../x")]
    {
        symlink(target, dir.path().join(link)).unwrap();
    }
    let commit = commit(dir.path());
    let checkout = Checkout::above(&dir.path().join("a")).unwrap();
    checkout.export(&commit, "a".as_ref(), into.path()).unwrap();
    assert_eq!(
        names(&read(into.path()).0),
        ["a", "a/b", "a/file", "a/out", "a/self", "b", "b/back", "b/shared"]
    );
    assert_eq!(fs::read(into.path().join("a/b/shared")).unwrap(), b"y\n");
}
