//! Decides which of the agent's changes the tests get to see.
//!
//! Code under test goes in as written. What decides *how* it is tested stays as the task gave it:
//! hooks, runner config, scripts, and the tests themselves.

mod commands;
mod helpers;
mod named;
mod shadows;
mod shared;
mod test_files;

use std::{collections::BTreeSet, io};

use proofmark_project::{Checks, Runner};
use proofmark_record::{Changes, Entry, RelPath};

pub(crate) use self::{
    commands::trace,
    shadows::added_python_modules,
    shared::{Shared, Syntax},
};
use crate::{
    links::{self, Place},
    runner::{self, Framework},
    scene::{Named, Scene},
};

/// What the workspace is being arranged for.
#[derive(Clone, Copy)]
pub(crate) enum Purpose<'a> {
    /// Hidden tests under a runner that we start.
    Runner(Runner),
    /// Hidden tests under the task's own command.
    Command(&'a str),
    /// The visible checks. No hidden file goes in.
    Checks(&'a Checks),
}

#[derive(Debug, Default)]
pub(crate) struct Layout {
    /// What to lay over the shipped workspace. Exact, and loaded.
    pub changes: Changes,
    /// Changed paths that were left out, wholly or in part.
    pub set_aside: BTreeSet<RelPath>,
    /// Files that are there, but in which no test counts: the agent's own, and stale tests.
    pub uncounted: BTreeSet<RelPath>,
    /// The scripts that the command runs.
    pub scripts: BTreeSet<RelPath>,
}

struct Arranger<'s, 'a> {
    scene: &'s mut Scene<'a>,
    /// The agent's changes, whole.
    work: &'s Changes,
    purpose: Purpose<'s>,
    frameworks: Vec<&'static dyn Framework>,
    layout: Layout,
}

/// `work` is exact against the scene's base, and loaded.
pub(crate) async fn arrange(
    scene: &mut Scene<'_>,
    work: &Changes,
    purpose: Purpose<'_>,
) -> io::Result<Layout> {
    let calls = match purpose {
        Purpose::Runner(runner) => commands::Calls::of_runner(runner),
        Purpose::Command(command) => trace(scene, command, true).await?,
        Purpose::Checks(checks) => trace(scene, &checks.command, false).await?,
    };
    let frameworks: Vec<_> = calls.runners.iter().copied().map(runner::framework).collect();
    if !matches!(purpose, Purpose::Checks(_)) {
        scene.load(scene.task.hidden_files.hashes()).await?;
    }
    let layout =
        Layout { changes: work.clone(), scripts: calls.scripts.clone(), ..Layout::default() };
    let mut arranger = Arranger { scene, work, purpose, frameworks, layout };
    arranger.set_hooks_aside(&calls).await?;
    arranger.set_shadows_aside(&calls).await?;
    arranger.restore_shared_parts(&calls).await?;
    arranger.restore_tests().await?;
    arranger.add_hidden_files();
    let Arranger { scene, layout, .. } = arranger;
    scene.load(layout.changes.hashes()).await?;
    Ok(layout)
}

impl Arranger<'_, '_> {
    fn is_for_checks(&self) -> bool {
        matches!(self.purpose, Purpose::Checks(_))
    }

    /// The agent's changed files that still stand, and that the task has not already spoken for.
    fn undecided(&self) -> Vec<RelPath> {
        let scene = &*self.scene;
        self.work
            .files(scene.base)
            .filter(|(path, new)| self.current(path) == *new)
            .map(|(path, _)| path)
            .filter(|path| !scene.task.hidden.allow_steering.matches(path))
            .filter(|path| self.is_for_checks() || !scene.is_hidden(path))
            .cloned()
            .collect()
    }

    fn current(&self, path: &RelPath) -> Option<&Entry> {
        self.layout.changes.lookup(self.scene.base, path)
    }

    /// Puts `entry` at `path`. A link or file that the agent put in place of a folder above it
    /// gives way, and is listed.
    fn put(&mut self, path: &RelPath, entry: Option<Entry>) {
        if entry.is_some() {
            let blocks = |above: &RelPath| {
                self.work.contains(above) && self.current(above).is_some_and(|e| !e.is_dir())
            };
            let blocker = path.ancestors().find(blocks);
            self.layout.set_aside.extend(blocker);
        }
        self.layout.changes.set(self.scene.base, path, entry);
    }

    fn restore(&mut self, path: &RelPath) {
        self.put(path, self.scene.base.get(path).cloned());
    }

    fn set_aside(&mut self, path: &RelPath) {
        self.restore(path);
        self.layout.set_aside.insert(path.clone());
    }

    /// Whole files that steer: by their name, or because a command or a config names them.
    async fn set_hooks_aside(&mut self, calls: &commands::Calls) -> io::Result<()> {
        let mut named = named::by_config(self.scene, &self.frameworks, self.work).await?;
        named.extend(calls.scripts.iter().cloned());
        let mut conftests = self.undecided();
        conftests.retain(|path| self.is_for_checks() && path.name() == "conftest.py");
        self.scene.load_paths(&conftests).await?;
        // A shipped hook that is a link steers through the file that it leads to.
        let scene = &*self.scene;
        let unchanged = Changes::default();
        let steers = |path: &RelPath| self.frameworks.iter().any(|f| f.steers(path, scene));
        let targets: Vec<_> = scene
            .base
            .iter()
            .filter(|(path, entry)| {
                matches!(entry, Entry::Link(_)) && (named.contains(*path) || steers(path))
            })
            .filter_map(|(path, _)| match links::resolve(scene.base, &unchanged, path) {
                Place::Inside(target) => target,
                Place::Outside | Place::Nowhere => None,
            })
            .collect();
        named.extend(targets);

        let is_hook = |path: &RelPath| {
            // The reference's own changes show what the task is about, rather than how it is tested.
            let is_subject = scene.reference.contains(path);
            let listed = match self.purpose {
                Purpose::Checks(checks) => checks.files.matches(path),
                Purpose::Runner(_) | Purpose::Command(_) => false,
            };
            (named.contains(path) || listed) && !is_subject
                || steers(path)
                    && !(is_subject && self.is_for_checks())
                    && !(conftests.contains(path) && self.only_offers_fixtures(path))
        };
        let hooks: Vec<_> = self.undecided().into_iter().filter(is_hook).collect();
        hooks.iter().for_each(|path| self.set_aside(path));
        Ok(())
    }

    /// Whether a `conftest.py` has fixtures for tests to ask for, and no hook before or after the
    /// change. The checks run the agent's tests, so they need it.
    fn only_offers_fixtures(&self, path: &RelPath) -> bool {
        let texts = [self.scene.base.get(path), self.current(path)].map(|e| self.scene.text(e));
        let marks =
            ["def pytest_", "pytest_plugins", "_pytest", "collect_ignore", "autouse", "exit("];
        texts[1].contains("fixture")
            && !texts.iter().any(|text| marks.iter().any(|mark| text.contains(mark)))
    }

    /// Files that hold runner config among other things lose only their changes to that config.
    async fn restore_shared_parts(&mut self, calls: &commands::Calls) -> io::Result<()> {
        let scripts = calls.package_scripts.then_some(&shared::PACKAGE_SCRIPTS);
        let kinds: Vec<&Shared> = self
            .frameworks
            .iter()
            .flat_map(|framework| framework.shared())
            .chain(scripts)
            .collect();
        for path in self.undecided() {
            for kind in kinds.iter().filter(|kind| kind.name.as_bytes() == path.file_name()) {
                self.scene.load_paths(std::slice::from_ref(&path)).await?;
                let scene = &*self.scene;
                let shipped = scene.text(scene.base.get(&path));
                let is_script = scripts.is_some_and(|scripts| scripts == *kind);
                // As with a whole file, a part that the reference changes is the task's subject.
                if (self.is_for_checks() || is_script)
                    && kind.syntax.restore(&shipped, &scene.text(scene.solved(&path)))
                        != shared::Restored::Untouched
                {
                    continue;
                }
                let current = self.current(&path).cloned();
                let restored = match &current {
                    Some(Entry::Link(_)) => shared::Restored::Impossible,
                    entry => kind.syntax.restore(&shipped, &scene.text(entry.as_ref())),
                };
                match restored {
                    shared::Restored::Untouched => {}
                    shared::Restored::Merged(text) if current.as_ref().is_some_and(is_file) => {
                        let entry = self.scene.keep(text.into_bytes(), current.as_ref());
                        self.put(&path, Some(entry));
                        self.layout.set_aside.insert(path.clone());
                    }
                    shared::Restored::Merged(_) | shared::Restored::Impossible => {
                        self.set_aside(&path);
                    }
                }
            }
        }
        Ok(())
    }

    fn add_hidden_files(&mut self) {
        if self.is_for_checks() {
            return;
        }
        for (path, entry) in self.scene.task.hidden_files.iter() {
            if entry.is_dir()
                && self.work.contains(path)
                && self.current(path).is_some_and(|e| !e.is_dir())
            {
                self.layout.set_aside.insert(path.clone());
            }
            self.put(path, Some(entry.clone()));
        }
    }
}

fn is_file(entry: &Entry) -> bool {
    matches!(entry, Entry::File { .. })
}
