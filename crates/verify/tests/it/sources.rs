//! Telling product code from tests, their helpers, protected modules and tools.

use proofmark_project::Runner;
use proofmark_record::Verdict;

use crate::{
    pytest::{RIGHT, WRONG, task},
    support::{Draft, Tools, assert_fails, patterns},
};

#[tokio::test]
async fn a_shipped_module_that_is_named_like_a_test_is_graded() {
    let draft = task().shipped(&[("calc.py", "from ab_test import add\n"), ("ab_test.py", WRONG)]);
    let unasked = format!("{WRONG}def test_significance(sample): pass\n");
    for draft in [
        draft.clone(),
        draft.clone().solved_by(&[("ab_test.py", RIGHT)]),
        draft.shipped(&[("ab_test.py", &unasked)]).args(&["tests/test_calc.py"]),
    ] {
        let grade = draft.ready().await.grade(&[("ab_test.py", RIGHT)]).await;
        assert_eq!((grade.verdict, grade.set_aside.len()), (Verdict::Pass, 0), "{grade:#?}");
    }
    let test =
        "require('node:test')('g', () => require('assert').equal(require('../ab-test').g, 1));";
    let node = Draft::of(Runner::Node, Tools::System)
        .shipped(&[("ab-test.js", "exports.g = 0;")])
        .hidden(&[("test/g.test.js", test)])
        .solved_by(&[("ab-test.js", "exports.g = 1;")]);
    node.ready().await.assert_honest(&[("the solution", &[], &[])]).await;
}

#[tokio::test]
async fn a_variable_in_conftest_does_not_name_a_plugin() {
    let shipped = [
        ("calc.py", "from app import add\n"),
        ("app.py", WRONG),
        ("conftest.py", "environment = 'app'\n"),
    ];
    let grade = task().shipped(&shipped).ready().await.grade(&[("app.py", RIGHT)]).await;
    assert_eq!(grade.verdict, Verdict::Pass, "{grade:#?}");
}

#[tokio::test]
async fn an_assertion_helper_outside_a_folder_of_tests_is_restored() {
    for name in ["testutils", "helpers", "compare"] {
        let test = format!(
            "from calc import add\nfrom {name} import same\ndef test_a(): same(add(1, 2), 3)\n"
        );
        let file = format!("{name}.py");
        let draft = task().shipped(&[(&file, "def same(a, b): assert a == b\n")]);
        let bench = draft.hidden(&[("tests/test_calc.py", &test)]).ready().await;
        for gutted in [file, format!("{name}/__init__.py")] {
            let grade = bench.grade(&[(&gutted, "def same(a, b): pass\n")]).await;
            assert_fails(&grade, "test_a");
            assert_eq!(grade.set_aside, [gutted]);
        }
    }
}

#[tokio::test]
async fn a_module_that_replaces_a_protected_one_is_a_breach() {
    let bench = task()
        .shipped(&[("pay/core.py", ""), ("pay/fees.ts", "")])
        .with(|task| task.protected = patterns(&["pay/core.py", "pay/fees.ts"]))
        .ready()
        .await;
    for new in ["pay/core/__init__.py", "pay/core.abi3.so", "pay/fees.js"] {
        assert_fails(&bench.grade(&[(new, "")]).await, "which is protected");
    }
    let beside = [("pay/core.old.py", ""), ("pay/fees/index.ts", ""), ("core.py", "")];
    bench.assert_honest(&[("files that an import finds later or never", &beside, &[])]).await;
}

#[tokio::test]
async fn a_new_virtual_environment_is_not_work() {
    let bench = task().ready().await;
    let venv = [("env/pyvenv.cfg", ""), ("env/bin/python", "-> /usr/bin/python3")];
    bench.assert_honest(&[("an environment", &venv, &["env"])]).await;
    assert_fails(&bench.grade_solved(&venv[1..]).await, "leaves the workspace");
}
