//! Writes part of a commit to a folder.

use std::{
    ffi::OsStr,
    fs::{self, OpenOptions},
    io::Write,
    os::unix::{
        ffi::OsStrExt,
        fs::{OpenOptionsExt, symlink},
    },
    path::{Component, Path, PathBuf},
};

use git2::{Oid, Repository};
use proofmark_record::RelPath;

use crate::{
    Error,
    checkout::open_at,
    limits::Tally,
    object::{FOLDER_MODE, LINK_MODE, SUBMODULE_MODE, permissions},
};

/// `path` with each `.` and `..` taken by its spelling, so that none of it need exist.
pub fn without_dots(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut plain, part| {
        match part {
            Component::CurDir => {}
            Component::ParentDir if plain.file_name().is_some() => drop(plain.pop()),
            part => plain.push(part),
        }
        plain
    })
}

/// Git's own checkout is not used: it takes its filters from the working tree's attributes.
pub(crate) struct Export<'a> {
    /// Of the working tree, where submodules are looked for.
    top: &'a Path,
    into: &'a Path,
    tally: Tally,
    /// Paths from the top that are yet to be written.
    wanted: Vec<PathBuf>,
    absent: Vec<PathBuf>,
}

impl<'a> Export<'a> {
    pub fn run(
        repository: &Repository,
        commit: Oid,
        top: &'a Path,
        part: &Path,
        into: &'a Path,
    ) -> Result<Vec<PathBuf>, Error> {
        let wanted = vec![part.to_owned()];
        let mut export = Self { top, into, tally: Tally::default(), wanted, absent: Vec::new() };
        let tree = repository.find_commit(commit)?.tree_id();
        while let Some(path) = export.wanted.pop() {
            export.folder(repository, tree, None, &path)?;
        }
        Ok(export.absent)
    }

    /// Writes what lies on the way to `only`, and all below it.
    fn folder(
        &mut self,
        repository: &Repository,
        tree: Oid,
        at: Option<&RelPath>,
        only: &Path,
    ) -> Result<(), Error> {
        let mut rest = only.iter();
        let next = rest.next().map(OsStr::as_bytes);
        for child in &repository.find_tree(tree)? {
            if next.is_some_and(|next| next != child.name_bytes()) {
                continue;
            }
            let name = RelPath::new(child.name_bytes())?;
            if name.as_bytes() != b".git" && name.parent().is_none() {
                let path = at.map_or_else(|| name.clone(), |at| at.join(&name));
                let mode = child.filemode().cast_unsigned();
                self.entry(repository, child.id(), mode, &path, rest.as_path())?;
            }
        }
        Ok(())
    }

    fn entry(
        &mut self,
        repository: &Repository,
        id: Oid,
        mode: u32,
        path: &RelPath,
        only: &Path,
    ) -> Result<(), Error> {
        let place = self.into.join(path.as_path());
        let failed = |cause| Error::Write { path: place.clone(), cause };
        let is_folder = matches!(mode, FOLDER_MODE | SUBMODULE_MODE);
        match place.symlink_metadata() {
            Ok(earlier) if !(is_folder && earlier.is_dir()) => return Ok(()),
            Ok(_) => {}
            Err(_) if is_folder => {
                self.tally.add(path, 0)?;
                fs::create_dir(&place).map_err(failed)?;
            }
            Err(_) => self.tally.add(path, repository.odb()?.read_header(id)?.0 as u64)?,
        }
        match mode {
            FOLDER_MODE => self.folder(repository, id, Some(path), only),
            // Whatever repository lies there, the commit's id settles the content.
            SUBMODULE_MODE => {
                let inner = open_at(&self.top.join(path.as_path())).ok();
                let tree = inner.as_ref().and_then(|it| Some(it.find_commit(id).ok()?.tree_id()));
                match inner.zip(tree) {
                    Some((inner, tree)) => self.folder(&inner, tree, Some(path), only)?,
                    None => self.absent.push(place),
                }
                Ok(())
            }
            LINK_MODE => {
                let blob = repository.find_blob(id)?;
                let target = Path::new(OsStr::from_bytes(blob.content()));
                let leads_to = without_dots(&path.as_path().with_file_name("").join(target));
                self.wanted.push(leads_to);
                symlink(target, &place).map_err(failed)
            }
            _ => {
                let blob = repository.find_blob(id)?;
                let mut options = OpenOptions::new();
                options.write(true).create_new(true).mode(permissions(mode));
                options.open(&place).and_then(|mut it| it.write_all(blob.content())).map_err(failed)
            }
        }
    }
}
