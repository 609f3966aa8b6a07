use proofmark_project::Project;

use crate::support::Fixture;

fn project() -> Fixture {
    let tasks = ["claims-a", "claims-b", "group/deep", "[odd] é", "_shared/x", ".draft"];
    let fixture = tasks.iter().fold(Fixture::new(), |all, id| all.task_in(&format!("tasks/{id}")));
    fixture.file("suites/smoke.toml", "tasks = ['fizz', 'claims-*', 'fizz']").task_in("../away/far")
}

fn ids(fixture: &Fixture, from: &str) -> Vec<String> {
    let selection = Project::select(&fixture.root.join(from), &fixture.choice).unwrap();
    selection.tasks.iter().map(|task| task.id.to_string()).collect()
}

#[test]
fn every_kind_of_target_names_its_tasks_once_and_in_order() {
    let all = ["[odd] é", "claims-a", "claims-b", "fizz", "deep"];
    let smoke = ["fizz", "claims-a", "claims-b"];
    let table: &[(&str, &[&str], &[&str])] = &[
        ("", &["smoke"], &smoke),
        ("tasks", &["smoke", "suites/smoke.toml", "../suites/smoke.toml", "smoke.toml"], &smoke),
        ("", &["tasks/fizz/", "./tasks/fizz", "fizz", "tasks/fizz/task.toml"], &["fizz"]),
        ("tasks/fizz", &[".", "task.toml"], &["fizz"]),
        ("tasks/fizz/repo", &[".."], &["fizz"]),
        ("", &["tasks"], &all),
        ("", &["."], &all),
        ("", &["tasks/group", "claims-?"], &["deep", "claims-a", "claims-b"]),
        ("", &["[odd] é"], &["[odd] é"]),
        ("", &["../away"], &["far"]),
        ("", &[], &[]),
    ];
    let mut fixture = project();
    for (from, targets, expected) in table {
        fixture = fixture.targets(targets);
        assert_eq!(ids(&fixture, from), *expected, "{targets:?}");
    }
}

#[test]
fn a_target_that_names_nothing_gets_a_suggestion() {
    project().file("docs/a.md", "").targets(&["smok", "tasks/fiz", "docs", "", "x", "["]).refuses(
        &[
            "named `smok` … did you mean `smoke`?",
            "named `tasks/fiz` … did you mean `fizz`?",
            "docs: the folder holds no task",
            "named ``",
            "named `x` … use one of `smoke`, ",
            "named `[`",
        ],
    );
}

#[test]
fn a_bad_suite_says_which_entry_is_wrong() {
    for (text, expected) in [
        ("tasks = ['fizz',\n'fiz']", "bad.toml:2:1: … did you mean `fizz`?"),
        ("tasks = ['{a']", "not a valid glob"),
        ("tasks = []", "lists no task"),
        ("tasks = 'fizz'", "must be a list"),
        ("", "has no `tasks`"),
    ] {
        project().file("suites/bad.toml", text).targets(&["bad"]).refuses(&[expected]);
    }
}

#[test]
fn two_tasks_cannot_share_an_id() {
    let fixture = project().task_in("../away/fizz").targets(&["fizz", "../away/fizz"]);
    fixture.refuses(&["away/fizz: the task in tasks/fizz also has the id `fizz`"]);
    project().task_in("tasks/group/fizz").refuses(&["tasks/group/fizz: … also has the id"]);
}

#[test]
fn a_task_outside_the_project_may_use_the_shared_folders_beside_it() {
    let with = |workspace| {
        project()
            .file("../away/_workspaces/app/a", "")
            .file("../away/private/a", "")
            .file("../away/far/task.toml", format!("workspace = '{workspace}'"))
            .targets(&["../away/far"])
    };
    assert_eq!(with("../_workspaces/app").task().workspace.len(), 2);
    with("../private").refuses(&["outside the project"]);
}

#[test]
fn a_linked_task_keeps_the_links_name_and_a_loop_of_links_ends() {
    let fixture = project().link("tasks/near", "../../away/far").link("tasks/group/loop", "..");
    assert_eq!(ids(&fixture.targets(&["near", "dee*"]), ""), ["near", "deep"]);
}
