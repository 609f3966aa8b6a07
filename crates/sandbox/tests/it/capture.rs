//! Snapshots: whatever is done to a workspace is captured, and restored, exactly.

use proofmark_record::{Blobs, Changes, Entry, Files, Patterns, Tree};
use proofmark_sandbox::{Care, Error, FileError, NativeOptions, Provider, Sandbox, Template};
use proptest::{
    prelude::*,
    strategy::ValueTree,
    test_runner::{Config, RngAlgorithm, TestRng, TestRunner},
};

use crate::{conformance::has_no_privileges, native, ok, path, run, seed};

/// Names as bash writes them: with a space, a newline, a leading dash, an accent and a byte that is not UTF-8.
const NAMES: &[&str] = &["a", "b", "a.b", r"c d", r"new\nline", "-x", "é", r"\377"];

/// Describes the workspace with tools that share no code with the guest.
const DESCRIBE: &str = r#"python3 - <<'END'
import hashlib, os, stat
def walk(folder):
    for name in sorted(os.listdir(folder)):
        path = os.path.join(folder, name)
        mode = os.lstat(path).st_mode
        if stat.S_ISLNK(mode):
            print(path, os.readlink(path))
        elif stat.S_ISDIR(mode) and name != b"filler":
            os.chmod(path, 0o700); print(path, oct(mode)); walk(path)
        elif stat.S_ISREG(mode):
            os.chmod(path, 0o600); print(path, oct(mode), hashlib.sha256(open(path, "rb").read()).hexdigest()); os.chmod(path, mode)
walk(b".")
END"#;

fn any_path() -> impl Strategy<Value = String> {
    let name =
        prop_oneof![3 => prop::sample::select(&NAMES[..2]), 1 => prop::sample::select(NAMES)];
    prop::collection::vec(name, 1..4).prop_map(|names| format!("$'./{}'", names.join("/")))
}

/// A shell command that edits the workspace. It may fail, as when it removes what is not there.
fn any_edit() -> impl Strategy<Value = String> {
    let bytes = prop::collection::vec(any::<u8>(), 0..20)
        .prop_map(|bytes| bytes.iter().map(|byte| format!("\\{byte:03o}")).collect::<String>());
    let mode = prop::sample::select(&["0", "111", "444", "555", "600", "755", "777"][..]);
    prop_oneof![
        3 => (any_path(), bytes).prop_map(|(path, bytes)| format!("mkdir -p \"$(dirname {path})\"; rm -rf {path}; printf '{bytes}' > {path}")),
        2 => any_path().prop_map(|path| format!("rm -rf {path}")),
        2 => any_path().prop_map(|path| format!("rm -rf {path}; mkdir -p {path}")),
        2 => (any_path(), any_path()).prop_map(|(from, to)| format!("mv {from} {to}")),
        1 => (any_path(), any_path()).prop_map(|(target, link)| format!("rm -rf {link}; ln -s {target} {link}")),
        1 => (any_path(), any_path()).prop_map(|(target, link)| format!("ln {target} {link}")),
        2 => (any_path(), mode).prop_map(|(path, mode)| format!("chmod {mode} {path}")),
        // Other bytes, with the size and modification time as they were.
        3 => (any_path(), any::<u8>()).prop_map(|(path, byte)| {
            format!("[ -s {path} ] && touch -r {path} /tmp/time && printf '\\{byte:03o}' 1<> {path} && touch -r /tmp/time {path}")
        }),
    ]
}

/// A small tree under the names that edits use, and enough else to be laid out as an overlay if `large`.
fn starting_files(large: bool) -> Files {
    let mut files = Files::default();
    for name in ["a/a/a", "a/a/b", "a/b", "a/c d/é", "a.b", "b/a", "b/b/a", "é"] {
        files.add(path(name), format!("content of {name}\r\n"), 0o644);
    }
    files.put(path("-x"), Some(Entry::Link(b"a/b".to_vec())));
    for index in (0..400).filter(|_| large) {
        files.add(path(&format!("filler/{index}")), index.to_string(), 0o644);
    }
    files
}

async fn template(provider: &Provider, files: Files) -> Template {
    Template {
        workspace: seed(provider, files).await,
        generated: Patterns::new(["cache"]).unwrap(),
        ..Template::new(provider)
    }
}

