//! `regrade`, `audit verify`, `delete` and `gc`.

use std::{fs, process::Command};

use crate::support::{Project, Server, assert_has, events, result, results, write};

#[test]
fn regrading_uses_mended_tests_calls_no_model_and_keeps_the_earlier_verdict() {
    let server = Server::replying([write("answer.txt", "correct\n")]);
    let project = Project::with_model(&server);
    let before = project.trial(0);
    assert_eq!(results(&project.json("regrade", 0)), ["clean fail"]);

    project.file(
        "tasks/t/hidden/grade.sh",
        &project.read("tasks/t/hidden/grade.sh").replace("-qx right", "-qxE 'right|correct'"),
    );
    let after = project.show(&project.json("regrade", 0)["trials"][0]);
    assert_eq!(
        (result(&after), &after["flags"][0], server.requests().len()),
        ("clean pass".into(), &"regraded".into(), 2)
    );
    assert_eq!(
        events(&after, "finished").iter().map(|event| &event["verdict"]).collect::<Vec<_>>(),
        ["fail", "fail", "pass"]
    );
    assert_ne!(after["provenance"]["task_hash"], before["provenance"]["task_hash"]);
    project.run("audit verify").expect(0);

    fs::remove_dir_all(project.path("tasks")).unwrap();
    assert_eq!(
        results(&project.json("regrade", 0)),
        ["clean fail"],
        "a task that is gone is graded as it was stored"
    );
}

#[test]
fn an_audit_finds_an_edited_index() {
    let project = Project::new();
    project.json("run t --harness noop", 0);
    let head = project.json("audit verify", 0)["head"].as_str().unwrap().to_owned();
    project.json("run t --harness noop", 0);
    project.run(&format!("audit verify --head {head}")).expect(0);
    project.run(&format!("audit verify --head {}", "0".repeat(64))).expect(1);

    let edit = "import sqlite3; db = sqlite3.connect('index.db'); db.execute(\"UPDATE trials SET verdict = 'pass'\"); db.commit()";
    assert!(
        Command::new("python3")
            .args(["-c", edit])
            .current_dir(project.path(".proofmark"))
            .status()
            .unwrap()
            .success()
    );
    assert_has(project.run("audit verify").expect(1).stdout, &["verdict"]);
}

#[test]
fn deleting_a_run_and_collecting_frees_its_files_and_spares_the_others() {
    let project = Project::new();
    let kept = project.agent("echo right > answer.txt", "").trial(0);
    let run = project.agent("head -c 1M /dev/urandom > noise", "").json("run t", 0);
    project.json(&format!("delete {}", run["run"].as_str().unwrap()), 0);
    assert!(project.json("gc", 0)["bytes"].as_u64() > Some(1_000_000));
    assert_eq!(project.json("list", 0)["runs"].as_array().unwrap().len(), 1);
    assert_eq!(project.show(&kept), kept);
    project.run("audit verify").expect(0);
}
