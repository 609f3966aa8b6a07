//! Keeps the tests as the task gave them, so that the agent's own can neither pass nor fail its work.

use std::{collections::BTreeSet, io};

use proofmark_project::Runner;
use proofmark_record::{Entry, RelPath};

use super::{Arranger, Purpose};
use crate::{modules::imports, runner::javascript, scene::Named};

const TEST_FOLDERS: &[&str] = &["test", "tests", "__tests__", "spec", "specs"];

impl Arranger<'_, '_> {
    pub(super) async fn restore_tests(&mut self) -> io::Result<()> {
        // The checks do run the agent's tests, unless something that those may need was set aside.
        if self.is_for_checks() && self.layout.set_aside.is_empty() {
            return Ok(());
        }
        let mut tests: BTreeSet<&RelPath> =
            self.scene.given_files().filter(|path| self.is_test(path)).collect();
        let above: BTreeSet<RelPath> = tests.iter().flat_map(|path| path.ancestors()).collect();
        let in_test_folder = |path: &RelPath| {
            path.passes_through(&["testdata"])
                || path
                    .ancestors()
                    .any(|up| TEST_FOLDERS.contains(&up.name()) && above.contains(&up))
        };
        let changed =
            |path: &&RelPath| self.work.contains(path) || self.scene.reference.contains(path);
        let changed: Vec<_> = tests.iter().copied().filter(changed).cloned().collect();
        self.scene.load_paths(&changed).await?;
        let mut misnamed = BTreeSet::new();
        for path in changed {
            let scene = &*self.scene;
            let is_source = !holds_tests(&path, &scene.text(scene.base.get(&path)))
                || !in_test_folder(&path) && self.is_passed_over(&path);
            if is_source
                && !scene.is_hidden(&path)
                && !scene.is_selected(&path)
                && scene.base.get(&path).is_some_and(super::is_file)
            {
                tests.remove(&path);
                misnamed.insert(path);
            }
        }
        if !self.is_for_checks() {
            self.set_helpers_aside(|path| tests.contains(path) || in_test_folder(path)).await?;
        }
        let can_ignore = match self.purpose {
            Purpose::Runner(_) => self.frameworks.iter().all(|f| f.ignores_uncounted()),
            Purpose::Command(_) | Purpose::Checks(_) => false,
        };

        for path in self.undecided() {
            let shipped = self.scene.base.get(&path).is_some_and(|entry| !entry.is_dir());
            let is_subject = self.scene.reference.contains(&path);
            if self.is_for_checks() && is_subject {
                continue;
            }
            if tests.contains(&path) {
                if self.is_for_checks() || self.is_imported(&path) {
                    self.set_aside(&path);
                } else {
                    self.restore(&path);
                }
            } else if self.is_test(&path) && !misnamed.contains(&path) {
                if self.is_test_hook(&path) {
                    self.set_aside(&path);
                } else if !can_ignore && !self.is_imported(&path) {
                    let is_source = !holds_tests(&path, &self.scene.text(self.current(&path)));
                    match (is_source, is_subject) {
                        (true, true) => {}
                        (false, _) if !self.is_for_checks() => self.restore(&path),
                        _ => self.set_aside(&path),
                    }
                }
            } else if in_test_folder(&path)
                && !is_subject
                && (shipped
                    || path.name() == "__init__.py"
                        && path.parent().is_some_and(|up| above.contains(&up)))
            {
                self.set_aside(&path);
            }
        }
        // A runner passes over a folder that it cannot list.
        for folder in above.iter().filter(|folder| self.work.contains(folder)) {
            if self.current(folder).is_some_and(Entry::is_dir) {
                let shipped = self.scene.base.get(folder).filter(|entry| entry.is_dir());
                self.put(folder, Some(shipped.cloned().unwrap_or(Entry::DIR)));
            }
        }
        if self.is_for_checks() {
            return Ok(());
        }

        let own = self.undecided().into_iter().filter(|path| self.current(path).is_some());
        let own: Vec<_> = own.filter(|path| !self.scene.is_selected(path)).collect();
        self.layout.uncounted.extend(own);
        for path in self.stale(&tests).await? {
            if can_ignore {
                self.layout.uncounted.insert(path);
            } else {
                // Cargo.toml may name the file, and an empty one compiles.
                let is_rust = path.stem_and_extension().1 == "rs";
                let empty = is_rust.then(|| self.scene.keep(Vec::new(), None));
                self.put(&path, empty);
            }
        }
        Ok(())
    }

