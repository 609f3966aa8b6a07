use proofmark_project::{Config, Harness, Task};
use proofmark_record::Hash;

use crate::support::{CONFIG, Fixture, HARNESS, TASK};

const FILES: &[(&str, &str)] = &[
    (
        CONFIG,
        "[models.primary]\nparams = { a = 1, b = 2 }\n[models.other]\n[environments.e]\nsetup = '''\na\nb\n'''\n",
    ),
    (TASK, "setup = \"\"\"\na \\\n  b\nc\n\"\"\"\n[hidden]\nrunner = 'pytest'\n"),
    (HARNESS, "plan = true\n"),
    ("agent/harness.toml", "kind = 'command'\ncommand = '''\na\nb'''\n"),
    ("tasks/fizz/spec.md", "Write\nfizz.\n"),
    ("harness/prompts/plan.md", "Plan\nfirst.\n"),
];

const NAMES: [&str; 5] = ["task", "builtin", "model", "environment", "command"];

fn project(save: impl Fn(&str, &str) -> String) -> Fixture {
    FILES.iter().fold(Fixture::new(), |all, (name, text)| all.file(name, save(name, text)))
}

fn hashes(fixture: Fixture) -> [Hash; 5] {
    let one = fixture.select();
    let config = &one.project.config;
    let command = fixture.harness("agent").select().harness;
    let (model, environment) = (&config.models["primary"], &config.environments["e"]);
    [one.tasks[0].hash(), one.harness.hash(), model.hash(), environment.hash(), command.hash()]
}

#[test]
fn line_endings_marks_comments_and_the_projects_place_change_no_hash() {
    let clean = hashes(project(|_, text| text.into()));
    assert_eq!(hashes(project(|_, text| format!("\u{feff}{}", text.replace('\n', "\r\n")))), clean);
    let comment = |name: &str| if name.ends_with(".toml") { "# Why.\n\n" } else { "" };
    assert_eq!(hashes(project(|name, text| format!("{}{text}", comment(name)))), clean);
}

#[test]
fn an_edit_changes_just_the_hash_that_covers_it() {
    let clean = hashes(project(|_, text| text.into()));
    let changed = |fixture| {
        let now = hashes(fixture);
        (0..5).filter(|&at| now[at] != clean[at]).map(|at| NAMES[at]).collect::<Vec<_>>().join(" ")
    };
    for (old, new, expected) in [
        ("a = 1, b = 2", "b = 2, a = 1", ""),
        ("a = 1,", "a = 3,", "model"),
        (
            "params",
            "base_url = 'http://127.0.0.1'\nkey_env = 'K'\nprice = { input = 1, output = 1 }\nparams",
            "",
        ),
        ("[environments.e]", "[environments.e]\ntimeout = '1h'\npass_env = ['A']", ""),
        ("[environments.e]", "[environments.e]\nvars.A = ''", "environment"),
        ("[models.other]", "[sandbox]\ndisk = '1GiB'", "task"),
        ("'pytest'", "'unittest'\ntimeout = '300s'", ""),
        ("'pytest'", "'pytest'\nrequired = ['a']", "task"),
        ("[hidden]", "license = 'MIT'\n[hidden]", ""),
        ("fizz.", "buzz.", "task"),
        ("plan = true", "model = 'other'", "builtin"),
        ("plan = true", "limits.tool_calls = 1", "builtin"),
        ("first.", "last.", "builtin"),
        ("b'''", "c'''", "command"),
    ] {
        assert_eq!(changed(project(|_, text| text.replace(old, new))), expected, "{new}");
    }
    for (name, expected) in [
        ("harness/notes.md", ""),
        ("agent/agent.sh", "command"),
        ("tasks/fizz/repo/a", "task"),
        ("tasks/fizz/hidden/a", "task"),
        ("tasks/fizz/solution/a", "task"),
    ] {
        assert_eq!(changed(project(|_, text| text.into()).file(name, "")), expected, "{name}");
    }
}

#[test]
fn what_a_run_stores_reads_back_the_same() {
    let mut selection = project(|_, text| text.into()).select();
    let task = Task { dir: Default::default(), ..selection.tasks.remove(0) };
    let stored = (selection.project.config, task, selection.harness);
    let json = serde_json::to_string(&stored).unwrap();
    assert_eq!(serde_json::from_str::<(Config, Task, Harness)>(&json).unwrap(), stored);
}