async fn edits_survive(large: bool) {
    let provider = native(NativeOptions::default()).await;
    let start = starting_files(large);
    let mut base = Tree::default();
    base.apply(&start.changes);
    let template = template(&provider, start.clone()).await;
    let mut runner = TestRunner::new_with_rng(
        Config::default(),
        TestRng::from_seed(RngAlgorithm::ChaCha, &[u8::from(large); 32]),
    );
    let any_steps = prop::collection::vec(prop::collection::vec(any_edit(), 1..5), 1..6);

    for _ in 0..40 {
        let steps = any_steps.new_tree(&mut runner).unwrap().current();
        let sandbox = template.start().await.unwrap();
        let (mut changes, mut blobs): (Changes, Blobs) = (Changes::default(), start.blobs.clone());
        for edits in &steps {
            run(&sandbox, &edits.join("\n")).await;
            let delta = sandbox.snapshot(Care::Quick).await.unwrap();
            changes.extend(&base, &delta.changes);
            blobs.extend(delta.blobs);
        }
        let restored = template.start().await.unwrap();
        restored.apply(&Files { changes, blobs }).await.unwrap();
        assert_eq!(ok(&restored, DESCRIBE).await, ok(&sandbox, DESCRIBE).await, "after {steps:#?}");
    }
}

#[tokio::test]
async fn any_edits_to_a_copied_workspace_survive_capture_and_restore() {
    edits_survive(false).await;
}

#[tokio::test]
async fn any_edits_to_a_large_workspace_survive_capture_and_restore() {
    edits_survive(true).await;
}

/// One sandbox of each kind, after a first snapshot.
async fn both_kinds(extra: &[&str]) -> Vec<Sandbox> {
    let provider = native(NativeOptions::default()).await;
    let mut sandboxes = Vec::new();
    for large in [false, true] {
        let mut files = starting_files(large);
        extra.iter().for_each(|name| files.add(path(name), "shipped", 0o644));
        let sandbox = template(&provider, files).await.start().await.unwrap();
        sandbox.snapshot(Care::Quick).await.unwrap();
        sandboxes.push(sandbox);
    }
    sandboxes
}

async fn changed_files(sandbox: &Sandbox, care: Care) -> Vec<String> {
    let changes = sandbox.snapshot(care).await.unwrap().changes;
    changes
        .iter()
        .filter(|(_, entry)| !entry.is_some_and(Entry::is_dir))
        .map(|(path, _)| path.to_string())
        .collect()
}

#[tokio::test]
async fn git_folders_and_new_generated_files_are_passed_over_but_shipped_ones_count() {
    for sandbox in both_kinds(&["b/cache/shipped"]).await {
        ok(&sandbox, "mkdir .git a/.git cache; touch .git/x a/.git/x cache/x b/cache/new; echo edit > b/cache/shipped").await;
        assert_eq!(changed_files(&sandbox, Care::Quick).await, ["b/cache/shipped"]);
    }
}

#[tokio::test]
async fn a_snapshot_carries_only_what_changed_since_the_last() {
    for sandbox in both_kinds(&[]).await {
        ok(&sandbox, "echo one > one; echo two > two; touch é; chmod +x a.b").await;
        assert_eq!(sandbox.snapshot(Care::Quick).await.unwrap().blobs.len(), 2);
        ok(&sandbox, "echo more >> two").await;
        assert_eq!(changed_files(&sandbox, Care::Thorough).await, ["two"]);
        assert_eq!(changed_files(&sandbox, Care::Thorough).await, [""; 0]);
    }
}

#[tokio::test]
async fn a_write_through_a_mapping_is_found_by_a_thorough_snapshot() {
    for sandbox in both_kinds(&[]).await {
        ok(&sandbox, "touch é; sleep 0.05").await;
        sandbox.snapshot(Care::Quick).await.unwrap();
        ok(&sandbox, "python3 -c \"import mmap; f = open('é', 'r+b'); m = mmap.mmap(f.fileno(), 0); m[0] = m[0] + 1\"").await;
        assert_eq!(changed_files(&sandbox, Care::Thorough).await, ["é"]);
    }
}

#[tokio::test]
async fn a_workspace_too_large_to_capture_is_refused_and_nothing_is_forgotten() {
    for sandbox in both_kinds(&[]).await {
        for excess in ["truncate -s 1T huge", "mkdir -p huge/$(printf 'd/%.0s' $(seq 200))"] {
            ok(&sandbox, &format!("echo $RANDOM$RANDOM >> edit; {excess}")).await;
            let refused = sandbox.snapshot(Care::Quick).await.unwrap_err();
            assert!(
                matches!(refused, Error::Snapshot(FileError::TooLarge))
                    && refused.exhausted().is_some(),
                "{refused}"
            );
            ok(&sandbox, "rm -r huge").await;
            assert_eq!(changed_files(&sandbox, Care::Quick).await, ["edit"]);
        }
    }
}

#[tokio::test]
async fn a_large_workspace_is_an_overlay_where_one_can_be_had_and_grants_nothing() {
    let provider = native(NativeOptions::default()).await;
    let sandbox = template(&provider, starting_files(true)).await.start().await.unwrap();
    let kind = ok(&sandbox, "stat -f -c %T .").await;
    assert_eq!(kind.starts_with("overlay"), provider.overlay().await.is_ok(), "{kind}");
    has_no_privileges(&sandbox).await;
}
