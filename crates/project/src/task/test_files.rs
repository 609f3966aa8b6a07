//! Whether a runner will find any test.
//!
//! Runners can be configured to look anywhere, so only a task that surely has none is refused.

use proofmark_record::{Changes, RelPath, Tree};

use super::{HIDDEN, Runner};
use crate::suggest::{self, quote};

/// What can be in the sandbox where the hidden tests run.
pub(super) struct TestFiles<'a> {
    pub hidden: &'a Tree,
    pub workspace: &'a Tree,
    /// The task may be to write the tests.
    pub solution: Option<&'a Changes>,
    /// A set-up step can make any file.
    pub has_setup: bool,
}

impl TestFiles<'_> {
    pub fn hides_python_tests(&self) -> bool {
        files(self.hidden).any(|path| is_test(Runner::Pytest, path))
    }

    pub fn has_none_for(&self, runner: Runner, args: &[String]) -> bool {
        let looks_elsewhere = |arg: &String| {
            arg.starts_with("--doctest") || arg == "--pyargs" || self.holds(arg_path(arg))
        };
        !self.has_setup
            && files(self.hidden).next().is_none()
            && !self.paths().any(|path| is_test(runner, path))
            && !args.iter().any(looks_elsewhere)
    }

    /// The cause and the fix, if the pytest argument `arg` names a module that is nowhere.
    pub fn missing_module(&self, arg: &str) -> Option<(String, String)> {
        let path = arg_path(arg);
        let is_module = path.ends_with(".py") && !path.starts_with(['-', '/']);
        if !is_module || self.has_setup || self.holds(path) {
            return None;
        }
        let modules = files(self.hidden).filter_map(|path| path.as_path().to_str());
        let modules = modules.filter(|name| name.ends_with(".py"));
        let fix = suggest::fix(path, modules, &format!("put it in {HIDDEN}/, beside task.toml"));
        Some((format!("{} is neither in {HIDDEN}/ nor in the workspace", quote(path)), fix))
    }

    fn paths(&self) -> impl Iterator<Item = &RelPath> {
        let solved = self.solution.into_iter().flat_map(Changes::iter).map(|(path, _)| path);
        files(self.hidden).chain(files(self.workspace)).chain(solved)
    }

    /// Whether `path` may exist. One that is not plain, or that passes through a link, may.
    fn holds(&self, path: &str) -> bool {
        let Ok(path) = RelPath::new(path) else { return path.contains('/') };
        let in_tree = |tree: &Tree| {
            let is_link = |folder| tree.get(&folder).is_some_and(|entry| !entry.is_dir());
            tree.get(&path).is_some() || path.ancestors().any(is_link)
        };
        in_tree(self.hidden)
            || in_tree(self.workspace)
            || self.solution.is_some_and(|changes| changes.contains(&path))
    }
}

fn files(tree: &Tree) -> impl Iterator<Item = &RelPath> {
    tree.iter().filter(|(_, entry)| !entry.is_dir()).map(|(path, _)| path)
}

/// The path in an argument such as `./tests/test_a.py::test_b`.
fn arg_path(arg: &str) -> &str {
    arg.split("::").next().unwrap_or(arg).trim_start_matches("./").trim_end_matches('/')
}

fn is_test(runner: Runner, path: &RelPath) -> bool {
    let name = String::from_utf8_lossy(path.file_name());
    match runner {
        Runner::Pytest => {
            name.ends_with("_test.py") || name.starts_with("test") && name.ends_with(".py")
        }
        Runner::Vitest | Runner::Jest | Runner::Node => {
            let path = path.to_string();
            let is_script = ["js", "jsx", "ts", "tsx"].iter().any(|end| name.ends_with(end));
            is_script
                && !name.contains(".config.")
                && (path.contains("test") || path.contains("spec"))
        }
        Runner::Cargo => name.ends_with(".rs"),
        Runner::Go => name.ends_with("_test.go"),
    }
}
