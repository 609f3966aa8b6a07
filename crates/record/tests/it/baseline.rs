use proofmark_record::{Baseline, HarnessStamp, Hash, Subject, TaskBaseline, TaskId, Usd};
use proptest::prelude::*;

fn baseline<'a>(tasks: impl IntoIterator<Item = (&'a str, u32)>) -> Baseline {
    let hash = Hash::of(b"");
    let harness = HarnessStamp { kind: "command".into(), version: "0.1.0".into(), hash };
    let cost_usd = Some(Usd::from(0.25));
    let task = |passes| TaskBaseline {
        passes,
        trials: 5,
        cost_usd,
        task_hash: hash,
        environment_hash: hash,
    };
    Baseline {
        subject: Subject { build: "0.1.0+0".into(), harness, models: Vec::new() },
        source: Some("harness".into()),
        repeats: 5,
        tasks: tasks.into_iter().map(|(id, passes)| (TaskId::new(id), task(passes))).collect(),
    }
}

#[test]
fn a_flaw_is_reported_at_its_line() {
    let text = baseline([("a", 1), ("b", 2)]).to_json();
    for (from, to, line, cause) in [
        (r#""format": 1"#, r#""format": 2, "tasks": 0"#, 2, "newer format 2"),
        (r#""format": 1"#, r#""format": "1""#, 2, "malformed"),
        (r#""repeats": 5"#, r#""repeats": 0"#, 7, "must be 1 to 1000"),
        (r#""passes":2"#, r#""passes":6"#, 10, "`b` has 6 passes in 5 trials"),
        (r#""passes":1"#, r#""passes":-1"#, 9, "malformed"),
        (r#""trials":5"#, r#""trials":4000000000"#, 9, "more than 1000 trials"),
        ("0.25", "-0.25", 9, "negative cost"),
        (r#""id":"b""#, r#""id":"a""#, 10, "listed twice"),
        (r#"    {"id":"b""#, "<<<<<<< HEAD\n", 10, "merge conflict"),
        ("\n  ]\n}\n", "", 10, "malformed"),
    ] {
        let error = Baseline::parse(&text.replacen(from, to, 1)).unwrap_err();
        assert!(error.line == line && error.cause.contains(cause), "{to}: {error}");
    }
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn any_ids_survive_the_file_on_a_line_each(
        tasks in prop::collection::btree_map(any::<String>(), 0..=5_u32, 1..5),
    ) {
        let written = baseline(tasks.iter().map(|(id, &passes)| (id.as_str(), passes)));
        let text = written.to_json();
        prop_assert_eq!(text.lines().count(), 10 + tasks.len());
        prop_assert_eq!(Baseline::parse(&text), Ok(written));
    }
}
