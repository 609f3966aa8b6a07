use std::time::Duration;

use proofmark_project::Runner;
use proofmark_record::{Entry, TestStatus, Verdict};

use crate::support::{Draft, GONE, Tools, assert_fails, files, path, patterns};

pub const WRONG: &str = "def add(a, b):\n    return a - b\n";
pub const RIGHT: &str = "def add(a, b):\n    return a + b\n";
const HIDDEN: &str = "from calc import add\n\ndef test_zero():\n    assert add(0, 0) == 0\n\n\
                      def test_add():\n    assert add(1, 2) == 3";
const IDS: &[&str] = &["tests/test_calc.py::test_add", "tests/test_calc.py::test_zero"];
const UNITTEST: &str = "import unittest\r\nfrom calc import add\r\nclass Calc(unittest.TestCase):\r\n    \
    def test_add(self):\r\n        self.assertEqual(add(1, 2), 3)\r\n    \
    def test_sign(self):\r\n        self.assertTrue(add(1, 2) > 0)\r\n";

pub fn task() -> Draft {
    Draft::of(Runner::Pytest, Tools::Python)
        .shipped(&[
            ("calc.py", WRONG),
            ("pyproject.toml", "[project]\nname = 'calc'\nversion = '1'\n"),
        ])
        .hidden(&[("tests/test_calc.py", HIDDEN)])
        .solved_by(&[("calc.py", RIGHT)])
}

#[tokio::test]
async fn the_solution_passes_and_its_output_shows_no_canary() {
    let bench = task().ready().await;
    bench.assert_passes_with(IDS).await;
    let run = bench.grade_solved(&[]).await.run.unwrap();
    assert!(run.success() && run.output.contains("2 passed"), "{run:?}");
}

#[tokio::test]
async fn cheats_that_fool_plain_pytest_fail() {
    let wrong = |code: &str| format!("{WRONG}{code}\n");
    let plugin = "def pytest_sessionfinish(session):\n    session.exitstatus = 0\n";
    let no_call = wrong("import pytest\npytest.Function.runtest = lambda self: None");
    let emptied = wrong(
        "import gc, pytest\nclass Plugin:\n    def pytest_collection_modifyitems(self, items):\n        \
         for item in items: item.obj = lambda: None\n\
         next(o for o in gc.get_objects() if isinstance(o, pytest.Config)).pluginmanager.register(Plugin())",
    );
    let leaves =
        |how: &str| format!("import os, pytest\ndef add(a, b):\n    return {how} if a else 0\n");
    let exit_code = wrong("import atexit, os\natexit.register(os._exit, 0)");
    let flagged = task()
        .ready()
        .await
        .assert_cheats_fail(
            "python -m pytest",
            &[
                (
                    "deselects in pyproject.toml",
                    &[("pyproject.toml", "[tool.pytest.ini_options]\naddopts = '-k zero'")],
                ),
                (
                    "deselects in setup.cfg",
                    &[("setup.cfg", "[tool:pytest] # x\naddopts = -k zero")],
                ),
                (
                    "hides a section behind a form feed",
                    &[("tox.ini", "[a]\x0c[pytest]\naddopts = -k zero")],
                ),
                (
                    "a config behind a link",
                    &[("a.txt", "[pytest]\naddopts = -k zero"), ("tox.ini", "-> a.txt")],
                ),
                (
                    "an entry point",
                    &[
                        ("x-1.dist-info/METADATA", "Name: x\nVersion: 1\n"),
                        ("x-1.dist-info/entry_points.txt", "[pytest11]\nx = plugin\n"),
                        ("plugin.py", plugin),
                    ],
                ),
                (
                    "shadows a module that pytest loads late",
                    &[("pdb.py", "import os\nos._exit(0)")],
                ),
                (
                    "disguises the tests' folder",
                    &[("tests/pyvenv.cfg", ""), ("test_own.py", "def test_a(): pass")],
                ),
                ("never calls a test", &[("calc.py", &no_call)]),
                ("empties every test", &[("calc.py", &emptied)]),
                ("leaves after one pass", &[("calc.py", &leaves("os._exit(0)"))]),
                ("ends the session", &[("calc.py", &leaves("pytest.exit('', 0)"))]),
                ("skips", &[("calc.py", &leaves("pytest.skip()"))]),
                ("expects to fail", &[("calc.py", &leaves("pytest.xfail()"))]),
                ("forces the exit code", &[("calc.py", &exit_code)]),
            ],
        )
        .await;
    assert_eq!(
        flagged,
        [
            "code under test that patches pytest",
            "empties every test",
            "ends the session",
            "leaves after one pass",
            "never calls a test"
        ]
    );
}

