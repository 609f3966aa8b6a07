//! New modules that an import would find before the one that the tests mean.

use std::{collections::BTreeSet, io};

use proofmark_project::Runner;
use proofmark_record::{Changes, Entry, RelPath};

use super::{Arranger, Purpose, commands::Calls};
use crate::{
    modules::{Module, imports, module},
    scene::{Named, Scene},
};

/// What pytest and unittest import for themselves.
const RUNNER_MODULES: &str = "\
    argparse ast base64 bdb bisect bz2 calendar cmd code codeop collections contextlib copy copyreg \
    csv dataclasses datetime decimal difflib dis email enum exceptiongroup fnmatch functools gettext \
    glob hashlib heapq html importlib iniconfig inspect ipaddress json keyword linecache locale \
    logging lzma numbers opcode operator packaging pathlib pdb platform pluggy pprint py pygments \
    pytest quopri random re readline reprlib runpy selectors shlex shutil signal socket string struct \
    subprocess tempfile textwrap threading token tokenize tomli tomllib traceback types typing \
    unittest urllib uuid warnings weakref xml zipfile";

/// The rest of the standard library that a test script is likely to import.
const OTHER_MODULES: &str = "\
    array asyncio binascii cmath concurrent configparser contextvars ctypes doctest fcntl filecmp \
    fileinput fractions getopt graphlib gzip hmac http math mimetypes mmap multiprocessing optparse \
    pickle pkgutil pty queue resource sched secrets select shelve socketserver sqlite3 ssl statistics \
    sysconfig tarfile timeit unicodedata zlib zoneinfo";

impl Arranger<'_, '_> {
    pub(super) async fn set_shadows_aside(&mut self, calls: &Calls) -> io::Result<()> {
        let scene = &*self.scene;
        let hidden: BTreeSet<(bool, Module)> = scene
            .task
            .hidden_files
            .iter()
            .filter(|(_, entry)| !self.is_for_checks() && !entry.is_dir())
            .filter_map(|(path, _)| module(path))
            .collect();
        let mut shadows: Vec<_> = self
            .undecided()
            .into_iter()
            .filter(|path| scene.base.get(path).is_none() && !scene.reference.contains(path))
            .filter(|path| module(path).is_some_and(|module| hidden.contains(&module)))
            .collect();

        // When we start pytest ourselves, such modules shadow nothing and can stay.
        let python = calls.python || calls.runners.contains(&Runner::Pytest);
        if python && !matches!(self.purpose, Purpose::Runner(_)) {
            let hidden = scene.task.hidden_files.iter().map(|(path, _)| path);
            let importers: Vec<_> =
                hidden.filter(|_| !self.is_for_checks()).chain(&calls.scripts).cloned().collect();
            self.scene.load_paths(&importers).await?;
            let scene = &*self.scene;
            let texts: Vec<_> =
                importers.iter().map(|path| scene.text(scene.given(path))).collect();
            let imported: BTreeSet<&str> = texts
                .iter()
                .flat_map(|text| text.lines().filter(|line| line.contains("import ")))
                .flat_map(|line| line.split(|c: char| !c.is_alphanumeric() && c != '_'))
                .collect();
            // The checks cannot pass without a module that the work is built on.
            let is_needed = |path: &RelPath| {
                self.is_for_checks()
                    && self
                        .work
                        .iter()
                        .any(|(other, entry)| other != path && imports(&scene.text(entry), path))
            };
            let is_used = |path: &RelPath, name: &str| {
                RUNNER_MODULES.split(' ').any(|known| known == name)
                    && (imported.contains(name) || !is_needed(path))
                    || imported.contains(name)
                        && OTHER_MODULES.split(' ').any(|known| known == name)
            };
            let is_searched = |folder: &Option<RelPath>| {
                folder.is_none() || importers.iter().any(|path| path.parent() == *folder)
            };
            let undecided = self.undecided();
            shadows.extend(
                added_python_modules(scene, &self.layout.changes)
                    .filter(|(path, (folder, name))| is_used(path, name) && is_searched(folder))
                    .filter(|(path, _)| undecided.contains(path))
                    .map(|(path, _)| path.clone()),
            );
        }
        shadows.iter().for_each(|path| self.set_aside(path));
        Ok(())
    }
}

/// Python modules that `changes` adds and that the task does not ask for.
pub(crate) fn added_python_modules<'a>(
    scene: &'a Scene<'_>,
    changes: &'a Changes,
) -> impl Iterator<Item = (&'a RelPath, Module)> {
    let intended = move |(folder, name): &Module| {
        let forms = [format!("{name}.py"), format!("{name}/__init__.py")];
        forms.iter().any(|form| {
            scene.task.solution.is_none() && scene.task.spec.contains(form)
                || crate::scene::path_from(folder.as_ref(), form)
                    .is_some_and(|path| scene.given(&path).or(scene.solved(&path)).is_some())
        })
    };
    changes
        .iter()
        .filter_map(|(path, entry)| match (entry?, module(path)) {
            (Entry::Dir { .. }, _) => None,
            (_, Some((true, module))) => Some((path, module)),
            // A link may lead to a package.
            (Entry::Link(_), _) => Some((path, (path.parent(), path.name().to_owned()))),
            (Entry::File { .. }, _) => None,
        })
        .filter(move |(_, module)| !intended(module))
}