    fn is_test(&self, path: &RelPath) -> bool {
        self.frameworks.iter().any(|framework| {
            framework.is_test(path)
                || framework.tests_any_file(self.scene.args())
                    && self.scene.is_selected(path)
                    && self.scene.given(path).is_some_and(|entry| !entry.is_dir())
                    && !self.scene.reference.contains(path)
        })
    }

    /// Whether the runner's arguments pick out hidden tests, and nothing that could be this file.
    fn is_passed_over(&self, path: &RelPath) -> bool {
        let args = self.scene.args();
        let picks = |arg: &String, path: &RelPath| {
            let file = arg.split("::").next().unwrap_or_default();
            path.to_string().contains(file.trim_start_matches("./"))
        };
        let mut targets = args.iter().enumerate().filter(|(index, _)| {
            !args[..*index].last().is_some_and(|before| {
                before == "-k" || before.starts_with("--") && !before.contains('=')
            })
        });
        matches!(self.purpose, Purpose::Runner(Runner::Pytest | Runner::Node))
            && targets.any(|(_, arg)| {
                self.scene
                    .task
                    .hidden_files
                    .iter()
                    .any(|(hidden, _)| self.is_test(hidden) && picks(arg, hidden))
            })
            && !args.iter().any(|arg| arg.contains('*') || arg.starts_with('/') || picks(arg, path))
    }

    fn is_test_hook(&self, path: &RelPath) -> bool {
        let text = self.scene.text(self.current(path));
        self.frameworks.iter().any(|framework| framework.is_test_hook(&text))
    }

    /// Whether a file that is named like a test, such as `ab_test.py`, is a module that the
    /// agent's other code uses.
    fn is_imported(&self, path: &RelPath) -> bool {
        self.work
            .iter()
            .any(|(other, entry)| !self.is_test(other) && imports(&self.scene.text(entry), path))
    }

    /// Shipped tests that the reference rewrites or deletes, and that no hidden file replaces.
    /// They describe the behaviour that the task is there to change.
    async fn stale(&mut self, tests: &BTreeSet<&RelPath>) -> io::Result<Vec<RelPath>> {
        let scene = &*self.scene;
        let mut changed: Vec<RelPath> = tests
            .iter()
            .filter(|path| scene.reference.contains(path) && !scene.is_hidden(path))
            .filter(|path| !scene.task.hidden.allow_steering.matches(path))
            .filter(|path| !scene.task.hidden_files.is_empty() && !self.scene.is_selected(path))
            .map(|&path| path.clone())
            .collect();
        self.scene.load_paths(&changed).await?;
        let scene = &*self.scene;
        changed.retain(|path| {
            let solved = scene.text(scene.solved(path));
            let mut later = solved.lines();
            !scene.text(scene.base.get(path)).lines().all(|line| later.any(|kept| kept == line))
        });
        Ok(changed)
    }
}

/// Whether a file that is named like a test may be one. Only Python's names and the looser ones of
/// JavaScript are also given to ordinary modules.
fn holds_tests(path: &RelPath, text: &str) -> bool {
    if path.stem_and_extension().1 == "py" {
        let marks =
            ["def test", "class Test", "TestCase", "import *", "import Test", "import test_"];
        return marks.iter().any(|mark| text.contains(mark))
            || text.lines().any(|line| line.starts_with("assert ") || line.starts_with("test_"));
    }
    !javascript::is_script(path)
        || javascript::is_test(path)
        || javascript::declares_tests(text)
        || text.contains("node:test")
        || !text.contains("export") && !text.trim().is_empty()
}
