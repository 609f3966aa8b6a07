//! `init` and `task`.

use serde_json::json;

use crate::support::{Project, assert_has, results};

#[test]
fn a_new_project_solves_its_example_with_no_key() {
    let project = Project::bare();
    assert_has(
        project.run("init --prompts").expect(0).stdout,
        &["created proofmark.toml", "proofmark run smoke --model scripted"],
    );
    assert_eq!(results(&project.json("run smoke --model scripted", 0)), ["clean pass"]);
    assert_eq!(results(&project.json("run smoke --harness noop", 0)), ["clean fail"]);
    assert_eq!(project.json("init", 0)["created"], json!([]));
}

#[test]
fn init_makes_the_folder_that_it_is_given_but_replaces_no_file() {
    let project = Project::bare();
    assert_has(project.run("init a/b").expect(0).stdout, &["Next, in a/b:"]);
    assert_has(&project.json("init a/b/proofmark.toml", 2)["error"], &["is not a folder"]);
}

#[test]
fn a_new_task_is_admitted_and_its_id_is_then_taken() {
    let project = Project::new();
    assert_eq!(project.json("task new one --runner node", 0)["dir"], "tasks/one");
    assert_eq!(project.json("task check one", 0)["tasks"][0]["decision"], "admitted");
    assert_has(&project.json("task new one", 2)["error"], &["exists already"]);
    assert_has(&project.json("task new two --runner mocha", 2)["error"], &["pytest"]);
}

#[test]
fn check_pins_tests_and_frozen_only_reports_what_it_would_change() {
    let project = Project::new();
    let settings = || project.read("tasks/t/task.toml");
    let unpinned = settings();
    assert_has(
        project.run("task check --frozen").expect(1).stdout,
        &["rejected  t: its tests are not pinned"],
    );
    assert_eq!(settings(), unpinned);

    assert_has(project.run("task check").expect(0).stdout, &["1 test now pinned"]);
    let pinned = settings();
    assert_has(&pinned, &[&unpinned, "required = [", "answer"]);
    project.run("task check --frozen").expect(0);

    let stale = pinned.replace("answer", "gone");
    project.file("tasks/t/task.toml", &stale);
    assert_has(project.run("task check --frozen").expect(1).stdout, &["stale", "gone"]);
    assert_eq!(settings(), stale);
    assert_has(project.run("task check").expect(0).stdout, &["pinned anew", "gone"]);
    assert_eq!(settings(), pinned);
}

#[test]
fn a_rejected_task_is_not_pinned_and_does_not_hold_up_the_others() {
    let project = Project::new();
    project.task("bad", "").file("tasks/bad/solution/answer.txt", "still wrong\n");
    let output = project.run("task check --json").expect(1);
    assert_has(&output.stderr, &["rejected  bad", "admitted  t"]);
    assert_has(&output.json()["tasks"][0]["reason"], &["the reference fails"]);
    assert!(!project.read("tasks/bad/task.toml").contains("required"));
    assert!(project.read("tasks/t/task.toml").contains("required"));
}

#[test]
fn an_environment_that_cannot_be_built_leaves_its_tasks_undecided() {
    let project = Project::new();
    project
        .file("proofmark.toml", "[environments.e]\nsetup = 'echo mirror is down; false'\n")
        .task("u", "environment = 'e'");
    let checked = project.json("task check", 3);
    assert_eq!((&checked["admitted"], &checked["undecided"]), (&json!(1), &json!(1)));
    assert_has(&checked["tasks"][1]["reason"], &["mirror is down"]);
}

#[test]
fn checking_a_project_with_no_task_is_bad_input() {
    let project = Project::bare();
    project.file("proofmark.toml", "");
    assert_has(&project.json("task check", 2)["error"], &["no task", "task new"]);
}

#[test]
fn an_imported_suite_passes_with_the_reference_and_fails_with_no_work() {
    let project = Project::new();
    let config = r#"{"files": {"solution": ["one.py"], "test": ["one_test.py"], "example": [".meta/example.py"]}}"#;
    project
        .file("in/one/.meta/config.json", config)
        .file("in/one/.meta/example.py", "ONE = 1\n")
        .file("in/one/.docs/instructions.md", "Set `ONE`.\n")
        .file("in/one/one.py", "ONE = None\n")
        .file("in/one/one_test.py", "from one import ONE\n\ndef test_one():\n    assert ONE == 1\n")
        .file("in/two/.meta/config.json", &config.replace(".py", ".java"))
        .file("in/two/.docs/instructions.md", "Set `TWO`.\n");
    assert_has(
        project.run("task import exercism in").expect(0).stdout,
        &["Java", "  two\n", "1 task imported"],
    );
    assert_eq!(
        results(&project.json("run exercism-python --harness reference", 0)),
        ["clean pass"]
    );
    assert_eq!(results(&project.json("run exercism-python --harness noop", 0)), ["clean fail"]);
    assert_eq!(project.json("task import exercism in/two", 1)["skipped"][0]["exercise"], "two");
    assert_has(&project.json("task import exercism nowhere", 2)["error"], &["nowhere"]);
}
