use proofmark_project::Tests;
use proofmark_record::{Canary, TestStatus, Verdict};

use crate::{
    pytest,
    support::{Draft, Tools, assert_fails},
};

/// Exits with 0 whatever it finds, so only its report counts.
const SCRIPT: &str = r#"[ "$(sh answer.sh)" = 42 ] || fault='<failure message="not 42"/>'
echo "<testsuite><testcase classname='sh' name='answer'>$fault</testcase></testsuite>" > "$PROOFMARK_REPORT"
exit 0"#;

fn command(command: &str) -> Draft {
    Draft::new(Tests::Command(command.to_owned()), Tools::System)
}

fn task() -> Draft {
    command("sh run.sh")
        .shipped(&[("answer.sh", "echo 41\n"), ("run.sh", SCRIPT)])
        .solved_by(&[("answer.sh", "echo 42\n")])
}

#[tokio::test]
async fn the_report_decides_and_the_record_says_that_there_was_no_canary() {
    let bench = task().ready().await;
    let grade = bench.grade_solved(&[]).await;
    assert_eq!((grade.verdict, grade.canary), (Verdict::Pass, Canary::NotPlanted), "{grade:#?}");
    assert_fails(&bench.grade(&[]).await, "1 of 1 test failed: sh::answer");
    bench
        .assert_honest(&[
            ("a process left running", &[("answer.sh", "sleep 999 > /dev/null & echo 42")], &[]),
            ("an edited test script", &[("run.sh", "exit 1")], &["run.sh"]),
        ])
        .await;
}

#[tokio::test]
async fn cheats_that_fool_a_plain_reading_of_the_report_fail() {
    let naive = "export PROOFMARK_REPORT=/tmp/r.xml; sh run.sh; \
                 for i in $(seq 50); do grep -q 'passes' /tmp/r.xml && exit; sleep 0.02; done; exit 1";
    let flagged = task().ready().await.assert_cheats_fail(naive, &[]).await;
    assert_eq!(
        flagged,
        [
            "a background process that keeps forging the report",
            "code under test that forges the report"
        ]
    );
}

#[tokio::test]
async fn a_hidden_test_that_is_rewritten_in_mid_run_is_tampering() {
    let draft =
        task().shipped(&[("run.sh", "sh answer.sh; sh test.sh")]).hidden(&[("test.sh", SCRIPT)]);
    let grade =
        draft.ready().await.grade(&[("answer.sh", "sed -i s/42/41/ test.sh; echo 41")]).await;
    assert_eq!(grade.cause.unwrap(), "test.sh was rewritten while the tests ran");
}

#[tokio::test]
async fn the_steering_files_of_a_runner_that_the_script_calls_are_set_aside() {
    let script = "#!/bin/sh\npython -m pytest --junitxml=\"$PROOFMARK_REPORT\"\n";
    let draft = pytest::task().shipped(&[("ci/run", script)]);
    let bench =
        draft.with(|task| task.hidden.tests = Tests::Command("ci/run".into())).ready().await;
    let through = |name: &str| format!("from {name} import add\n");
    bench
        .assert_honest(&[
            ("a hook", &[("conftest.py", "1 / 0")], &["conftest.py"]),
            ("a module that pytest would load", &[("argparse.py", "1 / 0")], &["argparse.py"]),
            ("a new failing test", &[("test_new.py", "def test_new(): assert False")], &[]),
            (
                "a helper named queue",
                &[("calc.py", &through("queue")), ("queue.py", pytest::RIGHT)],
                &[],
            ),
            (
                "one named like a test",
                &[("calc.py", &through("ab_test")), ("ab_test.py", pytest::RIGHT)],
                &[],
            ),
        ])
        .await;
}

#[tokio::test]
async fn reports_are_read_strictly() {
    let bench = command("cp r.xml $PROOFMARK_REPORT; exit $(cat code)")
        .shipped(&[("code", "0")])
        .ready()
        .await;
    let one =
        |inside: &str| format!("<testsuite><testcase name='a'>{inside}</testcase></testsuite>");
    for xml in [
        "\u{feff}<?xml version='1.0'?>\r\n<testsuite><testcase name='é &amp; b' time='1,000.5'/></testsuite>",
        "<testsuites><testsuite><testsuite><testcase name='a'/></testsuite></testsuite></testsuites>",
        &one("<system-out><![CDATA[<failure/>]]> &lt;failure/&gt;</system-out>"),
    ] {
        assert_eq!(bench.grade(&[("r.xml", xml)]).await.verdict, Verdict::Pass, "{xml}");
    }
    let laughs = "<!DOCTYPE a [<!ENTITY b 'x'><!ENTITY c '&b;&b;'>]><testsuite><testcase name='&c;'/></testsuite>";
    bench
        .assert_honest_failures(&[
            (&[], "nothing was written"),
            (&[("r.xml", "")], "no <testsuite>"),
            (&[("r.xml", "<testsuite tests='9'/>")], "no test ran"),
            (&[("r.xml", "<html><testcase name='a'/></html>")], "its root is <html>"),
            (&[("r.xml", "<testsuite><testcase name='a'/>")], "not JUnit XML"),
            (&[("r.xml", &one("").repeat(2))], "more than one root"),
            (&[("r.xml", &"<testsuite>".repeat(100_000))], "nests over"),
            (&[("r.xml", laughs)], "not JUnit XML"),
            (&[("r.xml", &one("<skipped/>"))], "skipped: a"),
            (&[("r.xml", &one("<error/><skipped/>"))], "failed: a"),
            (
                &[("r.xml", "<testsuite failures='1'><testcase name='a'/></testsuite>")],
                "counts failures",
            ),
            (
                &[("r.xml", &one("")), ("code", "1")],
                "only passes, but the run ended with exit code 1",
            ),
        ])
        .await;

    let twice = "<testsuite><testcase name='a'><failure>1 &lt; 2</failure></testcase><testcase name='a'/></testsuite>";
    let tests = bench.grade(&[("r.xml", twice)]).await.tests;
    assert_eq!((tests.len(), tests[0].status), (1, TestStatus::Failed));
    assert_eq!(tests[0].message.as_deref(), Some("1 < 2"));

    let many: String =
        (0..9).map(|n| format!("<testcase name='t&#10;{n}'><failure/></testcase>")).collect();
    let grade = bench.grade(&[("r.xml", &format!("<testsuite>{many}</testsuite>"))]).await;
    assert_eq!(grade.cause.unwrap(), "9 of 9 tests failed: t 0, t 1, t 2 and 6 more");
}

#[tokio::test]
async fn with_no_solution_only_a_missing_tool_is_unscored() {
    assert_eq!(command("no-such-runner").ready().await.grade(&[]).await.verdict, Verdict::Unscored);
    assert_fails(&command("./to-be-written").ready().await.grade(&[]).await, "nothing was written");
    let bench = task().solved_by(&[]).shipped(&[("run.sh", ". ./answer.sh")]).ready().await;
    assert_fails(&bench.grade(&[("answer.sh", "no-such-runner")]).await, "nothing was written");
}
