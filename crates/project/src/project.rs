//! Finds a project, and reads what one command needs of it.

use std::path::{Path, PathBuf};

use proofmark_repo::Sources;

use crate::{
    Config, Harness, HarnessKind, Problems, Task, config, harness, loader::Loader, problems::Sink,
    targets, task,
};

pub(crate) const STORE: &str = ".proofmark";
pub(crate) const TASKS: &str = "tasks";

#[derive(Debug, Clone)]
pub struct Project {
    /// Absolute, with no link in it.
    pub root: PathBuf,
    pub config: Config,
}

/// What a command was asked to work on. Paths start from where the user is, else from the root.
#[derive(Debug, Clone, Default)]
pub struct Choice {
    /// Each a suite's name or file, a task's folder, a folder of tasks, or a task's id or a glob of
    /// ids. With none, no task is read.
    pub targets: Vec<String>,
    /// A folder, `reference` or `noop`. With none, the project's `harness/`, else the defaults.
    pub harness: Option<String>,
    /// An alias to use in place of the harness's own.
    pub model: Option<String>,
}

#[derive(Debug)]
pub struct Selection {
    pub project: Project,
    /// Each once, in the order that they were first named.
    pub tasks: Vec<Task>,
    pub harness: Harness,
    /// The contents of every tree in the config, the tasks and the harness.
    pub sources: Sources,
}

impl Project {
    /// The root of the project that `from` lies in. No file is read, so that stored results can be
    /// shown while the config is broken.
    pub fn find_root(from: &Path) -> Result<PathBuf, Problems> {
        locate(from).map(|(root, _)| root)
    }

    /// Reads the config of the project that `from` lies in.
    pub fn find(from: &Path) -> Result<Self, Problems> {
        let (root, from) = locate(from)?;
        let sink = Sink::default();
        let config = config::read(&mut Loader::new(&root, &from, &sink)).unwrap_or_default();
        sink.finish(&from).into_result(Self { root, config })
    }

    /// Reads the config, the targets and the harness, and reports all of their problems at once.
    pub fn select(from: &Path, choice: &Choice) -> Result<Selection, Problems> {
        let (root, from) = locate(from)?;
        let sink = Sink::default();
        let mut loader = Loader::new(&root, &from, &sink);
        let config = config::read(&mut loader);
        let harness = harness::read(&mut loader, choice, config.as_ref());
        let needs = task::Needs {
            config: config.as_ref(),
            solution: harness.as_ref().is_some_and(|one| one.kind == HarnessKind::Reference),
        };
        let dirs = targets::resolve(&loader, &choice.targets);
        let tasks = dirs.iter().filter_map(|dir| task::read(&mut loader, dir, needs)).collect();
        let sources = loader.sources;
        sink.finish(&from).into_result(Selection {
            project: Self { root, config: config.unwrap_or_default() },
            tasks,
            harness: harness.unwrap_or_default(),
            sources,
        })
    }

    pub fn store_dir(&self) -> PathBuf {
        Self::store_dir_of(&self.root)
    }

    pub fn store_dir_of(root: &Path) -> PathBuf {
        root.join(STORE)
    }

    /// The folders of the tasks under `tasks/`, sorted.
    pub fn task_dirs(&self) -> Vec<PathBuf> {
        targets::task_dirs(&self.root.join(TASKS))
    }
}

pub(crate) fn root_above(dir: &Path) -> Option<&Path> {
    dir.ancestors().find(|folder| is_root(folder))
}

pub(crate) fn is_root(dir: &Path) -> bool {
    dir.join(config::FILE).symlink_metadata().is_ok()
}

/// The root, and `from` with its links resolved.
fn locate(from: &Path) -> Result<(PathBuf, PathBuf), Problems> {
    let from = from.canonicalize().map_err(|error| {
        Problems::one(from, None, format!("cannot enter the folder: {error}"), "check its path")
    })?;
    match root_above(&from) {
        Some(root) => Ok((root.to_owned(), from)),
        None => Err(Problems::one(
            from,
            None,
            format!("there is no {} here or in any folder above", config::FILE),
            "go to a project, or start one with `proofmark init`",
        )),
    }
}
