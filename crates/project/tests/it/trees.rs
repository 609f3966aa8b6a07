use proofmark_record::{Entry, RelPath};

use crate::support::{Fixture, HARNESS, TASK, files};

#[test]
fn a_tasks_own_files_are_laid_over_its_shared_workspace() {
    let task = Fixture::new()
        .file(TASK, "workspace = '../_workspaces/app'")
        .file("tasks/_workspaces/app/fizz.py", "shared\n")
        .file("tasks/_workspaces/app/solution/notes.md", "")
        .task();
    assert_eq!(files(&task.workspace), ["fizz.py", "solution/notes.md"]);
    let fizz = task.workspace.get(&RelPath::new("fizz.py").unwrap());
    assert_eq!(fizz, Some(&Entry::file(b"pass\n", 0o644)));
}

#[test]
fn no_way_of_sharing_the_project_carries_an_answer_or_the_store() {
    let project = || {
        Fixture::new()
            .task_in("tasks/group/other")
            .without("tasks/group/other/solution")
            .file("tasks/group/other/solution.patch", "")
            .file(".proofmark/index.db", "")
            .file("tasks/.proofmark/index.db", "")
    };
    let seen = [
        "tasks/fizz/repo/fizz.py",
        "tasks/fizz/spec.md",
        "tasks/group/other/repo/fizz.py",
        "tasks/group/other/spec.md",
    ];
    let command = "kind = 'command'\ncommand = 'x'\n";
    let setup = "[models.primary]\n[environments.e]\nfiles = ['**']";
    let from_git = "workspace = { git = '../..', rev = 'HEAD' }";
    for tree in [
        project().file(TASK, "workspace = '../..'").task().workspace,
        project().committed().file(TASK, from_git).task().workspace,
        project().without("tasks/fizz/repo").link("tasks/fizz/repo", "../..").task().workspace,
        project().file(HARNESS, format!("{command}include = ['../tasks']")).select().harness.files,
        project().file("harness.toml", command).harness(".").select().harness.files,
        project().file("proofmark.toml", setup).select().project.config.environments["e"]
            .files
            .clone(),
    ] {
        let mut files = files(&tree);
        files.retain(|name| name.contains('/') && name != "tasks/fizz/repo");
        assert!(files.iter().all(|name| seen.contains(&name.as_str())), "{files:?}");
        assert!(files.len() >= 3, "{files:?}");
    }
}

#[test]
fn an_answer_cannot_be_named_directly_or_through_a_link() {
    for folder in ["hidden", "solution", "../../.proofmark/blobs", "../../linked"] {
        Fixture::new()
            .file(".proofmark/blobs/a", "")
            .link("linked", "tasks/fizz/hidden")
            .file(TASK, format!("workspace = '{folder}'"))
            .refuses(&["task.toml:1: … no agent may see"]);
    }
    let linked = Fixture::new().without("tasks/fizz/repo").link("tasks/fizz/repo", "solution");
    linked.refuses(&["tasks/fizz/repo: … no agent may see"]);
}

#[test]
fn hidden_tests_that_are_linked_from_the_workspace_are_left_out_of_it() {
    let task = Fixture::new()
        .file(TASK, "workspace = '../_app'")
        .file("tasks/_app/tests/test_a.py", "")
        .without("tasks/fizz/hidden")
        .link("tasks/fizz/hidden", "../_app/tests")
        .task();
    assert_eq!([files(&task.workspace), files(&task.hidden_files)], [["fizz.py"], ["test_a.py"]]);
}

#[test]
fn a_link_cannot_bring_in_what_lies_outside_the_project() {
    let outside = || Fixture::new().file("../outside/spec.md", "private");
    let linked = outside().link("tasks/_app", "../../outside").file(TASK, "workspace = '../_app'");
    linked.refuses(&["task.toml:1: … outside the project"]);
    for (part, target) in [("repo", "outside"), ("spec.md", "outside/spec.md")] {
        let part = format!("tasks/fizz/{part}");
        let fixture = outside().without(&part).link(&part, format!("../../../{target}"));
        fixture.refuses(&[&format!("{part}: this is a link that leaves the project")]);
    }
}

#[test]
fn a_hidden_test_that_would_dangle_is_refused() {
    let fixture = Fixture::new().link("tasks/fizz/hidden/d/test_b.py", "../test_fizz.py");
    fixture.select();
    let fixture = fixture.link("tasks/fizz/hidden/test_c.py", "../repo/fizz.py");
    fixture.refuses(&["hidden/test_c.py: … would dangle"]);
}

#[test]
fn litter_does_not_change_a_tasks_hash() {
    let mut fixture =
        Fixture::new().file(".gitignore", "node_modules/\n.next\n.venv\n").committed();
    let clean = fixture.task().hash();
    for name in [
        "repo/__pycache__/fizz.cpython-312.pyc",
        "repo/removed/package/__pycache__/a.pyc",
        "repo/.DS_Store",
        "repo/node_modules/a/index.js",
        "repo/.next/cache",
        "repo/.venv/bin/python",
        "repo/target/CACHEDIR.TAG",
        "hidden/.pytest_cache/v/cache",
        "solution/fizz.pyc",
    ] {
        fixture = fixture.file(&format!("tasks/fizz/{name}"), "");
        assert_eq!(fixture.task().hash(), clean, "{name}");
    }
}

#[test]
fn shipped_folders_with_the_names_of_build_output_are_kept() {
    let shipped = ["node_modules/a/index.js", "src/target/mod.rs"];
    let fixture = shipped
        .iter()
        .fold(Fixture::new(), |all, name| all.file(&format!("tasks/fizz/repo/{name}"), ""));
    assert_eq!(files(&fixture.task().workspace)[1..], shipped);
    let tracked = fixture.committed().file(".gitignore", "node_modules\ntarget\n");
    assert_eq!(files(&tracked.task().workspace)[1..], shipped);
}

#[test]
fn a_remote_workspace_is_the_named_revision_and_is_cached_in_the_store() {
    let remote =
        Fixture::new().file("app.py", "first").committed().file("app.py", "fixed").committed();
    let url = url::Url::from_file_path(&remote.root).unwrap();
    let fixture =
        Fixture::new().file(TASK, format!("workspace = {{ git = '{url}', rev = 'HEAD~1' }}"));
    let selection = fixture.select();
    let app = selection.tasks[0].workspace.get(&RelPath::new("app.py").unwrap()).unwrap();
    assert_eq!(selection.sources.read(app.hash().unwrap()).unwrap(), "first");
    assert!(selection.project.store_dir().join("git").is_dir());
}
