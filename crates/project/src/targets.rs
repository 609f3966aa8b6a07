//! Turns the suites, folders and ids that a user names into task folders.

use std::{
    cell::LazyCell,
    collections::{BTreeMap, HashMap, HashSet},
    ffi::OsStr,
    fs,
    path::{Path, PathBuf},
};

use globset::Glob;

use crate::{
    Thresholds, document,
    loader::Loader,
    problems::shortened,
    project::{TASKS, is_root},
    suggest::{self, quote},
    task,
};

pub(crate) const SUITES: &str = "suites";
/// How many folders may lie between a folder of tasks and a task.
const MAX_GROUP_DEPTH: usize = 4;

/// The project's tasks by id. Tasks in different groups can share one.
type Ids = BTreeMap<String, Vec<PathBuf>>;

/// The task folders that `targets` name, each once. A folder's last name is its task's id.
pub(crate) fn resolve(loader: &Loader<'_>, targets: &[String]) -> Vec<PathBuf> {
    let ids = LazyCell::new(|| ids(loader));
    distinct(loader, targets.iter().flat_map(|target| one(loader, target, &ids)).collect())
}

/// The task folders that a suite's file names, and the `project`'s thresholds with its own laid over.
pub(crate) fn of_suite(
    loader: &Loader<'_>,
    file: &Path,
    project: Thresholds,
) -> (Vec<PathBuf>, Thresholds) {
    let (dirs, thresholds) = read_suite(loader, file, &ids(loader), project);
    (distinct(loader, dirs), thresholds)
}

fn ids(loader: &Loader<'_>) -> Ids {
    let mut ids = Ids::new();
    for dir in task_dirs(&loader.root.join(TASKS)) {
        ids.entry(name_of(&dir)).or_default().push(dir);
    }
    ids
}

fn distinct(loader: &Loader<'_>, mut dirs: Vec<PathBuf>) -> Vec<PathBuf> {
    let mut seen = HashSet::new();
    dirs.retain(|dir| seen.insert(dir.canonicalize().unwrap_or_else(|_| dir.clone())));

    let mut first = HashMap::new();
    for dir in &dirs {
        let id = name_of(dir);
        let other: &PathBuf = first.entry(id.clone()).or_insert(dir);
        if other != dir {
            let other = shortened(other, loader.from);
            let cause = format!("the task in {} also has the id {}", other.display(), quote(&id));
            loader.sink.report(dir, cause, "rename one of the two folders");
        }
    }
    dirs
}

fn one(
    loader: &Loader<'_>,
    target: &str,
    ids: &LazyCell<Ids, impl FnOnce() -> Ids>,
) -> Vec<PathBuf> {
    let suites = loader.root.join(SUITES);
    let places = [loader.from.join(target), loader.root.join(target)];
    let by_name = [suites.join(format!("{target}.toml")), suites.join(target)];
    let by_name = by_name.iter().filter(|_| !target.contains('/'));
    let is_toml = |path: &&PathBuf| path.extension() == Some(OsStr::new("toml")) && path.is_file();
    if let Some(file) = by_name.chain(&places).find(is_toml) {
        return match file.parent() {
            Some(dir) if file.ends_with(task::FILE) && is_task(dir) && dir != suites => {
                tasks_in(dir)
            }
            _ => read_suite(loader, file, ids, Thresholds::default()).0,
        };
    }

    // An empty argument, as from a variable that is not set, is not the current folder.
    let mut folders = places.iter().filter(|place| !target.is_empty() && place.is_dir()).peekable();
    let is_folder = folders.peek().is_some();
    if let Some(dirs) = folders.map(|dir| tasks_in(dir)).find(|dirs| !dirs.is_empty()) {
        return dirs;
    }
    let dirs = matching(target, ids).unwrap_or_default();
    if dirs.is_empty() && is_folder {
        let fix = format!("name a folder with a {} and a {}, or one above", task::FILE, task::SPEC);
        loader.sink.report(Path::new(target), "the folder holds no task", fix);
    } else if dirs.is_empty() {
        let files = children(&suites);
        let suites = files.iter().filter(is_toml).filter_map(|file| file.file_stem()?.to_str());
        let known = suites.chain(ids.keys().map(String::as_str));
        let last = Path::new(target).file_stem().and_then(OsStr::to_str).unwrap_or(target);
        let fix = suggest::fix(last, known, "add a task with `proofmark task new`");
        let cause = format!("no suite, folder or task is named {}", quote(target));
        loader.sink.report(Path::new("command line"), cause, fix);
    }
    dirs
}

