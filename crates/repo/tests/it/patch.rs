use std::fs;

use proofmark_record::{Blobs, Changes, Entry, Tree};
use proofmark_repo::{Binary, Error, Sources, apply_patch, diff, diff_inputs};
use proptest::prelude::*;

use crate::{
    support::{commit, folder, git, git_bytes, lay_out, on_disk, path, read, write},
    trees::{edited, edits, seeded},
};

fn sources_of(tree: &Tree, blobs: &Blobs) -> Sources {
    let mut sources = Sources::default();
    for hash in tree.hashes() {
        sources.insert(blobs[&hash].clone());
    }
    sources
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn git_and_we_both_apply_a_diff_byte_for_byte(first in edits(), second in edits()) {
        let mut blobs = Blobs::new();
        let base = edited(&Tree::default(), &first, &mut blobs);
        let after = edited(&base, &second, &mut blobs);
        let changes = base.changes_to(&after);
        let needed = diff_inputs(&base, &changes).iter().map(|hash| (*hash, blobs[hash].clone())).collect();
        let patch = diff(&base, &changes, &needed, Binary::Patch).unwrap();

        let (dir, outside) = (on_disk(&base, &blobs), folder(&[("patch", &patch)]));
        git(dir.path(), &["apply", "--allow-empty", outside.path().join("patch").to_str().unwrap()]);
        prop_assert_eq!(read(dir.path()).0, after, "{}", patch);
        let applied = apply_patch(&base, patch.as_bytes(), &mut sources_of(&base, &blobs));
        prop_assert_eq!(applied.unwrap(), changes, "{}", patch);
    }
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn a_patch_that_git_wrote_gives_the_exact_changes(first in edits(), second in edits()) {
        let mut blobs = Blobs::new();
        let base = edited(&Tree::default(), &first, &mut blobs);
        let after = edited(&base, &second, &mut blobs);
        let (old, new) = (on_disk(&base, &blobs), folder(&[]));
        commit(old.path());
        fs::rename(old.path().join(".git"), new.path().join(".git")).unwrap();
        lay_out(new.path(), &(&after).into(), &blobs);
        git(new.path(), &["add", "-A"]);
        let patch = git_bytes(new.path(), &["diff", "--cached", "--binary", "-C", "-C"]);

        let applied = apply_patch(&base, &patch, &mut sources_of(&base, &blobs));
        prop_assert_eq!(applied.unwrap(), base.changes_to(&after), "{}", patch.escape_ascii());
    }
}

fn diff_of(before: &[u8], after: &[u8], binary: Binary) -> String {
    let [base, new] =
        [before, after].map(|bytes| Tree::from_iter([(path("f"), Entry::file(bytes, 0o644))]));
    let mut sources = Sources::default();
    let hashes = [before, after].map(|bytes| sources.insert(bytes.to_vec()));
    diff(&base, &base.changes_to(&new), &sources.read_all(&hashes).unwrap(), binary).unwrap()
}

fn applied(files: &[(&str, &str)], patch: &[u8]) -> Result<Changes, Error> {
    let dir = folder(files);
    let (base, mut sources) = read(dir.path());
    apply_patch(&base, patch, &mut sources)
}

#[test]
fn a_text_change_reads_as_git_would_write_it() {
    let (before, after) = ("1\n2\n3\n4\n5\n6\n7\n8\n9", "1\n2\n3\n4\n5\n6\n7\n8\nnine\n");
    let dir = folder(&[("f", before)]);
    commit(dir.path());
    write(dir.path(), "f", after);
    let ours = diff_of(before.as_bytes(), after.as_bytes(), Binary::Patch);
    assert_eq!(ours.trim(), git(dir.path(), &["diff"]));
}

#[test]
fn a_mentioned_binary_takes_one_line() {
    let patch = diff_of(b"text\n", &[0; 5000], Binary::Mention);
    assert_eq!(patch.lines().skip(2).collect::<Vec<_>>(), ["Binary files a/f and b/f differ"]);
}

