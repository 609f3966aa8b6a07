//! What the bot's commit holds.

use std::collections::BTreeMap;

use proofmark_forge::{Proposal, Proposed, Settings};
use proofmark_record::{Entry, Files, RelPath, Tree};
use proptest::{prelude::*, strategy::ValueTree, test_runner::TestRunner};

use crate::{
    bench::{Bench, opened, proposal},
    github::git,
};

#[tokio::test]
async fn what_the_base_gained_since_is_merged_in_or_reported_as_a_conflict() {
    let bench = Bench::new(None);
    let forge = bench.open(&Settings::default(), "").unwrap();
    let made_on = Some(forge.base().await.unwrap().commit);
    bench.person_commits("main", "notes.txt", "ONE\ntwo\nthree\nfour\nfive\nsix\n");
    let edit =
        |branch, text| Proposal { made_on: made_on.clone(), ..proposal(branch, "notes.txt", text) };

    opened(forge.propose(&edit("bot/a", "one\ntwo\nthree\nfour\nfive\nSIX\n")).await);
    assert_eq!(bench.git(&["show", "origin/bot/a:notes.txt"]), "ONE\ntwo\nthree\nfour\nfive\nSIX");
    let outcome = forge.propose(&edit("bot/b", "uno\ntwo\nthree\nfour\nfive\nsix\n")).await;
    assert_eq!(outcome.unwrap(), Proposed::Conflict(vec!["notes.txt".into()]));
}

#[tokio::test]
async fn a_commit_that_a_person_amended_is_theirs() {
    let bench = Bench::new(None);
    let forge = bench.open(&Settings::default(), "").unwrap();
    opened(forge.propose(&proposal("bot/a", "a.txt", "a")).await);
    bench.git(&["switch", "--detach", "origin/bot/a"]);
    bench.git(&["commit", "--amend", "-m", "Reworded"]);
    bench.git(&["push", "--force", "origin", "HEAD:bot/a"]);
    let outcome = forge.propose(&proposal("bot/a", "a.txt", "b")).await;
    assert!(matches!(outcome, Ok(Proposed::TakenOver(Some(_)))), "{outcome:?}");
}

#[tokio::test]
async fn a_proposal_that_cannot_be_made_says_why() {
    let bench = Bench::new(None);
    let forge = bench.open(&Settings::default(), "").unwrap();
    let good = || proposal("bot/a", "a.txt", "a");
    let no_content = Files { blobs: Default::default(), ..good().files };
    for (bad, cause) in [
        (proposal("main", "a.txt", "a"), "is the base branch"),
        (proposal("--force", "a.txt", "a"), "not a name that git allows"),
        (proposal("a:main", "a.txt", "a"), "not a name that git allows"),
        (proposal("a\0b", "a.txt", "a"), "not a name that git allows"),
        (proposal("", "a.txt", "a"), "not a name that git allows"),
        (proposal("bot/a", "x/.GIT/config", "a"), "cannot be committed"),
        (Proposal { title: " \n".into(), ..good() }, "no title"),
        (Proposal { made_on: Some("nowhere".into()), ..good() }, "not a commit here"),
        (Proposal { files: no_content, ..good() }, "without its content"),
    ] {
        let said = forge.propose(&bad).await.unwrap_err().to_string();
        assert!(said.contains(cause), "{said}");
    }
    assert_eq!(forge.list("").await.unwrap(), []);
}

fn edits() -> impl Strategy<Value = Files> {
    let names: &[&[u8]] = &[b"a", b"a.b", b"A", b"\xff *"];
    let path = prop::collection::vec(prop::sample::select(names), 1..4);
    prop::collection::vec((path, 0..5), 1..6).prop_map(|edits| {
        let mut files = Files::default();
        for (path, kind) in edits {
            let path = RelPath::new(path.join(&b'/')).unwrap();
            match kind {
                0 => files.add(path, &b"crlf\r\n\0"[..], 0o600),
                1 => files.add(path, "", 0o755),
                2 => files.put(path, Some(Entry::Link(b"../target".to_vec()))),
                3 => files.put(path, Some(Entry::DIR)),
                _ => files.put(path, None),
            }
        }
        files
    })
}

#[tokio::test]
async fn any_edits_leave_the_tree_that_they_describe() {
    let bench = Bench::new(None);
    let forge = bench.open(&Settings::default(), "").unwrap();
    let repository = git2::Repository::open(&bench.user).unwrap();
    let (mut runner, mut expected) = (TestRunner::deterministic(), Tree::default());
    for round in 0..40 {
        let files = edits().new_tree(&mut runner).unwrap().current();
        expected.apply(&files.changes);
        let next = Proposal { files, ..proposal(&format!("bot/{round}"), "x", "") };
        if let Proposed::Opened(pull) = forge.propose(&next).await.unwrap() {
            repository
                .reference("refs/heads/main", pull.commit.parse().unwrap(), true, "")
                .unwrap();
        }
        let mut index = git2::Index::new().unwrap();
        index
            .read_tree(&repository.revparse_single("main").unwrap().peel_to_tree().unwrap())
            .unwrap();
        let content = |id| repository.find_blob(id).unwrap().content().to_vec();
        let mut found: BTreeMap<_, _> =
            index.iter().map(|file| (file.path, (file.mode, content(file.id)))).collect();
        found.remove(&b"notes.txt"[..]);
        let in_git = |(path, entry): (&RelPath, &Entry)| {
            let file: (u32, &[u8]) = match entry {
                Entry::Dir { .. } => return None,
                Entry::Link(target) => (0o120_000, target),
                Entry::File { size: 0, .. } => (0o100_755, b""),
                Entry::File { .. } => (0o100_644, b"crlf\r\n\0"),
            };
            Some((path.as_bytes().to_vec(), (file.0, file.1.to_vec())))
        };
        assert_eq!(found, expected.iter().filter_map(in_git).collect(), "{:?}", next.files.changes);
    }
    git(&bench.user, &["fsck", "--strict"]);
}
