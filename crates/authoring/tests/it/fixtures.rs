//! Folders to work in.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use proofmark_authoring::{Checked, check_tasks, select_tasks};
use proofmark_project::{Project, Selection};
use proofmark_runner::Backend;
use tempfile::TempDir;

pub struct Place(TempDir);

impl Place {
    pub fn empty() -> Self {
        Self(tempfile::Builder::new().prefix("é with spaces ").tempdir().unwrap())
    }

    pub fn with(files: &[(&str, &str)]) -> Self {
        let place = Self::empty();
        place.add("", files);
        place
    }

    pub fn add(&self, folder: &str, files: &[(&str, &str)]) {
        for (path, text) in files {
            let path = self.path(folder).join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
    }

    pub fn root(&self) -> &Path {
        self.0.path()
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.root().join(path)
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap()
    }

    /// The text of every file below `folder`, by its path from there.
    pub fn files(&self, folder: &str) -> BTreeMap<String, String> {
        let folder = self.path(folder);
        let entries = walkdir::WalkDir::new(&folder).into_iter().map(Result::unwrap);
        let files = entries.filter(|entry| entry.file_type().is_file()).map(|entry| {
            let name = entry.path().strip_prefix(&folder).unwrap().to_str().unwrap().to_owned();
            (name, fs::read_to_string(entry.path()).unwrap())
        });
        files.collect()
    }

    pub fn names(&self, folder: &str) -> Vec<String> {
        self.files(folder).into_keys().collect()
    }

    pub fn project(&self) -> Project {
        Project::find(self.root()).unwrap()
    }

    pub fn select(&self, targets: &[&str]) -> Selection {
        let targets = targets.iter().map(|target| (*target).to_owned()).collect();
        select_tasks(self.root(), targets).unwrap()
    }

    pub async fn check(&self, targets: &[&str]) -> Vec<Checked> {
        let Selection { project, tasks, sources, .. } = self.select(targets);
        let contents = std::sync::Arc::new(sources);
        check_tasks(&project, &tasks, contents, Backend::Native, std::sync::Arc::new(|_| ()))
            .await
            .unwrap()
    }
}