#[test]
fn files_that_defeat_the_search_still_get_a_right_patch() {
    let noise = |seed: u64| {
        let states = std::iter::successors(Some(seed), |n| Some(n * 48_271 % 0x7fff_ffff));
        states.take(100_000).map(|n| format!("{}\n", n % 40)).collect::<String>()
    };
    let (before, after) = (noise(1), noise(2));
    let patch = diff_of(before.as_bytes(), after.as_bytes(), Binary::Patch);
    let changes = applied(&[("f", &before)], patch.as_bytes()).unwrap();
    assert_eq!(changes.hashes(), [proofmark_record::Hash::of(after.as_bytes())]);
}

#[test]
fn a_binary_delta_from_git_applies() {
    let states = std::iter::successors(Some(1u64), |n| Some(n * 48_271 % 0x7fff_ffff));
    let mut bytes: Vec<_> = states.take(200_000).map(|n| n as u8).collect();
    let dir = folder(&[]);
    write(dir.path(), "f", &bytes);
    commit(dir.path());
    let (base, on_disk) = read(dir.path());
    let mut sources = sources_of(&base, &on_disk.read_all(&base.hashes()).unwrap());
    bytes.splice(150_000..150_010, *b"changed");
    write(dir.path(), "f", &bytes);

    let patch = git(dir.path(), &["diff", "--binary"]) + "\n\n";
    assert!(patch.contains("\ndelta "));
    let changes = apply_patch(&base, patch.as_bytes(), &mut sources).unwrap();
    assert_eq!(sources.read(changes.hashes()[0]).unwrap(), bytes);
}

#[test]
fn a_binary_hunk_with_lines_missing_is_refused() {
    let bytes: Vec<_> = (0..=255).collect();
    let patch = diff_of(b"old\n", &bytes, Binary::Patch);
    let mut lines: Vec<_> = patch.split_inclusive('\n').collect();
    lines.drain(6..lines.iter().position(|line| *line == "\n").unwrap());
    let error = applied(&[("f", "old\n")], lines.concat().as_bytes()).unwrap_err();
    assert!(error.to_string().contains("damaged"), "{error}");
}

#[test]
fn a_mailed_patch_and_a_plain_one_apply() {
    let dir = folder(&[("f", "old\n")]);
    commit(dir.path());
    write(dir.path(), "f", "new\n");
    commit(dir.path());
    let mailed = git_bytes(dir.path(), &["format-patch", "-1", "--stdout"]);
    let plain = b"--- f.orig\t2024-01-01\n+++ f\t2024-01-02\n@@ -1 +1 @@\n-old\n+new\n";
    let wanted = Changes::from_iter([(path("f"), Some(Entry::file(b"new\n", 0o644)))]);
    assert_eq!(applied(&[("f", "old\n")], &mailed).unwrap(), wanted);
    assert_eq!(applied(&[("f", "old\n")], plain).unwrap(), wanted);
}

#[test]
fn a_patch_that_cannot_apply_says_why() {
    let create = |name| format!("--- /dev/null\n+++ b/{name}\n@@ -0,0 +1 @@\n+x\n");
    let edit = "--- a/f\n+++ b/f\n@@ -1 +1 @@\n";
    for (patch, why) in [
        (format!("{edit}-other\n+new\n"), "`f` does not match"),
        (format!("{edit}-old\n+new\n+more\n@@ -5 +6 @@\n-a\n+b\n"), "miscounted"),
        (format!("{edit}-old\n"), "malformed"),
        ("--- a/g\n+++ b/g\n@@ -1 +1 @@\n-a\n+b\n".into(), "`g` does not exist"),
        ("--- a/d/e\n+++ /dev/null\n@@ -1 +0,0 @@\n-1\n".into(), "holds more"),
        (create("f"), "`f` already exists"),
        (create("d"), "`d` is a folder"),
        (create("f/x"), "lies inside `f`"),
        (create("../x"), "not a plain relative path"),
        (create(".git/config"), "repository's own"),
        (
            "diff --git a/f b/f\nBinary files a/f and b/f differ\n".into(),
            "does not hold its content",
        ),
        (
            format!("diff --git a/m b/m\nnew file mode 160000\n{}", create("m")),
            "`m` is a git submodule",
        ),
        ("just words\n".into(), "malformed"),
    ] {
        let error = applied(&[("f", "old\n"), ("d/e", "1\n2\n")], patch.as_bytes()).unwrap_err();
        assert!(error.to_string().contains(why), "{patch}\n{error}");
    }
}
