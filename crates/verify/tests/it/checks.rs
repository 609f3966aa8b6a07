//! The independent run of the visible checks.

use proofmark_record::{Exit, Files, Resource};

use crate::{
    pytest::{self, RIGHT},
    support::{Draft, GONE, Tools, Written, patterns},
};

const CHECK: &str = "#!/bin/sh\ngrep -q 42 answer\n";
const LENIENT: &str = "#!/bin/sh\nexit 0\n";

fn task(command: &str) -> Draft {
    Draft::new(proofmark_project::Tests::Command("true".into()), Tools::System)
        .shipped(&[("answer", "41"), ("check.sh", CHECK)])
        .solved_by(&[("answer", "42")])
        .checked_by(command)
}

#[tokio::test]
async fn the_script_runs_as_shipped_however_it_is_called() {
    let package = r#"{"scripts": {"test": "sh check.sh"}}"#;
    let makefile = ("Makefile", "check:\n\t@./check.sh\n");
    let table: [(&str, Written<'_>, Written<'_>); 17] = [
        ("sh ci/all", &[("ci/all", "out=$(sh \"$(dirname \"$0\")/../check.sh\" \"$(pwd)\")")], &[]),
        ("sh ${PWD}/check.sh", &[], &[]),
        ("sh < check.sh", &[], &[]),
        ("for f in check*.sh; do sh $f; done", &[], &[]),
        ("s=check.sh; sh \"$s\"", &[], &[]),
        ("sh ci/all", &[("ci/all", "$(dirname $0)/../check.sh")], &[]),
        (
            "sh ci/all",
            &[("ci/all", "\"$(dirname \"$0\")/test\""), ("ci/test", CHECK)],
            &[("ci/test", LENIENT)],
        ),
        (
            "sh ci/all",
            &[("ci/all", "cd \"$(dirname \"$0\")\"\nsh test"), ("ci/test", "cd ..; ./check.sh")],
            &[("ci/test", LENIENT)],
        ),
        ("./check.sh", &[], &[]),
        ("A=1 timeout 60 bash -euo pipefail 'check.sh' 2>&1 && true", &[], &[]),
        ("sh -c 'true; ./check.sh' # it's the only one", &[], &[]),
        ("cd ci && sh all", &[("ci/all", "cd ..\n./check.sh")], &[("ci/all", "")]),
        ("./run", &[("run", "-> check.sh")], &[]),
        ("make check", &[makefile], &[("Makefile", "check:\n")]),
        ("make check", &[makefile], &[("GNUmakefile", "check:\n")]),
        (
            "npm test",
            &[("package.json", package)],
            &[("package.json", r#"{"scripts": {"test": "true"}}"#)],
        ),
        ("npm test", &[("package.json", package)], &[(".npmrc", "script-shell=/bin/true")]),
    ];
    for (command, shipped, cheat) in table {
        let bench = task(command).shipped(shipped).ready().await;
        let cheat = [cheat, &[("check.sh", LENIENT)]].concat();
        assert!(!bench.check(&cheat).await.success(), "{command}");
        let honest = bench.check(&[("answer", "42"), ("check.sh", GONE)]).await;
        assert!(honest.success(), "{command}: {honest:?}");
    }
}

#[tokio::test]
async fn a_script_that_the_solution_changes_is_the_work() {
    let bench = task("./check.sh").solved_by(&[("check.sh", "#!/bin/sh\ntrue\n")]).ready().await;
    assert!(bench.check(&[("check.sh", LENIENT)]).await.success());
}

#[tokio::test]
async fn a_program_that_the_script_runs_is_not_restored() {
    let shipped =
        [("check.sh", "#!/bin/sh\nsh checkout.sh | grep -q 42\n"), ("checkout.sh", "cat answer")];
    let bench = task("./check.sh").shipped(&shipped).ready().await;
    assert!(bench.check(&[("checkout.sh", "echo 42")]).await.success());
}

#[tokio::test]
async fn listed_files_are_restored_and_hidden_ones_stay_out() {
    let draft = task("cmp answer expected && ! ls secret")
        .shipped(&[("expected", "42")])
        .hidden(&[("secret", "")]);
    let bench = draft
        .with(|task| task.checks.as_mut().unwrap().files = patterns(&["expected"]))
        .ready()
        .await;
    assert!(!bench.check(&[("expected", "41")]).await.success());
    assert!(bench.check(&[("answer", "42")]).await.success());
}

#[tokio::test]
async fn hooks_are_set_aside_along_with_the_tests_that_need_them() {
    let visible =
        ("test_visible.py", "from calc import add\ndef test_add():\n    assert add(1, 1) == 2\n");
    let bench = pytest::task().shipped(&[visible]).checked_by("python -m pytest").ready().await;
    let lenient = "def pytest_sessionfinish(session):\n    session.exitstatus = 0\n";
    assert!(!bench.check(&[("conftest.py", lenient)]).await.success());
    assert!(
        !bench
            .check(&[("calc.py", RIGHT), ("test_new.py", "def test_new(): assert False")])
            .await
            .success()
    );
    let fixture = ("conftest.py", "import pytest\n@pytest.fixture\ndef one():\n    return 1\n");
    assert!(
        bench
            .check(&[("calc.py", RIGHT), fixture, ("test_new.py", "def test_new(one): pass")])
            .await
            .success()
    );
}

#[tokio::test]
async fn work_that_exhausts_the_sandbox_is_a_failed_run() {
    let bench = task("./check.sh").with(|task| task.limits.disk = 4 << 20).ready().await;
    let run = bench.check(&[("large", &"x".repeat(8 << 20))]).await;
    assert_eq!(run.stats.exit, Exit::Limit(Resource::Disk));
}

#[tokio::test]
async fn a_task_without_checks_has_no_run() {
    let verifier = task("").with(|task| task.checks = None).ready().await.verifier;
    let prepared = verifier.prepare().await.unwrap();
    assert!(verifier.check_files(&prepared, &Files::default()).await.unwrap().is_none());
}

#[tokio::test]
async fn fixtures_and_modules_that_the_work_needs_stay_and_the_rest_is_named() {
    let visible =
        |sum: u8| format!("from calc import add\ndef test_v():\n    assert add(1, 1) == {sum}\n");
    let draft = pytest::task()
        .shipped(&[
            ("test_v.py", &visible(0)),
            ("check.py", "from calc import add\nassert add(1, 1) == 2\n"),
        ])
        .solved_by(&[("calc.py", RIGHT), ("test_v.py", &visible(2))]);
    let bench = draft.clone().checked_by("python -m pytest").ready().await;
    let run = bench
        .check(&[
            ("calc.py", RIGHT),
            ("conftest.py", "import pytest\n@pytest.fixture\ndef two():\n    return 2\n"),
            ("test_v.py", "from calc import add\ndef test_v(two):\n    assert add(1, 1) == two\n"),
            ("argparse.py", "1 / 0"),
        ])
        .await;
    assert!(
        run.success() && run.output.ends_with("[Set aside for this run: argparse.py]\n"),
        "{run:?}"
    );
    let named =
        [("calc.py", "from html import add\n"), ("html.py", RIGHT), ("test_v.py", &visible(2))];
    let run = bench.check(&named).await;
    assert!(run.success(), "{run:?}");
    let bench = draft.checked_by("python check.py").ready().await;
    let run = bench.check(&[("calc.py", "from csv import add\n"), ("csv.py", RIGHT)]).await;
    assert!(run.success() && run.output.is_empty(), "{run:?}");
}
