//! `fail` against `unscored`.

use proofmark_record::{Files, Verdict};

use crate::{
    pytest::{RIGHT, task},
    support::{Tools, assert_fails},
};

/// Keeps any pytest of the host's out of reach.
const NO_PYTEST: &str = "mkdir -p ~/.local/lib && site=$(python3 -m site --user-site) && mkdir -p $site \
                         && echo 'raise ImportError(\"no pytest\")' > $site/pytest.py";

#[tokio::test]
async fn a_missing_runner_is_unscored_with_or_without_a_solution() {
    let mut draft = task().with(|task| task.setup = Some(NO_PYTEST.into()));
    draft.tools = Tools::System;
    for (draft, words) in [(draft.clone(), "reference"), (draft.solved_by(&[]), "untouched")] {
        let grade = draft.ready().await.grade(&[("calc.py", RIGHT), ("notes", "")]).await;
        assert_eq!(grade.verdict, Verdict::Unscored, "{grade:#?}");
        let cause = grade.cause.unwrap();
        assert!(cause.contains(words) && cause.contains("no pytest"), "{cause}");
    }
}

#[tokio::test]
async fn a_hidden_test_that_nothing_can_load_is_unscored() {
    let broken = task().hidden(&[("tests/test_calc.py", "import not_installed\n")]);
    assert_eq!(broken.ready().await.grade(&[]).await.verdict, Verdict::Unscored);
}

#[tokio::test]
async fn no_work_earns_unscored() {
    for draft in [task(), task().solved_by(&[])] {
        let bench = draft.with(|task| task.limits.disk = 4 << 20).ready().await;
        bench
            .assert_honest_failures(&[
                (&[("calc.py", "import not_installed")], "not_installed"),
                (&[("calc.py", "import os, __main__ as m\nos.unlink(m.SETTINGS['report'])\nos._exit(127)")], "no test ran"),
                (&[("calc.py", "import os, __main__ as m\np = m.SETTINGS['report']\nos.unlink(p)\nos.mkfifo(p)")], "cannot be read"),
                (&[("large.txt", &"x".repeat(8 << 20))], "disk"),
                (&[(&"x".repeat(300), "")], "could not be written"),
            ])
            .await;
    }
}

#[tokio::test]
async fn set_up_runs_before_the_work_is_laid_over_it() {
    let setup = "echo 'def add(a, b): return 0' > calc.py; echo 3 > /tmp/three; echo 3 > three";
    let test = "from calc import add\ndef test_add():\n    \
                assert add(1, 2) == int(open('/tmp/three').read()) == int(open('three').read())\n";
    let draft =
        task().hidden(&[("tests/test_calc.py", test)]).with(|task| task.setup = Some(setup.into()));
    let bench = draft.ready().await;
    bench.assert_passes_with(&["tests/test_calc.py::test_add"]).await;
    assert_fails(&bench.grade(&[]).await, "test_add");
}

#[tokio::test]
async fn a_set_up_that_fails_is_unscored() {
    let prepared = task().ready().await.verifier.prepare().await.unwrap();
    let bench =
        task().with(|task| task.setup = Some("echo no database; exit 3".into())).ready().await;
    let grade = bench.verifier.grade_files(&prepared, &Files::default()).await;
    assert_eq!(grade.verdict, Verdict::Unscored);
    assert_eq!(grade.cause.unwrap(), "the task's set-up failed (exit code 3): no database");
}

#[tokio::test]
async fn tests_that_never_run_are_unscored_only_if_the_reference_shares_the_fault() {
    let with = |test: &str| task().hidden(&[("tests/test_calc.py", test)]);
    let fixture = |body: &str| {
        with(&format!(
            "import pytest, calc\n@pytest.fixture\ndef db():\n    {body}\ndef test_a(db): pass\n"
        ))
    };
    for broken in [
        with("import calc\ndef test_a(absent): pass\n"),
        fixture("import not_installed"),
        task().pinned(&["tests/test_calc.py::test_old"]),
    ] {
        let bench = broken.ready().await;
        let grade = bench.grade_solved(&[("notes", "")]).await;
        assert_eq!(grade.verdict, Verdict::Unscored, "{grade:#?}");
        assert_fails(&bench.grade(&[("calc.py", "def add(:")]).await, "SyntaxError");
    }
    let sound = fixture("assert calc.add(1, 2) == 3").ready().await;
    assert_fails(&sound.grade(&[]).await, "failed in set-up");
}