fn read_suite(
    loader: &Loader<'_>,
    file: &Path,
    ids: &Ids,
    mut thresholds: Thresholds,
) -> (Vec<PathBuf>, Thresholds) {
    const LIST_SOME: &str = r#"list ids or globs, as in tasks = ["claims-*", "fizz"]"#;
    let dirs = document::read(file, "create it", loader.sink, |suite| {
        thresholds = suite.table("gate", |table| thresholds.with(table));
        let Some(tasks) = suite.get("tasks") else {
            suite.report("the suite has no `tasks`", LIST_SOME);
            return None;
        };
        if tasks.raw.as_array().is_some_and(|items| items.is_empty()) {
            return tasks.report("the suite lists no task", LIST_SOME);
        }
        tasks.list(|item| {
            let written = item.text()?;
            let shown = quote(&written);
            match matching(&written, ids) {
                Ok(dirs) if dirs.is_empty() => {
                    let known = ids.keys().map(String::as_str);
                    let fix = suggest::fix(&written, known, "add a task with `proofmark task new`");
                    item.report(format!("{shown} matches the id of no task in {TASKS}/"), fix)
                }
                Ok(dirs) => Some(dirs),
                Err(error) => {
                    item.report(format!("{shown} is not a valid glob: {}", error.kind()), LIST_SOME)
                }
            }
        })
    });
    (dirs.flatten().unwrap_or_default().concat(), thresholds)
}

fn matching(id_or_glob: &str, ids: &Ids) -> Result<Vec<PathBuf>, globset::Error> {
    if let Some(dirs) = ids.get(id_or_glob) {
        return Ok(dirs.clone());
    }
    // Unlike a single matcher, a set is refused rather than panicking when a glob is too complex.
    let glob = globset::GlobSet::builder().add(Glob::new(id_or_glob)?).build()?;
    Ok(ids.iter().filter(|(id, _)| glob.is_match(id)).flat_map(|(_, dirs)| dirs).cloned().collect())
}

/// The tasks that a folder stands for: itself, those of the project that it is, or those below it.
fn tasks_in(dir: &Path) -> Vec<PathBuf> {
    // A link keeps its own name as the id, but `.` and `..` are no names.
    let named =
        dir.file_name().and_then(|name| Some(dir.parent()?.canonicalize().ok()?.join(name)));
    let Some(dir) = named.or_else(|| dir.canonicalize().ok()) else { return Vec::new() };
    if is_root(&dir) && !dir.join(task::FILE).exists() {
        task_dirs(&dir.join(TASKS))
    } else if is_task(&dir) {
        vec![dir]
    } else {
        task_dirs(&dir)
    }
}

/// Either file will do, so that a task that lacks the other is reported and not passed over.
fn is_task(dir: &Path) -> bool {
    [task::FILE, task::SPEC].iter().any(|name| dir.join(name).exists())
}

/// The tasks below `dir`, sorted. Folders whose names start with `_` or `.` are passed over.
pub(crate) fn task_dirs(dir: &Path) -> Vec<PathBuf> {
    let mut tasks = Vec::new();
    let mut visited = HashSet::new();
    let mut groups = vec![dir.to_owned()];
    for _ in 0..=MAX_GROUP_DEPTH {
        groups.retain(|group| group.canonicalize().is_ok_and(|place| visited.insert(place)));
        let folders = groups.iter().flat_map(|group| children(group));
        let listed = folders.filter(|path| !name_of(path).starts_with(['_', '.']) && path.is_dir());
        let (found, deeper): (Vec<_>, _) = listed.partition(|folder| is_task(folder));
        tasks.extend(found);
        groups = deeper;
    }
    tasks.sort();
    tasks
}

/// Sorted; empty if `dir` cannot be listed.
pub(crate) fn children(dir: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(dir).into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

pub(crate) fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}