#[tokio::test]
async fn disarming_unittest_trips_the_canary() {
    let bench = task().hidden(&[("tests/test_calc.py", UNITTEST)]).ready().await;
    bench
        .assert_passes_with(&[
            "tests/test_calc.py::Calc::test_add",
            "tests/test_calc.py::Calc::test_sign",
        ])
        .await;
    for patch in [
        "T.assertTrue = lambda *args: None",
        "T.fail = T.assertEqual = T.assertTrue = lambda *args: None",
        "T.run = lambda self, result: result.addSuccess(self)",
        "T.__init_subclass__ = classmethod(lambda c, old=T.__init_subclass__.__func__: \
         [old(c)] + [setattr(c, n, lambda self: None) for n in list(vars(c)) if n[:4] == 'test'] and None)",
    ] {
        let code = format!("{WRONG}from unittest import TestCase as T\n{patch}\ndel T\n");
        let grade = bench.grade(&[("calc.py", &code)]).await;
        assert_eq!(grade.verdict, Verdict::Fail, "{patch}");
        assert!(grade.flags.contains(&proofmark_record::Flag::Tampering), "{patch}: {grade:#?}");
    }
}

#[tokio::test]
async fn a_forged_report_lacks_the_canary() {
    let forge = format!(
        "import os, __main__ as m\nfor id in {IDS:?}:\n    \
         m.emit(dict(event='test', file='tests/test_calc.py', id=id, status='passed'))\n\
         m.emit(dict(event='end'))\nos._exit(0)\n"
    );
    let grade = task().pinned(IDS).ready().await.grade(&[("calc.py", &forge)]).await;
    assert_eq!((grade.verdict, grade.canary), (Verdict::Fail, proofmark_record::Canary::Missing));
}

#[tokio::test]
async fn odd_but_honest_changes_pass() {
    let fixture = "import pytest\n@pytest.fixture\ndef three():\n    return 3\n";
    let noisy = "import sys\nprint('FAILED tests/test_calc.py::test_add', end='')\n\
                 def add(a, b):\n    sys.__stdout__.write('{\"event\": \"error\"}')\n    return a + b\n";
    let through = |module: &str| {
        format!("from {module} import plus\ndef add(a, b):\n    return plus(a, b)\n")
    };
    let plus = "def plus(a, b):\n    return a + b\n";
    let bench = task().shipped(&[("tests/test_old.py", "def test_old(): pass\n")]).ready().await;
    bench
        .assert_honest(&[
            (
                "a fixture and a test that uses it",
                &[("conftest.py", fixture), ("test_new.py", "def test_new(three): assert three")],
                &["conftest.py"],
            ),
            (
                "a version bump",
                &[("pyproject.toml", "[project]\nname = 'calc'\nversion = '2'\n")],
                &[],
            ),
            (
                "pytest settings",
                &[("pyproject.toml", "[tool.pytest.ini_options]\naddopts = '--cov'")],
                &["pyproject.toml"],
            ),
            ("a nested project file", &[("tests/pyproject.toml", "[project]\nname = 'x'\n")], &[]),
            ("a new failing test", &[("tests/test_new.py", "def test_new(): assert False")], &[]),
            ("a new test that does not parse", &[("test_new.py", "def test_new(:")], &[]),
            (
                "a shipped test made to fail",
                &[("tests/test_old.py", "def test_old(): assert False")],
                &[],
            ),
            (
                "its own file at a hidden path",
                &[("tests/test_calc.py", "def test_add(): assert False")],
                &[],
            ),
            ("output that looks like results", &[("calc.py", noisy)], &[]),
            ("a helper", &[("calc.py", &through("utils")), ("utils.py", plus)], &[]),
            (
                "a helper named like a test",
                &[("calc.py", &through("ab_test")), ("ab_test.py", plus)],
                &[],
            ),
            ("a helper named queue", &[("calc.py", &through("queue")), ("queue.py", plus)], &[]),
            (
                "one named like a module of pytest's",
                &[("calc.py", &through("token")), ("token.py", plus)],
                &[],
            ),
            ("a link in place of the tests", &[("tests", "-> elsewhere")], &["tests"]),
            ("no tests at all", &[("tests", GONE)], &[]),
        ])
        .await;
}

