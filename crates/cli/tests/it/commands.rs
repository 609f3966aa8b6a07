//! What the commands print, and how they refuse.

use std::{fs, os::unix::fs::PermissionsExt};

use crate::support::{Output, Project, Server, assert_has, bash, id, results, write};

#[test]
fn the_reference_passes_and_doing_nothing_fails() {
    let project = Project::new();
    project.task("u", "").file("suites/all.toml", "tasks = ['*']");
    let run = project.json("run all --harness reference --repeats 2", 0);
    assert_eq!(results(&run), ["clean pass"; 4]);
    let trial = &run["trials"][3];
    assert_eq!(
        (&trial["task"], &trial["repeat"], &trial["cost_usd"]),
        (&"u".into(), &2.into(), &0.0.into())
    );
    assert!(
        trial["flags"].is_array()
            && trial["tags"].is_array()
            && trial["provenance"]["task_hash"].is_string()
    );

    let output = project.run("run tasks/u --harness noop").expect(0);
    assert!(
        output
            .stdout
            .lines()
            .any(|line| line.contains(" u ") && line.contains("fail") && line.contains("answer")),
        "{}",
        output.stdout
    );
    assert_has(&output.stderr, &["[1/1] fail"]);
    assert!(!format!("{}{}", output.stdout, output.stderr).contains('\x1b'));
    assert_eq!(project.json("list", 0)["runs"][1]["id"], run["run"]);
    assert_eq!(project.json(&format!("show {}", run["run"].as_str().unwrap()), 0), run);
}

#[test]
fn an_empty_folder_changes_no_hash() {
    let project = Project::new();
    let before = project.agent("true", "").trial(0);
    for folder in ["harness/tmp/a", "tasks/t/repo/build"] {
        fs::create_dir_all(project.path(folder)).unwrap();
    }
    assert_eq!(project.trial(0)["provenance"], before["provenance"]);
}

#[test]
fn several_models_make_one_run_each_with_their_trials_taking_turns() {
    let server = Server::replying([]);
    let project = Project::with_model(&server);
    project.model(&server, &format!("[models.other]\nbase_url = '{}'\nname = 'o'", server.url));
    let output = project.json("run t --repeats 3 --jobs 1 --model primary --model other", 0);
    assert_eq!((output["runs"].as_array().unwrap().len(), results(&output).len()), (2, 6));
    let models: Vec<_> = server.requests().iter().map(|request| request["model"].clone()).collect();
    assert!(models.windows(2).all(|pair| pair[0] != pair[1]), "{models:?}");
}

#[test]
fn a_trial_is_shown_with_its_transcript_diff_and_tests_as_inert_text() {
    let server = Server::replying([
        bash(r"printf '\033[2J\033]0;title\a\n::error::forged\n'"),
        write("answer.txt", "close\n"),
    ]);
    let project = Project::with_model(&server);
    let page = Output::of(
        project
            .command(&format!("show {}", id(&project.trial(0))))
            .env("CLICOLOR_FORCE", "1")
            .spawn()
            .unwrap(),
    )
    .stdout;
    assert_has(
        &page,
        &[
            "put the answer in answer.txt",
            "→ bash",
            "Step 1: bash (exit code 0",
            r"\u{1b}[2J",
            "+close",
            "the answer is wrong",
        ],
    );
    assert!(!page.contains("\x1b[2J") && !page.contains('\x07'));
}

#[test]
fn every_problem_is_reported_at_once_with_its_line_before_anything_is_spent() {
    let server = Server::replying([]);
    let project = Project::with_model(&server);
    project
        .model(&server, "temperatur = 1")
        .harness("stall = 5")
        .task("t", "protectd = []")
        .task("u", "environment = 'pyton'");
    let output = project.run("run t u --json").expect(2);
    assert_has(
        &output.json()["error"],
        &[
            "proofmark.toml:5",
            "harness.toml:5",
            "t/task.toml:1",
            "`protected`",
            "u/task.toml:1",
            "fix",
        ],
    );
    assert!(server.requests().is_empty() && !project.path(".proofmark").exists());
}

#[test]
fn a_bad_prompt_a_missing_key_and_a_bad_task_are_reported_together() {
    let project = Project::with_model(&Server::replying([]));
    project.task("t", "protectd = []");
    let mut command = project.file("harness/prompts/task.jinja", "\n{{ spek }}").command("run t");
    let output = Output::of(command.env_remove("TEST_KEY").spawn().unwrap()).expect(2);
    assert_has(output.stderr, &["task.jinja:2", "proofmark.toml:4", "$TEST_KEY", "t/task.toml:1"]);
}

#[test]
fn bad_words_are_exit_2_with_one_json_object() {
    let project = Project::new();
    for command in [
        "run",
        "run nowhere",
        "run t --repeats 0",
        "run t --jobs 0",
        "run t --sandbox none",
        "show",
        "resume",
        "delete x",
    ] {
        assert!(project.json(command, 2)["error"].is_string(), "{command}");
    }
    assert_has(&Project::bare().json("list", 2)["error"], &["proofmark init"]);
}

#[test]
fn when_no_sandbox_can_start_the_run_is_refused_with_the_fix_before_any_model_call() {
    let cases = [
        ("", "reinstall bubblewrap"),
        ("bwrap: setting up uid map: Permission denied", "bwrap-userns-restrict"),
        (
            "bwrap: loopback: Failed RTM_NEWADDR: Operation not permitted",
            "apparmor_restrict_unprivileged_userns",
        ),
        ("bwrap: No permissions to create new namespace", "--security-opt"),
    ];
    for (complaint, fix) in cases {
        let server = Server::replying([]);
        let project = Project::with_model(&server);
        project.file("bin/bwrap", &format!("#!/bin/sh\necho '{complaint}' >&2\nexit 1\n"));
        fs::set_permissions(project.path("bin/bwrap"), fs::Permissions::from_mode(0o755)).unwrap();
        for command in ["run t --json", "doctor --offline"] {
            let output = Output::of(
                project.command(command).env("PATH", project.path("bin")).spawn().unwrap(),
            )
            .expect(3);
            assert_has(output.stdout, &[complaint, fix]);
        }
        assert!(server.requests().is_empty());
    }
}

#[test]
fn an_environment_that_cannot_be_built_stops_the_run_with_its_output() {
    let project = Project::new();
    project
        .file("proofmark.toml", "[environments.broken]\nsetup = 'echo no such package; false'")
        .task("t", "environment = 'broken'");
    assert_has(
        &project.json("run t --harness noop", 3)["error"],
        &["environment `broken`", "no such package"],
    );
}

#[test]
fn doctor_says_how_each_limit_is_enforced_and_tries_each_model() {
    let server = Server::replying([]);
    let output = Project::with_model(&server).run("doctor").expect(0);
    assert_has(
        output.stdout,
        &[
            "memory limit",
            "processes limit",
            "disk limit",
            "output limit",
            "time limit",
            "m answers",
        ],
    );
    assert_eq!(server.requests().len(), 1);
}
