use std::time::Duration;

use proofmark_project::{Policy, Runner, SandboxLimits, Tests, default_generated};
use proofmark_record::{Changes, Entry, Outcome, RelPath};

use crate::support::{CONFIG, Fixture, TASK, files};

const PATCH: &str = "tasks/fizz/solution.patch";
const FIX: &str = "--- a/fizz.py\n+++ b/fizz.py\n@@ -1 +1 @@\n-pass\n+done = 1\n";

fn path(text: &str) -> RelPath {
    RelPath::new(text).unwrap()
}

#[test]
fn an_empty_task_file_runs_pytest_on_hidden_python_tests() {
    let selection = Fixture::new().select();
    let task = &selection.tasks[0];
    assert_eq!((task.id.as_str(), &*task.spec), ("fizz", "Write fizz.\n"));
    assert_eq!(task.hidden.tests, Tests::Runner { runner: Runner::Pytest, args: vec![] });
    assert_eq!((&task.policy, task.limits), (&Policy::default(), SandboxLimits::default()));
    assert_eq!((&task.generated, &task.checks), (&default_generated(), &None));
    assert_eq!(
        [files(&task.workspace), files(&task.hidden_files)],
        [["fizz.py"], ["test_fizz.py"]]
    );
    assert_eq!(task.hashes().len(), 3);
}

#[test]
fn every_key_is_read() {
    let text = r#"
        environment = "python"
        setup = "make"
        protected = ["payments/**"]
        unreadable = ["secrets"]
        allowed = ["src/**"]
        generated = ["/out"]
        default_generated = false
        require_outcome = ["fixed", "clean"]
        held_out = true
        license = "MIT"
        source = "invented"
        policy = { max_files = 5, max_bytes = "1KiB", max_binary = "0B" }
        sandbox = { memory = "1GiB" }
        checks = { command = "./check.sh", timeout = "1m", files = ["ruff.toml"] }
        [hidden]
        runner = "unittest"
        args = ["-k", "x.py", "./test_fizz.py::test_a"]
        timeout = "2m"
        required = ["b", "a"]
        allow_steering = ["conftest.py"]
    "#;
    let config = "[models.primary]\n[environments.python]\n[sandbox]\nprocesses = 9\n";
    let task = Fixture::new().file(TASK, text).file(CONFIG, config).task();
    let texts = [&task.environment, &task.setup, &task.license, &task.source]
        .map(|it| it.as_deref().unwrap());
    assert_eq!(texts, ["python", "make", "MIT", "invented"]);
    let checks = task.checks.unwrap();
    let (policy, hidden) = (task.policy, task.hidden);
    let patterns = [
        task.protected,
        task.unreadable,
        policy.allowed,
        task.generated,
        checks.files,
        hidden.allow_steering,
    ];
    let written = patterns.map(|patterns| patterns.written().join(","));
    assert_eq!(written, ["payments/**", "secrets", "src/**", "/out", "ruff.toml", "conftest.py"]);
    assert_eq!((task.require_outcome, task.held_out), (vec![Outcome::Clean, Outcome::Fixed], true));
    assert_eq!((policy.max_files, policy.max_bytes, policy.max_binary), (5, 1024, 0));
    assert_eq!((task.limits.memory, task.limits.processes), (1 << 30, 9));
    assert_eq!((&*checks.command, checks.timeout), ("./check.sh", Duration::from_mins(1)));
    assert_eq!(
        (hidden.required, hidden.timeout),
        (vec!["a".into(), "b".into()], Duration::from_mins(2))
    );
    let args = ["-k", "x.py", "./test_fizz.py::test_a"].map(String::from).into();
    assert_eq!(hidden.tests, Tests::Runner { runner: Runner::Pytest, args });
}

#[test]
fn each_bad_value_has_its_line_cause_and_fix() {
    for (line, expected) in [
        ("protectd = []", "did you mean `protected`?"),
        ("protected = 'a'", "must be a list"),
        ("protected = ['a', '[']", "`[` is not a valid pattern"),
        ("protected = ['../a']", "`..` never matches"),
        (r"protected = ['payments\**']", "backslash"),
        ("allowed = ['./']", "`**` is everything"),
        ("protected = ['/workspace/a']", "remove `/workspace`"),
        ("require_outcome = ['pass']", "unknown outcome `pass` … `clean`, `fixed`"),
        ("max_files = 1", "move it under [policy]"),
        ("sandbox.memory = '8GiB'", "above the project's limit of 4.0 GiB"),
        ("checks.timeout = '1m'", "has no `command`"),
        ("checks = './check.sh'", "must be a table"),
        ("hidden = 'pytest'", "must be a table"),
        ("[[hidden]]", "must be a table, not a list"),
        ("[hidden]", "neither a `runner` nor a `command`"),
        ("hidden = { runner = 'go', command = 'x' }", "keep one of the two"),
        ("hidden = { command = 'x', args = [] }", "only for a `runner`"),
        ("hidden = { runner = 'pytest', timeout = '0ms' }", "leaves no time"),
        (
            "hidden = { runner = 'pytest', args = ['hidden/test_fizz.py'] }",
            "did you mean `test_fizz.py`?",
        ),
        ("workspace = '../none'", "cannot find `../none`"),
        ("workspace = '../../..'", "outside the project"),
        ("workspace = 'spec.md'", "cannot read"),
        ("workspace = 'file:///a.git'", "is an address"),
        ("workspace = { git = '.' }", "has no `rev`"),
        ("workspace = { git = '.', rev = 'v1' }", "top of a sound git repository"),
    ] {
        let fixture = Fixture::new().file(TASK, format!("\n{line}\n"));
        fixture.refuses(&[&format!("tasks/fizz/task.toml:2: … {expected}")]);
    }
}

