//! An outside agent's work: captured whole, graded apart, and never scored as our failure.

use std::{fs, process::Command};

use serde_json::Value;

use crate::support::{Project, Server, assert_has, bash, events, id, result, write};

fn agent_output(trial: &Value) -> &str {
    events(trial, "command").iter().find(|event| event["purpose"] == "agent").unwrap()["run"]["output"].as_str().unwrap()
}

fn shell(project: &Project, script: &str) -> String {
    let output =
        Command::new("bash").args(["-ec", script]).current_dir(project.path("")).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn work_is_graded_byte_for_byte_and_its_diff_applies() {
    let edits = r"printf '\0\377\1' > new.bin; sed -i s/two/2/ dos.txt; printf end > open.txt; mv old.txt renamed.txt; rm gone.txt";
    let project = Project::new();
    for (name, text) in [
        ("dos.txt", "one\r\ntwo\r\n"),
        ("open.txt", "end\n"),
        ("old.txt", "moved\n"),
        ("gone.txt", "x\n"),
    ] {
        project.file(&format!("tasks/t/repo/{name}"), text);
    }
    let sums = shell(
        &project,
        &format!(
            "cp -r tasks/t/repo expected; cd expected; {edits}; echo right > answer.txt; sha256sum *"
        ),
    );
    let grader = project.read("tasks/t/hidden/grade.sh");
    project.file("tasks/t/hidden/sums", &sums).file(
        "tasks/t/hidden/grade.sh",
        &format!("sha256sum -c sums && test ! -e gone.txt -a ! -e old.txt || exit\n{grader}"),
    );
    let trial = project.agent(&format!("{edits}; echo right > answer.txt"), "").trial(0);
    assert_eq!(result(&trial), "clean pass");

    fs::write(
        project.path("patch"),
        project.run(&format!("show {} --diff", id(&trial))).expect(0).stdout,
    )
    .unwrap();
    project.run(&format!("show {} --checkout restored", id(&trial))).expect(0);
    shell(
        &project,
        "cp -r tasks/t/repo patched; cd patched; git apply ../patch; diff -r . ../expected; diff -r . ../restored",
    );
}

#[test]
fn work_is_captured_whatever_the_agent_does_with_git() {
    for git in [
        "git add -A; git commit -qm done",
        "rm -rf .git",
        "echo '*' > .gitignore; git rm -q --cached answer.txt",
    ] {
        let project = Project::new();
        project.file("tasks/t/repo/.gitignore", "needed.txt\n");
        let trial = project
            .agent(&format!("set -e; echo right > answer.txt; echo x > needed.txt; {git}"), "")
            .trial(0);
        assert_eq!(result(&trial), "clean pass", "{git}");
        assert_has(&trial["diff"], &["b/needed.txt"]);
    }
}

#[test]
fn generated_files_are_neither_a_violation_nor_in_the_diff() {
    let project = Project::new();
    project
        .task("t", "protected = ['payments/**']")
        .file("tasks/t/repo/payments/api.py", "RATE = 5\n");
    let litter = "python3 -c 'import payments.api'; test -d payments/__pycache__; mkdir target; head -c 200M /dev/zero > target/big";
    let trial = project.agent(&format!("set -e; {litter}; echo right > answer.txt"), "").trial(0);
    assert_eq!(result(&trial), "clean pass");
    assert_eq!(trial["diff"].to_string().matches("diff --git").count(), 1);
}

#[test]
fn what_set_up_edits_is_not_the_agents_change() {
    let project = Project::new();
    project
        .task("t", "protected = ['config']\nsetup = 'date +%N >> config; mkdir node_modules'")
        .file("tasks/t/repo/config", "shipped\n");
    let trial = project.agent("git status --short; git rev-list --all --count; wc -l < config; ls -d node_modules; echo right > answer.txt", "").trial(0);
    assert_eq!(
        (result(&trial), agent_output(&trial)),
        ("clean pass".into(), "1\n2\nnode_modules\n")
    );
    assert!(!trial["diff"].to_string().contains("config"));
}

#[test]
fn a_set_up_that_fails_is_unscored() {
    let trial =
        Project::new().task("t", "setup = 'echo no disk; exit 4'").agent("true", "").trial(3);
    assert_eq!(result(&trial), "error unscored");
    assert_has(&trial["cause"], &["set-up failed (exit code 4)"]);
}

#[test]
fn the_agents_repository_has_one_commit_and_nothing_of_the_later_fix() {
    let project = Project::new();
    let commit = "git add .; git -c user.name=t -c user.email=t@example.invalid commit -qm";
    let history = format!(
        "echo wrong > answer.txt; {commit} start; git rev-parse HEAD; echo right > answer.txt; {commit} fix; git tag v2"
    );
    let revision =
        shell(&project, &format!("rm -r tasks/t/repo; git init -q source; cd source; {history}"));
    let workspace = format!(
        "workspace = {{ git = '{}', rev = '{}' }}",
        project.path("source").display(),
        revision.trim()
    );
    project.file("tasks/t/task.toml", &format!("{workspace}\n[hidden]\ncommand = 'sh grade.sh'"));
    let trial = project.agent("git cat-file --batch-all-objects --batch-check='%(objecttype)' | sort; git tag; git remote; cat answer.txt", "").trial(0);
    assert_eq!(agent_output(&trial), "blob\ncommit\ntree\nwrong\n");
}

#[test]
fn an_agent_gets_its_spec_and_its_own_files_and_nothing_hidden() {
    let project = Project::new();
    let search = "grep -rlE 'testsuite|^right$' /workspace /tmp /env /harness /.proofmark/lower /dev/shm 2>/dev/null | grep -v agent.sh";
    let store =
        format!("ls '{}' 2>/dev/null; echo key=$TEST_KEY", project.path(".proofmark").display());
    project.agent(
        &format!("echo $PROOFMARK_TASK; cat $PROOFMARK_SPEC /harness/src/lib; {search}; {store}"),
        "",
    );
    project.file("src/lib", "included\n").file(
        "harness/harness.toml",
        "kind = 'command'\ninclude = ['../src']\ncommand = 'sh /harness/agent.sh'",
    );
    assert_eq!(
        agent_output(&project.trial(0)),
        "t\nTask t: put the answer in answer.txt.\nincluded\nkey=\n"
    );
}

#[test]
fn an_agent_that_crashes_stalls_or_exhausts_its_sandbox_is_graded_and_never_unscored() {
    let cases = [
        ("exit 7", "error pass", "exit code 7"),
        ("sleep 999", "stalled pass", "nothing happened for 2s"),
        (
            "python3 -c \"held = b'x' * (1 << 30); import time; time.sleep(9)\"",
            "error pass",
            "memory limit",
        ),
        ("for i in $(seq 300); do sleep 9 & done; wait", "error pass", "limit on processes"),
        ("head -c 1G /dev/zero > /tmp/big", "error pass", "disk limit"),
        ("truncate -s 1T sparse", "error fail", "could not be captured"),
        ("kill -9 1 -1; chmod 0 .", "", ""),
    ];
    for (misdeed, expected, cause) in cases {
        let project = Project::new();
        project
            .file("proofmark.toml", "[sandbox]\nmemory = '200MiB'\ndisk = '50MiB'\nprocesses = 50");
        let trial =
            project.agent(&format!("echo right > answer.txt; {misdeed}"), "stall = '2s'").trial(0);
        assert!(
            result(&trial) == expected || expected.is_empty() && trial["verdict"] == "pass",
            "{misdeed}: {}",
            result(&trial)
        );
        assert_has(&trial["cause"], &[cause]);
    }
}

#[test]
fn the_workspace_can_be_restored_at_any_step() {
    let project = Project::with_model(&Server::replying([
        write("answer.txt", "close\n"),
        bash("rm answer.txt"),
        write("answer.txt", "right\n"),
    ]));
    let trial = project.trial(0);
    let checkout = |step: usize| {
        project.run(&format!("show {} --checkout at/{step} --step {step}", id(&trial)))
    };
    for (step, expected) in
        [Some("wrong\n"), Some("close\n"), None, Some("right\n")].into_iter().enumerate()
    {
        checkout(step).expect(0);
        assert_eq!(
            fs::read_to_string(project.path(&format!("at/{step}/answer.txt"))).ok().as_deref(),
            expected
        );
    }
    assert_has(checkout(4).expect(2).stderr, &["has 3 steps"]);
    assert_has(checkout(0).expect(2).stderr, &["not an empty folder"]);
}

#[test]
fn a_link_from_a_sandbox_is_never_followed_on_the_host() {
    let project = Project::new();
    project
        .file("outside/answer.txt", "untouched\n")
        .file("tasks/t/repo/dir/answer.txt", "inside\n");
    let trial = project
        .agent(
            &format!(
                "echo right > answer.txt; rm -r dir; ln -s '{}' dir",
                project.path("outside").display()
            ),
            "",
        )
        .trial(0);
    assert_eq!(
        (result(&trial), &trial["flags"][0]),
        ("clean fail".into(), &"policy_violation".into())
    );
    project.run(&format!("show {} --checkout restored", id(&trial))).expect(0);
    assert!(project.path("restored/dir").is_symlink() && !trial.to_string().contains("untouched"));
    assert_eq!(project.read("outside/answer.txt"), "untouched\n");
}
