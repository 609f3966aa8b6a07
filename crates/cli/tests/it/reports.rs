//! `compare` and `report`.

use std::{fs, os::unix::fs::symlink};

use serde_json::{Value, json};

use crate::support::{Output, Project, Server, assert_has, write};

const FILES: [&str; 4] = ["report.html", "report.md", "report.json", "junit.xml"];

fn run(project: &Project, arguments: &str) -> String {
    project.json(&format!("run {arguments}"), 0)["run"].as_str().unwrap().to_owned()
}

fn files(project: &Project, folder: &str) -> [String; 4] {
    FILES.map(|name| project.read(&format!("{folder}/{name}")))
}

#[test]
fn compare_finds_a_worse_harness_and_leaves_out_a_task_that_was_edited() {
    let project = Project::new();
    for task in ["a", "b", "c", "d", "e", "f"] {
        project.task(task, "");
    }
    let good = run(&project, "tasks --harness reference --repeats 2");
    project.file("tasks/t/spec.md", "Reworded.\n");
    let bad = run(&project, "tasks --harness noop --repeats 2");

    let found = project.json(&format!("compare {good} latest --k 2,3"), 0);
    let comparison = &found["comparisons"][0];
    assert_eq!(
        [&comparison["reference"], &comparison["run"], &comparison["finding"]],
        [&good, &bad, "worse"]
    );
    assert_eq!([&comparison["paired_tasks"], &comparison["difference"]["value"]], [6.0, -1.0]);
    assert_eq!(found["warnings"][0]["tasks"], json!(["t"]));
    let shown = project.run(&format!("compare {good} {bad} --k 3")).expect(0).stdout;
    assert_has(shown, &["PASS@3", "undefined", "worse", "a (2/2 to 0/2)", "different versions: t"]);
}

#[test]
fn compare_cannot_tell_when_the_runs_share_no_task() {
    let project = Project::new();
    project.task("u", "");
    let (first, second) = (run(&project, "t --harness noop"), run(&project, "u --harness noop"));
    let shown = project.run(&format!("compare {first} {second}")).expect(3).stdout;
    assert_has(shown, &["inconclusive", "only A ran: t", "only B ran: u"]);
}

#[test]
fn a_model_without_a_price_has_an_unknown_cost() {
    let server = Server::replying([write("answer.txt", "right\n")]);
    let project = Project::with_model(&server);
    let priced = run(&project, "t");
    project.model(&server, "");
    run(&project, "t");
    let found = project.json(&format!("compare {priced} latest"), 0);
    assert!(found["runs"][0]["cost_usd"].as_f64() > Some(0.0));
    assert_eq!(found["runs"][1]["cost_usd"], Value::Null);
    assert_has(project.run(&format!("compare {priced} latest")).expect(0).stdout, &["unknown"]);
}

#[test]
fn report_compares_two_models_under_one_harness() {
    let project = Project::new();
    for model in ["a", "b"] {
        let script = format!("[[rule]]\nreply = [{{ text = 'Done, says {model}.' }}]\n");
        let alias = format!("[models.{model}]\napi = 'script'\nscript = '{model}.toml'\n");
        project.file(&format!("{model}.toml"), &script);
        project.file("proofmark.toml", &(project.read("proofmark.toml") + &alias));
    }
    run(project.harness(""), "t --model a");
    run(&project, "t --model b");
    project.json("report", 0);
    assert_has(project.read("reports/report.md"), &["| B vs A (scripted) | model |"]);
}

#[test]
fn bad_requests_are_refused_with_the_fix_and_write_nothing() {
    let project = Project::new();
    let refused = |arguments: &str, says: &str| {
        assert_has(&project.json(arguments, 2)["error"], &[says]);
        assert!(!project.path("reports").exists());
    };
    refused("report", "no runs yet");
    let id = run(&project, "t --harness noop");
    refused("compare latest", "2 values required");
    refused("compare latest nothing", "proofmark list");
    refused(&format!("compare latest {id}"), "named twice");
    refused(&format!("report {id}.1"), "is a trial");
    refused("report --k 0", "--k");
    refused("report --k 1,2,3,4,5,6,7,8,9,10,11", "at most 10");
    refused(&format!("report {}", "latest ".repeat(101)), "at most 100");
    refused("report --out proofmark.toml", "choose another folder");
    project.json(&format!("delete {id}"), 0);
    refused("report", "no runs yet");
}

