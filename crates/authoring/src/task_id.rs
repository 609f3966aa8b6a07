//! The ids that we give to tasks, and the folders that they stand for.

use std::{collections::HashMap, ffi::OsString, path::PathBuf};

use proofmark_project::Project;

const MAX_CHARS: usize = 100;
pub const FIX: &str = "choose one such as `billing-rounding`";

/// Narrower than what a folder may be called: an id is also typed in shells and matched by globs.
pub fn check(id: &str) -> Result<(), String> {
    let allowed = |c: char| c.is_alphanumeric() || matches!(c, '-' | '_' | '.');
    if id.chars().count() > MAX_CHARS {
        Err(format!("a task's id may have at most {MAX_CHARS} characters"))
    } else if id.starts_with(char::is_alphanumeric) && id.chars().all(allowed) {
        Ok(())
    } else {
        Err(format!(
            "{id:?} cannot be a task's id, which starts with a letter or digit and holds only those, `-`, `_` and `.`"
        ))
    }
}

pub struct TaskDirs {
    tasks: PathBuf,
    by_id: HashMap<OsString, PathBuf>,
}

impl TaskDirs {
    pub fn of(project: &Project) -> Self {
        let named = |dir: PathBuf| Some((dir.file_name()?.to_owned(), dir));
        let by_id = project.task_dirs().into_iter().filter_map(named).collect();
        Self { tasks: project.root.join("tasks"), by_id }
    }

    /// Where the task `id` is, in whichever group, or else where it belongs.
    pub fn dir(&self, id: &str) -> PathBuf {
        self.by_id.get(&OsString::from(id)).cloned().unwrap_or_else(|| self.tasks.join(id))
    }
}