#[test]
fn a_password_in_a_git_address_is_refused() {
    let fixture = Fixture::new().file(TASK, "workspace.git = 'http://me:word@127.0.0.1/a'");
    fixture.refuses(&["has no `rev`", "holds a password"]);
}

#[test]
fn a_task_needs_both_of_its_files() {
    Fixture::new()
        .file("tasks/fizz/spec.md", "\u{feff} \r\n")
        .refuses(&["spec.md: the spec is empty"]);
    Fixture::new().without(TASK).refuses(&["task.toml: the file is missing … it may be empty"]);
}

#[test]
fn a_runner_needs_tests_but_they_may_be_in_the_workspace() {
    let bare = |toml: &str| Fixture::new().without("tasks/fizz/hidden").file(TASK, toml);
    bare("").refuses(&["task.toml: there is no [hidden] table"]);
    bare("hidden.command = 'x'").select();
    bare("setup = 'make-tests'\nhidden.runner = 'pytest'").select();
    bare("hidden = { runner = 'pytest', args = ['fizz.py'] }").select();
    for (runner, test) in [
        ("pytest", "tests/test_a.py"),
        ("vitest", "src/a.spec.tsx"),
        ("jest", "__tests__/a.js"),
        ("node", "test/a.mjs"),
        ("cargo", "src/lib.rs"),
        ("go", "a_test.go"),
    ] {
        let fixture = bare(&format!("hidden.runner = '{runner}'"))
            .file("tasks/fizz/repo/conftest.py", "")
            .file("tasks/fizz/repo/vitest.config.ts", "");
        fixture.refuses(&[&format!("task.toml:1: … {runner} has no tests")]);
        fixture.file(&format!("tasks/fizz/repo/{test}"), "").select();
    }
}

#[test]
fn a_solution_is_exact_whether_it_is_a_folder_or_a_patch() {
    let expected = Changes::from_iter([(path("fizz.py"), Some(Entry::file(b"done = 1\n", 0o644)))]);
    let fixture =
        Fixture::new().file("tasks/fizz/repo/d/same", "x").file("tasks/fizz/solution/d/same", "x");
    assert_eq!(fixture.task().solution.as_ref(), Some(&expected));

    let fixture = fixture.file(PATCH, format!("\u{feff}{FIX}"));
    fixture.refuses(&["solution.patch: … has both"]);
    let selection = fixture.without("tasks/fizz/solution").select();
    assert_eq!(selection.tasks[0].solution.as_ref(), Some(&expected));
    assert_eq!(selection.sources.read(expected.hashes()[0]).unwrap(), "done = 1\n");
}

#[test]
fn a_patch_that_does_not_apply_says_why() {
    let with = |patch| Fixture::new().without("tasks/fizz/solution").file(PATCH, patch);
    with(FIX.replace("pass", "other")).refuses(&["solution.patch: … `fizz.py` does not match"]);
    with(FIX.replace('\n', "\r\n")).refuses(&["solution.patch: … saved with CRLF"]);
}

#[test]
fn only_the_reference_harness_needs_a_solution() {
    let fixture = Fixture::new().without("tasks/fizz/solution");
    assert_eq!(fixture.task().solution, None);
    fixture.harness("reference").refuses(&["tasks/fizz: the task has no solution"]);
}

#[test]
fn about_a_third_of_ids_are_held_out_whatever_else_there_is() {
    let fixture = (0..150).fold(Fixture::new(), |all, n| all.task_in(&format!("tasks/t{n}")));
    let fixture = fixture.targets(&["t*"]);
    let held: Vec<_> = fixture.select().tasks.into_iter().filter(|task| task.held_out).collect();
    assert!((35..=65).contains(&held.len()), "{}", held.len());
    let id = held[0].id.as_str();
    let alone = Fixture::new().task_in(&format!("tasks/{id}")).targets(&[id]);
    assert!(alone.task().held_out);
    assert!(!alone.file(&format!("tasks/{id}/task.toml"), "held_out = false").task().held_out);
}

#[test]
fn generated_patterns_cover_tool_output_but_not_source() {
    let generated = Fixture::new().file(TASK, "generated = ['*.db']").task().generated;
    for name in [
        "payments/__pycache__/a.pyc",
        "target/debug/a",
        "web/node_modules/a",
        "a.egg-info/b",
        "a.db",
    ] {
        assert!(generated.matches(&path(name)), "{name}");
    }
    for name in ["src/target/mod.rs", ".coveragerc", "build/main.py", "Cargo.lock"] {
        assert!(!generated.matches(&path(name)), "{name}");
    }
}