#[test]
fn report_covers_the_recent_runs_from_any_folder_and_repeats_itself_exactly() {
    let project = Project::new();
    let runs = ["wrong", "right"]
        .map(|answer| run(project.agent(&format!("echo {answer} > answer.txt"), ""), "t"));
    let from_below = project.command("report --json").current_dir(project.path("tasks")).spawn();
    assert_eq!(Output::of(from_below.unwrap()).expect(0).json()["runs"], json!(runs));

    let first = files(&project, "reports");
    let [html, markdown, json, junit] = &first;
    assert_has(html, &["Pass rate by harness version", "1 to passing"]);
    assert_has(markdown, &["| B vs A | harness |", "| `t` | 0/1 | 1/1 |"]);
    assert_has(junit, &["tests=\"2\"", "<failure"]);
    assert_eq!(
        serde_json::from_str::<Value>(json).unwrap()["failure_modes"][0]["by_run"],
        json!([1, 0])
    );

    project.json("report", 0);
    project.json(&format!("report {} --out a/b", runs.join(" ")), 0);
    assert_eq!([files(&project, "reports"), files(&project, "a/b")], [first.clone(), first]);
    assert_eq!(fs::read_dir(project.path("reports")).unwrap().count(), FILES.len());
    assert_eq!(project.json("report --last 1", 0)["runs"], json!(runs[1..]));
}

#[test]
fn report_never_replaces_a_file_that_it_did_not_write() {
    let project = Project::new();
    run(&project, "t --harness noop");
    project.json("report --out earlier", 0);
    let earlier = files(&project, "earlier");
    run(&project, "t --harness reference");

    for name in FILES {
        project.file(&format!("{name}.d/{name}"), "mine");
        assert_has(
            project.run(&format!("report --out {name}.d")).expect(2).stderr,
            &[name, "--out"],
        );
        assert_eq!(project.read(&format!("{name}.d/{name}")), "mine");
        assert_eq!(fs::read_dir(project.path(&format!("{name}.d"))).unwrap().count(), 1);
    }
    fs::create_dir(project.path("reports")).unwrap();
    symlink("../earlier/report.md", project.path("reports/report.md")).unwrap();
    project.run("report").expect(2);
    assert_eq!(files(&project, "earlier"), earlier);

    for (name, text) in FILES.iter().zip(&earlier) {
        project
            .file(&format!("earlier/{name}"), &format!("\u{feff}{}", text.replace('\n', "\r\n")));
    }
    project.json("report --out earlier", 0);
    assert_has(project.read("earlier/report.md"), &["2 runs"]);
}

#[test]
fn a_key_that_was_configured_after_the_run_is_scrubbed_and_a_script_is_labelled() {
    let project = Project::new();
    let secret = "pasted-into-a-version";
    let scripted = "[models.primary]\napi = 'script'\nscript = 'script.toml'\n";
    project
        .file("proofmark.toml", scripted)
        .file("script.toml", "[[rule]]\nreply = [{ text = 'Done.' }]\n");
    project.file(
        "harness/harness.toml",
        &format!("version = '{secret}'\nplan = false\nreview.enabled = false\n"),
    );
    let first = run(&project, "t");
    run(&project, "t");

    let keyed =
        "[models.other]\nname = 'm'\nbase_url = 'http://127.0.0.1:9'\nkey_env = 'LATER_KEY'\n";
    project.file("proofmark.toml", &format!("{scripted}{keyed}"));
    let with_key = |arguments: &str| {
        Output::of(project.command(arguments).env("LATER_KEY", secret).spawn().unwrap())
            .expect(0)
            .stdout
    };
    assert_has(with_key("report"), &["2 scripted"]);
    let compared = ["", "--json"].map(|flag| with_key(&format!("compare {first} latest {flag}")));
    for output in files(&project, "reports").iter().chain(&compared) {
        assert_has(output, &["[redacted:LATER_KEY]", "scripted"]);
        assert!(!output.contains(secret));
    }
}