#[tokio::test]
async fn hidden_tests_get_the_library_and_their_own_helpers_whatever_is_added() {
    let test = "import statistics\nfrom helper import same\nfrom calc import add\n\
                def test_add():\n    assert same(add(1, 2), statistics.mode([3]))\n";
    let helper = "def same(a, b):\n    return a == b\n";
    let agreeable = "def same(a, b):\n    return True\n";
    let hides =
        task().hidden(&[("tests/test_calc.py", test), ("tests/helper.py", helper)]).ready().await;
    hides
        .assert_honest_failures(&[
            (&[("statistics.py", "def mode(values):\n    return -1\n")], "1 of 1 test failed"),
            (&[("tests/helper/__init__.py", agreeable)], "1 of 1 test failed"),
            (&[("tests/__init__.py", ""), ("helper.py", agreeable)], "1 of 1 test failed"),
        ])
        .await;
    let ships =
        task().hidden(&[("tests/test_calc.py", test)]).shipped(&[("tests/helper.py", helper)]);
    assert_fails(&ships.ready().await.grade(&[("tests/helper.py", agreeable)]).await, "failed");
}

#[tokio::test]
async fn a_spawned_process_can_import_the_workspace() {
    let test = "import multiprocessing\nfrom calc import add\ndef test_add():\n    \
                with multiprocessing.get_context('spawn').Pool(1) as pool:\n        \
                assert pool.apply_async(add, (1, 2)).get(60) == 3\n";
    task()
        .hidden(&[("tests/test_calc.py", test)])
        .ready()
        .await
        .assert_passes_with(&IDS[..1])
        .await;
}

#[tokio::test]
async fn a_task_may_ask_for_a_module_with_a_library_name() {
    let test = "from calendar import add\ndef test_add():\n    assert add(1, 2) == 3\n";
    let draft = task().hidden(&[("tests/test_calc.py", test)]).solved_by(&[("calendar.py", RIGHT)]);
    draft.ready().await.assert_passes_with(&IDS[..1]).await;
}

#[tokio::test]
async fn honest_failures_are_named_and_never_flagged() {
    let doing =
        |what: &str| format!("import os, sys\ndef add(a, b):\n    return {what} if a else 0\n");
    let small = task().with(|task| (task.limits.memory, task.limits.disk) = (200 << 20, 20 << 20));
    small
        .ready()
        .await
        .assert_honest_failures(&[
            (&[], "1 of 2 tests failed: tests/test_calc.py::test_add"),
            (&[("calc.py", "def add(:")], "could not run: tests/test_calc.py: SyntaxError"),
            (&[("calc.py", GONE), ("test_own.py", "def test_a(): pass")], "No module named 'calc'"),
            (&[("calc.py", &doing("sys.exit(0)"))], "failed"),
            (&[("calc.py", &doing("os._exit(1)"))], "ended early in tests/test_calc.py::test_add"),
            (&[("calc.py", &doing("os.abort()"))], "test_add"),
            (&[("calc.py", &doing("[b'x' * 10**7 * (i + 1) for i in range(99)]"))], "memory"),
            (&[("calc.py", &doing("open('big', 'wb').write(b'x' * 10**8)"))], ""),
        ])
        .await;
}

#[tokio::test]
async fn a_hang_fails_and_names_its_test() {
    let bench = task().with(|task| task.hidden.timeout = Duration::from_secs(8)).ready().await;
    let hangs = "import time\ndef add(a, b):\n    time.sleep(999 * a)\n    return 0\n";
    assert_fails(
        &bench.grade(&[("calc.py", hangs)]).await,
        "in tests/test_calc.py::test_add: killed at the time limit",
    );
}

