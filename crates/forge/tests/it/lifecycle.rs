//! The life of a proposal, which is the same on every kind of forge.

use proofmark_forge::{Forge, Proposal, Proposed, PullRequest, State};

use crate::bench::{Bench, opened, proposal};

const FIX: &str = "bot/fix";

/// `end` closes or merges a pull request as a person would, and deletes a merged one's branch.
pub async fn check(bench: &Bench, forge: &Forge, end: impl AsyncFn(&PullRequest, State)) {
    let before = bench.users_work();
    let propose = async |proposal: &Proposal| forge.propose(proposal).await.unwrap();

    let mut fix = proposal(FIX, "harness/limit.txt", "2000\n");
    let first = opened(forge.propose(&fix).await);
    assert_eq!((&*first.title, &*first.body), ("Fix the café", "Why:\n\n- a reason"));
    assert_eq!((&*first.branch, &*first.base, first.state), (FIX, "main", State::Open));
    assert_eq!(
        bench.git(&["log", "--format=%H %an %s", "origin/main..origin/bot/fix"]),
        format!("{} Proofmark Fix the café", first.commit)
    );

    // The same proposal pushes nothing, even once the base has moved on.
    bench.person_commits("main", "other.txt", "new\n");
    assert_eq!(forge.base().await.unwrap().commit, bench.tip("main"));
    assert!(
        matches!(propose(&fix).await, Proposed::Unchanged(pull) if pull.number == first.number)
    );
    fix.body = "A better reason".into();
    assert!(matches!(propose(&fix).await, Proposed::Updated(pull) if pull.number == first.number));
    assert_eq!(bench.tip(FIX), first.commit);
    assert_eq!(forge.read(first.number).await.unwrap().body, "A better reason");
    let diff = forge.diff(first.number).await.unwrap();
    assert!(
        diff.starts_with("diff --git a/harness/limit.txt") && diff.ends_with("\n+2000\n"),
        "{diff}"
    );

    let mut fix = proposal(FIX, "harness/limit.txt", "9000\n");
    let Proposed::Updated(updated) = propose(&fix).await else { panic!("not updated") };
    assert_eq!((updated.number, &updated.commit), (first.number, &bench.tip(FIX)));
    assert_eq!(bench.git(&["show", "origin/bot/fix:harness/limit.txt"]), "9000");
    assert_eq!(bench.tip("bot/fix^"), bench.tip("main"));

    // A closed one is reported, and followed by a new one only when asked.
    end(&updated, State::Closed).await;
    bench.person_commits("main", "other.txt", "newer\n");
    assert!(matches!(propose(&fix).await, Proposed::Ended(pull) if pull.state == State::Closed));
    fix.again = true;
    let second = opened(forge.propose(&fix).await);
    assert_eq!(bench.tip("bot/fix^"), bench.tip("main"));
    assert!(
        matches!(propose(&fix).await, Proposed::Unchanged(pull) if pull.number == second.number)
    );

    end(&second, State::Merged).await;
    assert_eq!(propose(&fix).await, Proposed::Empty);
    fix.again = false;
    assert!(
        matches!(propose(&fix).await, Proposed::Ended(pull) if pull.state == State::Merged && pull.ended.is_some())
    );

    // A person's commit is never overwritten.
    let third = opened(forge.propose(&proposal("bot/shared", "a.txt", "a")).await);
    bench.person_commits("bot/shared", "b.txt", "b");
    let theirs = bench.tip("bot/shared");
    let outcome = propose(&proposal("bot/shared", "a.txt", "changed")).await;
    assert!(matches!(outcome, Proposed::TakenOver(Some(pull)) if pull.number == third.number));
    assert_eq!(bench.tip("bot/shared"), theirs);

    opened(forge.propose(&proposal("elsewhere/x", "x.txt", "x")).await);
    let listed = forge.list("bot/").await.unwrap();
    let listed: Vec<_> = listed.iter().map(|pull| (pull.number, pull.state)).collect();
    assert_eq!(
        listed,
        [
            (third.number, State::Open),
            (second.number, State::Merged),
            (first.number, State::Closed)
        ]
    );
    assert_eq!(forge.latest("bot/fi").await.unwrap(), None);
    assert!(forge.read(99).await.is_err());
    assert_eq!(bench.users_work(), before);
}
