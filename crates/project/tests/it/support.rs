//! A small valid project for tests to change.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use proofmark_project::{Choice, Problems, Project, Selection, Task};
use proofmark_record::Tree;
use tempfile::TempDir;

pub const CONFIG: &str = "proofmark.toml";
pub const TASK: &str = "tasks/fizz/task.toml";
pub const HARNESS: &str = "harness/harness.toml";

pub struct Fixture {
    _dir: TempDir,
    /// One level down, so that `..` is the test's own too.
    pub root: PathBuf,
    pub choice: Choice,
}

impl Fixture {
    /// Has the model `primary` and the task `fizz`, which is the target.
    pub fn new() -> Self {
        let dir = TempDir::new().unwrap();
        let root = dir.path().canonicalize().unwrap().join("my projèct");
        let fixture = Self { _dir: dir, root, choice: Choice::default() };
        fixture.file(CONFIG, "[models.primary]\n").task_in("tasks/fizz").targets(&["fizz"])
    }

    fn place(&self, name: &str) -> PathBuf {
        let place = self.root.join(name);
        fs::create_dir_all(place.parent().unwrap()).unwrap();
        place
    }

    pub fn file(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        fs::write(self.place(name), content).unwrap();
        self
    }

    pub fn link(self, name: &str, target: impl AsRef<Path>) -> Self {
        std::os::unix::fs::symlink(target, self.place(name)).unwrap();
        self
    }

    pub fn without(self, name: &str) -> Self {
        let place = self.root.join(name);
        if place.is_dir() { fs::remove_dir_all(place) } else { fs::remove_file(place) }.unwrap();
        self
    }

    pub fn task_in(self, dir: &str) -> Self {
        self.file(&format!("{dir}/task.toml"), "")
            .file(&format!("{dir}/spec.md"), "Write fizz.\n")
            .file(&format!("{dir}/repo/fizz.py"), "pass\n")
            .file(&format!("{dir}/hidden/test_fizz.py"), "import fizz\n")
            .file(&format!("{dir}/solution/fizz.py"), "done = 1\n")
    }

    pub fn targets(mut self, targets: &[&str]) -> Self {
        self.choice.targets = targets.iter().map(|&target| target.into()).collect();
        self
    }

    pub fn harness(mut self, harness: &str) -> Self {
        self.choice.harness = Some(harness.into());
        self
    }

    pub fn model(mut self, alias: &str) -> Self {
        self.choice.model = Some(alias.into());
        self
    }

    /// Makes the project a repository, and commits all that is not ignored.
    pub fn committed(self) -> Self {
        for args in [&["init", "-q"][..], &["add", "-A"], &["commit", "-qm", "Work"]] {
            let mut git = Command::new("git");
            git.args(["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]).args(args);
            git.current_dir(&self.root).env_clear().env("PATH", std::env::var_os("PATH").unwrap());
            assert!(git.status().expect("git is installed").success());
        }
        self
    }

    pub fn select(&self) -> Selection {
        Project::select(&self.root, &self.choice).unwrap()
    }

    pub fn task(&self) -> Task {
        self.select().tasks.remove(0)
    }

    #[track_caller]
    pub fn problems(&self) -> Problems {
        Project::select(&self.root, &self.choice).map(drop).expect_err("there are problems")
    }

    /// Asserts that there are just these problems. In each, ` … ` stands for any text.
    #[track_caller]
    pub fn refuses(&self, expected: &[&str]) {
        let problems = self.problems();
        assert_eq!(problems.len(), expected.len(), "wanted {expected:#?}, got\n{problems}");
        for (problem, expected) in problems.iter().zip(expected) {
            let text = problem.to_string();
            let rest =
                expected.split(" … ").try_fold(&*text, |rest, part| Some(rest.split_once(part)?.1));
            assert!(rest.is_some(), "wanted {expected}\n   got {problem}");
        }
    }
}

/// The paths of a tree's files and links.
pub fn files(tree: &Tree) -> Vec<String> {
    tree.iter().filter(|(_, entry)| !entry.is_dir()).map(|(path, _)| path.to_string()).collect()
}