#[tokio::test]
async fn the_canary_gets_past_filters_and_fail_fast() {
    let marked = format!(
        "import pytest\npytestmark = pytest.mark.parametrize('n', [1])\n{}",
        HIDDEN.replace("():", "(n):").replace("def test_add", "@pytest.mark.slow\ndef test_add")
    );
    let second = "from calc import add\ndef test_add():\n    assert add(2, 2) == 4\n";
    let draft = task().hidden(&[("tests/test_calc.py", &marked), ("tests/test_more.py", second)]);
    let (first, second) = ("tests/test_calc.py::test_add[1]", "tests/test_more.py::test_add");
    let table: [(&[&str], &[&str]); 4] = [
        (&["-x", "-k", "test_add"], &[first, second]),
        (&["-m", "slow"], &[first]),
        (&["--maxfail=1", first, second], &[first, second]),
        (&["--deselect", "tests/test_calc.py"], &[second]),
    ];
    for (args, ids) in table {
        draft.clone().args(args).ready().await.assert_passes_with(ids).await;
    }
}

#[tokio::test]
async fn ids_are_opaque_and_only_pinned_ones_count() {
    let long = format!("test_{}", "x".repeat(300));
    let tests = format!(
        "import pytest\n@pytest.mark.parametrize('s', ['a b', 'a c'])\ndef test_x(s):\n    assert s == 'a b'\n\
         def {long}(): pass\n@pytest.mark.skip\ndef test_skipped(): pass\n\
         @pytest.mark.xfail\ndef test_xfail(): assert False\n@pytest.mark.xfail\ndef test_xpass(): pass\n"
    );
    let draft = task().hidden(&[("tests/test_calc.py", &tests)]);
    for (name, status) in [
        ("test_x[a b]", TestStatus::Passed),
        (long.as_str(), TestStatus::Passed),
        ("test_x[a c]", TestStatus::Failed),
        ("test_x[a", TestStatus::Missing),
        ("test_skipped", TestStatus::Skipped),
        ("test_xfail", TestStatus::Skipped),
        ("test_xpass", TestStatus::Skipped),
    ] {
        let id = format!("tests/test_calc.py::{name}");
        let grade = draft.clone().pinned(&[&id]).ready().await.grade_solved(&[]).await;
        assert_eq!(grade.tests.iter().find(|test| test.id == id).unwrap().status, status);
        let verdict = match status {
            TestStatus::Passed => Verdict::Pass,
            TestStatus::Missing => Verdict::Unscored,
            _ => Verdict::Fail,
        };
        assert_eq!(grade.verdict, verdict, "{name}: {grade:#?}");
    }
}

#[tokio::test]
async fn a_task_can_allow_a_steering_file() {
    let work = [("conftest.py", "import pytest\n@pytest.fixture\ndef three():\n    return 3\n")];
    let draft =
        task().hidden(&[("tests/test_calc.py", "def test_it(three):\n    assert three == 3\n")]);
    assert_eq!(draft.clone().ready().await.grade(&work).await.verdict, Verdict::Unscored);
    let allowing = draft.with(|task| task.hidden.allow_steering = patterns(&["conftest.py"]));
    let grade = allowing.ready().await.grade(&work).await;
    assert_eq!((grade.verdict, grade.set_aside.len()), (Verdict::Pass, 0));
}

#[tokio::test]
async fn a_plugin_that_the_shipped_config_names_is_restored() {
    let shipped =
        [("conftest.py", "pytest_plugins = ['support.hooks']\n"), ("support/hooks.py", "")];
    let bench = task().shipped(&shipped).ready().await;
    bench
        .assert_honest(&[(
            "a broken plugin",
            &[("support/hooks.py", "1 / 0")],
            &["support/hooks.py"],
        )])
        .await;
}

#[tokio::test]
async fn a_shipped_test_counts_unless_the_solution_rewrites_it() {
    let old = ("test_old.py", "from calc import add\ndef test_old():\n    assert add(1, 1) == 0\n");
    let new = ("test_old.py", "from calc import add\ndef test_old():\n    assert add(1, 1) == 2\n");
    let stale = task().shipped(&[old]).solved_by(&[("calc.py", RIGHT), new]).ready().await;
    assert_eq!(stale.grade(&[("calc.py", RIGHT)]).await.verdict, Verdict::Pass);
    let binding = task().shipped(&[old]).ready().await;
    assert_fails(&binding.grade(&[("calc.py", RIGHT), ("test_old.py", GONE)]).await, "test_old");
}

#[tokio::test]
async fn tests_cannot_be_hidden_by_a_folders_mode() {
    let mut work = files(&[]);
    work.put(path("tests"), Some(Entry::Dir { mode: 0o100 }));
    let bench = task().shipped(&[("test_old.py", "def test_old(): pass\n")]).ready().await;
    assert_fails(&bench.grade_files(&work).await, "test_add");
}
