use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::SeqCst},
};

use rustix::process::Signal;
use serde_json::json;

use super::*;
use crate::support::{assert_has, signal, wait_until};

fn stored(project: &Project) -> Value {
    serde_json::from_str(&project.read(BASELINE)).unwrap()
}

#[test]
fn a_baseline_holds_counts_cost_and_hashes_and_is_the_same_every_time() {
    let server = Server::start(|_, request| attempt(request, !is_about(request, "t1")));
    let project = suite_on(&server, 2);
    let run = project.json("baseline update s", 0)["run"].clone();
    let (first, file) = (project.read(BASELINE), stored(&project));

    let counts =
        |task: &Value| json!([task["id"], task["passes"], task["trials"], task["cost_usd"]]);
    assert_eq!(
        [0, 1].map(|at| counts(&file["tasks"][at])),
        [json!(["t0", 5, 5, 0.2]), json!(["t1", 0, 5, 0.1])]
    );
    let trial =
        &project.json(&format!("show {}", run.as_str().unwrap()), 0)["trials"][0]["provenance"];
    assert_eq!(file["tasks"][0]["task_hash"], trial["task_hash"]);
    assert_eq!(file["tasks"][0]["environment_hash"], trial["environment_hash"]);
    assert_eq!(file["harness"]["hash"], trial["harness_hash"]);
    assert_eq!(
        (&file["models"][0], &file["build"]),
        (&trial["model"], &trial["proofmark_version"])
    );

    project.json("baseline update suites/s.toml", 0);
    assert_eq!(project.read(BASELINE), first);
    assert_eq!(project.shell("ls -A baselines"), "s.json\n");
}

#[test]
fn a_significant_drop_is_refused_until_it_is_accepted() {
    let project = suite(4);
    let before = project.measured().read(BASELINE);
    let refused = project.failing("t0|t1").run("baseline update s").expect(1).stdout;
    assert_has(&refused, &["refused", "50.0% (baseline 100.0%)", "t1    5/5  0/5"]);
    assert_eq!(project.read(BASELINE), before);

    let offered = refused.lines().last().unwrap().trim().strip_prefix("proofmark ").unwrap();
    assert_eq!(project.json(offered, 0)["significant_drop"], true);
    assert_eq!(stored(&project)["tasks"][1]["passes"], 0);
    assert_eq!(project.json("list", 0)["runs"].as_array().unwrap().len(), 2);
    assert_eq!(project.agent(SOLVE, "").json("baseline update s", 0)["change"]["value"], 0.5);
}

#[test]
fn a_task_that_was_made_harder_is_no_drop_but_a_broken_environment_is() {
    let project = suite(2);
    project.measured().edit("tasks/t0/hidden/grade.sh", "-qx right", "-qx other");
    let moved = &project.json("baseline update s", 0)["moved"];
    assert_eq!((&moved[0]["task"], &moved[0]["edited"]), (&json!("t0"), &json!(true)));

    project.file("proofmark.toml", "[environments.e]\nvars = { WORD = 'right' }\n");
    project.task("t0", "environment = 'e'").task("t1", "environment = 'e'");
    project.agent("echo $WORD > answer.txt", "").measured();
    project.edit("proofmark.toml", "right", "wrong").json("baseline update s", 1);
}

#[test]
fn unscored_trials_are_retried_and_never_enter_a_baseline() {
    let down = Arc::new(AtomicBool::new(true));
    let is_down = down.clone();
    let server =
        Server::start(move |_, request| match is_down.load(SeqCst) && is_about(request, "t1") {
            true => Response::error(503, "down", "try later"),
            false => attempt(request, true),
        });
    let project = suite_on(&server, 2);
    project.append("proofmark.toml", "retry_for = '0s'\n");
    let incomplete = project.json("baseline update s --repeats 2", 3);
    assert_has(&incomplete, &["incomplete", "\"t1\"", "6 trials: "]);
    assert!(!project.path(BASELINE).exists());

    let from_run = format!("baseline update s --from-run {}", incomplete["run"].as_str().unwrap());
    project.json(&from_run, 3);
    down.store(false, SeqCst);
    project.json("resume", 0);
    project.json(&from_run, 0);
    assert_eq!(stored(&project)["tasks"][1]["trials"], 2);
    assert_eq!(project.gate("", 0)["skipped"], true);
}

#[test]
fn an_interrupted_update_leaves_the_old_baseline() {
    let project = suite(2);
    let before = project.measured().read(BASELINE);
    let hanging = Server::start(|_, _| Response::Hang);
    project.remove("harness").model(&hanging, "").harness("");
    let child = project.spawn("baseline update s --accept-drop");
    wait_until("a trial has begun", || !hanging.requests().is_empty());
    signal(&child, Signal::INT);
    assert_has(Output::of(child).expect(3).stdout, &["interrupted", "proofmark resume"]);
    assert_eq!(project.read(BASELINE), before);
}

#[test]
fn repeats_from_a_cache_make_no_baseline() {
    let server = Server::start(|earlier, request| match earlier {
        ..2 => attempt(request, true),
        _ => attempt(request, true).header("x-litellm-cache-key", "hit"),
    });
    let project = suite_on(&server, 1);
    assert_has(
        project.json("baseline update s -j 1", 3),
        &["12 trials: a gateway answered from its cache"],
    );
    assert!(!project.path(BASELINE).exists());
}

#[test]
fn a_run_of_other_tasks_or_of_a_gate_makes_no_baseline() {
    let project = suite(2);
    project.json("run t0 --repeats 2", 0);
    assert_has(project.json("baseline update s --from-run latest", 3), &["\"t1\""]);
    project.measured().append("tasks/t0/spec.md", "More.");
    assert_has(project.json("baseline update s --from-run latest", 2), &["`t0`", "has changed"]);
    project.gate("--force", 0);
    assert_has(project.json("baseline update s --from-run latest", 2), &["is a gate's"]);
}

#[test]
fn a_bad_file_is_refused_at_its_line_and_one_saved_on_windows_is_read() {
    let project = suite(2);
    let good = project.measured().read(BASELINE);
    for (from, to, expected) in [
        ("\"format\": 1", "\"format\": 9", ["s.json:2:", "upgrade"]),
        ("    {\"id\":\"t1\"", "<<<<<<< HEAD\n", ["s.json:10:", "merge conflict"]),
        ("\"passes\":5", "\"passes\":6", ["s.json:9:", "6 passes in 5 trials"]),
        (&good, "", ["s.json:1:", "malformed"]),
    ] {
        project.file(BASELINE, &good.replace(from, to));
        assert_has(project.gate("", 2), &expected);
        assert_has(project.json("baseline update s", 2), &expected);
    }
    project.file(BASELINE, &format!("\u{feff}{}", good.replace('\n', "\r\n")));
    assert_eq!(project.gate("", 0)["skipped"], true);
}

#[test]
fn a_name_that_is_no_suite_gets_a_suggestion_and_writes_nothing() {
    let project = suite(1);
    for name in ["ss", "t0", "../s", "tasks/t0"] {
        assert_has(
            project.json(&format!("baseline update {name}"), 2),
            &["no suite is named", "`s`"],
        );
    }
    assert!(!project.path("baselines").exists());
}
