//! Keeps the tests as the task gave them, so that the agent's own can neither pass nor fail its work.

use std::{collections::BTreeSet, io};

use proofmark_record::{Entry, RelPath};

use super::{Arranger, Purpose};
use crate::scene::Named;

const TEST_FOLDERS: &[&str] = &["test", "tests", "__tests__", "spec", "specs"];

impl Arranger<'_, '_> {
    pub(super) async fn restore_tests(&mut self) -> io::Result<()> {
        // The checks do run the agent's tests, unless something that those may need was set aside.
        if self.is_for_checks() && self.layout.set_aside.is_empty() {
            return Ok(());
        }
        let tests: BTreeSet<&RelPath> =
            self.scene.given_files().filter(|path| self.is_test(path)).collect();
        let above: BTreeSet<RelPath> = tests.iter().flat_map(|path| path.ancestors()).collect();
        let in_test_folder = |path: &RelPath| {
            path.passes_through(&["testdata"])
                || path
                    .ancestors()
                    .any(|up| TEST_FOLDERS.contains(&up.name()) && above.contains(&up))
        };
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
                self.restore(&path);
            } else if self.is_test(&path) {
                if self.is_test_hook(&path) {
                    self.set_aside(&path);
                } else if !can_ignore && !self.is_imported(&path) {
                    self.restore(&path);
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

    fn is_test_hook(&self, path: &RelPath) -> bool {
        let text = self.scene.text(self.current(path));
        self.frameworks.iter().any(|framework| framework.is_test_hook(&text))
    }

    /// Whether a new file that is named like a test, such as `ab_test.py`, is a module that the
    /// agent's other code uses.
    fn is_imported(&self, path: &RelPath) -> bool {
        let (stem, extension) = path.stem_and_extension();
        let imports = |line: &str| {
            line.contains(stem) && (line.contains("import") || line.contains("require("))
        };
        !matches!(extension, "rs" | "go")
            && self.work.iter().any(|(other, entry)| {
                !self.is_test(other) && self.scene.text(entry).lines().any(imports)
            })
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
