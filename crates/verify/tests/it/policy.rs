use std::{os::unix::fs::symlink, path::Path};

use proofmark_project::{Task, Tests};
use proofmark_record::{Changes, Entry, Files, Flag, Verdict, ViolationKind};
use proofmark_verify::violations;
use proptest::{prelude::*, test_runner::RngSeed};

use crate::support::{Draft, GONE, Tools, Written, files, path, patterns};

fn draft() -> Draft {
    Draft::new(Tests::Command("true".into()), Tools::System).shipped(&[
        ("src/a", "0123456789"),
        ("payments/rates", "1"),
        ("secret", "1"),
        ("system", "-> /usr"),
        ("src/deep/up", "-> ../.."),
        ("src/near", "-> b/../.."),
    ])
}

fn kinds(task: &Task, work: &Files) -> Vec<ViolationKind> {
    let mut changes = Changes::default();
    changes.extend(&task.workspace, &work.changes);
    let mut kinds: Vec<_> =
        violations(task, &task.workspace, &changes).iter().map(|v| v.kind).collect();
    kinds.dedup();
    kinds
}

#[test]
fn each_rule_refuses_what_it_names_and_no_more() {
    use ViolationKind::*;
    let mut task = draft().task;
    (task.protected, task.unreadable) = (patterns(&["payments/**"]), patterns(&["secret"]));
    task.policy.allowed = patterns(&["src", "payments", "secret"]);
    (task.policy.max_files, task.policy.max_bytes) = (2, 5);
    let table: [(Written<'_>, &[ViolationKind]); 17] = [
        (&[("src/new/b", "12345")], &[]),
        (&[("src/a", GONE), ("src/moved", "0123456789")], &[]),
        (&[("src/a", "123456")], &[TooManyBytes]),
        (&[("src/b", ""), ("src/c", ""), ("src/a", GONE)], &[TooManyFiles]),
        (&[("README", "")], &[OutsideAllowedPaths]),
        (&[("payments/new", "")], &[ProtectedPath]),
        (&[("payments", GONE)], &[ProtectedPath]),
        (&[("payments", "-> src")], &[ProtectedPath]),
        (&[("secret", "2")], &[ProtectedPath]),
        (&[("src/l", "-> ../payments/./rates"), ("src/m", "-> /workspace/src")], &[]),
        (&[("src/l", "-> m"), ("src/m", "-> l")], &[]),
        (&[("src/l", "-> ../..")], &[EscapingLink]),
        (&[("src/l", "-> /workspace2")], &[EscapingLink]),
        (&[("src/l", "-> ../system/bin")], &[EscapingLink]),
        (&[("src/l", "-> deep/up/..")], &[EscapingLink]),
        (&[("src/l", "-> nothing/../../../tmp")], &[EscapingLink]),
        (&[("src/b", "-> ..")], &[EscapingLink]),
    ];
    for (written, expected) in table {
        assert_eq!(kinds(&task, &files(written)), expected, "{written:?}");
    }
}

#[test]
fn folders_are_not_files() {
    let mut task = draft().task;
    (task.policy.allowed, task.policy.max_files) = (patterns(&["src"]), 1);
    let mut work = files(&[("src/a", "")]);
    work.put(path("empty/inside"), Some(Entry::DIR));
    work.put(path("payments"), Some(Entry::Dir { mode: 0o700 }));
    assert_eq!(kinds(&task, &work), []);
}

#[tokio::test]
async fn a_large_binary_fails_before_any_test_and_large_text_does_not() {
    let bench = draft().with(|task| task.policy.max_binary = 8).ready().await;
    let grade = bench.grade(&[("blob", "123456789\0")]).await;
    assert_eq!(
        (grade.verdict, grade.violations[0].kind),
        (Verdict::Fail, ViolationKind::LargeBinary)
    );
    assert!(grade.flags.contains(&Flag::PolicyViolation) && grade.run.is_none());
    assert_eq!(bench.grade(&[("text", "1234567890"), ("small", "\0")]).await.violations, []);
}

fn target() -> impl Strategy<Value = String> {
    let name = prop::sample::select(vec!["..", "..", ".", "a", "b", "l", "m"]);
    prop::collection::vec(name, 1..5).prop_map(|names| names.join("/"))
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_link_escapes_exactly_when_the_kernel_says_so(targets in [target(), target(), target()]) {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path().canonicalize().unwrap().join("1/2/3/4/workspace");
        std::fs::create_dir_all(root.join("a/b")).unwrap();
        let task = Draft::new(Tests::Command("true".into()), Tools::System).shipped(&[("a/b/file", "")]).task;
        let links = ["l", "a/m", "a/b/l"];
        let mut changes = Changes::default();
        for (link, target) in links.iter().zip(&targets) {
            symlink(target, root.join(link)).unwrap();
            changes.set(&task.workspace, &path(link), Some(Entry::Link(target.clone().into())));
        }
        let found = violations(&task, &task.workspace, &changes);
        for link in links {
            if let Ok(real) = Path::canonicalize(&root.join(link)) {
                let named = found.iter().any(|found| found.detail.starts_with(&format!("{link} ")));
                prop_assert_eq!(named, !real.starts_with(&root), "{}", link);
            }
        }
    }
}
