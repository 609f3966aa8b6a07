//! Writes changes into a folder without ever following a link. The host uses this too.

use std::{
    fs::File,
    io::{self, Write},
    os::fd::{AsFd, BorrowedFd, OwnedFd},
    path::Path,
};

use proofmark_record::{Blobs, Changes, Entry, RelPath};
use rustix::{
    fs::{self, AtFlags, FileType, Mode, OFlags, Stat},
    io::Errno,
};

/// Makes `changes` in the folder `root`, replacing whatever is in their way.
pub fn apply_in(root: &Path, changes: &Changes, blobs: &Blobs) -> io::Result<()> {
    apply(File::open(root)?.as_fd(), changes, blobs, |_, _| {})
}

/// As [`apply_in`]; `wrote` is told of each file.
pub(crate) fn apply(
    root: BorrowedFd<'_>,
    changes: &Changes,
    blobs: &Blobs,
    mut wrote: impl FnMut(&RelPath, &Stat),
) -> io::Result<()> {
    let mut cursor = Cursor { root, open: Vec::new() };
    for (path, entry) in changes.iter() {
        let done = apply_one(&mut cursor, path, entry, blobs);
        if let Some(stat) =
            done.map_err(|error| io::Error::new(error.kind(), format!("{path}: {error}")))?
        {
            wrote(path, &stat);
        }
    }
    Ok(())
}

fn apply_one(
    cursor: &mut Cursor<'_>,
    path: &RelPath,
    entry: Option<&Entry>,
    blobs: &Blobs,
) -> io::Result<Option<Stat>> {
    let name = path.file_name();
    let Some(parent) = cursor.parent_of(path, entry.is_some())? else { return Ok(None) };
    match entry {
        None => remove(parent, name)?,
        Some(Entry::Dir { mode }) => Folder::make(parent, name)?.close_with(*mode),
        Some(Entry::Link(target)) => {
            replacing(parent, name, || fs::symlinkat(&target[..], parent, name))?
        }
        Some(Entry::File { hash, mode, .. }) => {
            let content =
                blobs.get(hash).ok_or_else(|| io::Error::other("its content was not sent"))?;
            return write_file(parent, name, content, *mode).map(Some);
        }
    }
    Ok(None)
}

/// Always a new file, so nothing is written through a link of either kind.
pub(crate) fn write_file(
    parent: BorrowedFd<'_>,
    name: &[u8],
    content: &[u8],
    mode: u32,
) -> io::Result<Stat> {
    let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
    let mut file =
        File::from(replacing(parent, name, || fs::openat(parent, name, flags, Mode::RUSR))?);
    file.write_all(content)?;
    fs::fchmod(&file, Mode::from_raw_mode(mode & 0o777))?;
    Ok(fs::fstat(&file)?)
}

fn replacing<T>(
    parent: BorrowedFd<'_>,
    name: &[u8],
    create: impl Fn() -> rustix::io::Result<T>,
) -> io::Result<T> {
    match create() {
        Err(Errno::EXIST) => remove(parent, name).and_then(|()| Ok(create()?)),
        created => Ok(created?),
    }
}

fn remove(parent: BorrowedFd<'_>, name: &[u8]) -> io::Result<()> {
    match fs::unlinkat(parent, name, AtFlags::empty()) {
        Ok(()) | Err(Errno::NOENT) => Ok(()),
        Err(Errno::ISDIR) => {
            if let Some(folder) = Folder::open(parent, name)? {
                names(&folder.fd)?.iter().try_for_each(|name| remove(folder.fd.as_fd(), name))?;
            }
            Ok(fs::unlinkat(parent, name, AtFlags::REMOVEDIR)?)
        }
        Err(error) => Err(error.into()),
    }
}

/// The folders above the last path, kept open because the next one is usually near it.
struct Cursor<'a> {
    root: BorrowedFd<'a>,
    open: Vec<(Vec<u8>, Folder)>,
}

impl Cursor<'_> {
    fn parent_of(&mut self, path: &RelPath, create: bool) -> io::Result<Option<BorrowedFd<'_>>> {
        let mut folders: Vec<&[u8]> = path.components().collect();
        folders.pop();
        let shared =
            self.open.iter().zip(&folders).take_while(|((open, _), name)| open == *name).count();
        self.open.truncate(shared);
        for name in &folders[shared..] {
            let folder = match Folder::open(self.deepest(), name)? {
                Some(folder) => folder,
                None if create => Folder::make(self.deepest(), name)?,
                None => return Ok(None),
            };
            self.open.push((name.to_vec(), folder));
        }
        Ok(Some(self.deepest()))
    }

    fn deepest(&self) -> BorrowedFd<'_> {
        self.open.last().map_or(self.root, |(_, folder)| folder.fd.as_fd())
    }
}

/// An open folder that its owner can list and change, whatever its mode was. The mode is put back on drop.
pub(crate) struct Folder {
    pub fd: OwnedFd,
    restore: Option<Mode>,
}

impl Folder {
    /// `None` if no folder is there.
    pub fn open(parent: BorrowedFd<'_>, name: &[u8]) -> io::Result<Option<Self>> {
        let Some(stat) = stat(parent, name)?.filter(|stat| kind(stat) == FileType::Directory)
        else {
            return Ok(None);
        };
        let mode = Mode::from_raw_mode(stat.st_mode);
        let restore = (!mode.contains(Mode::RWXU)).then_some(mode);
        if restore.is_some() {
            fs::chmodat(parent, name, mode | Mode::RWXU, AtFlags::empty())?;
        }
        Ok(Some(Self { fd: open_folder(parent, name)?, restore }))
    }

    fn make(parent: BorrowedFd<'_>, name: &[u8]) -> io::Result<Self> {
        if let Some(folder) = Self::open(parent, name)? {
            return Ok(folder);
        }
        let usual = Mode::from_raw_mode(0o755);
        replacing(parent, name, || fs::mkdirat(parent, name, usual))?;
        Ok(Self { fd: open_folder(parent, name)?, restore: Some(usual) })
    }

    fn close_with(mut self, mode: u32) {
        self.restore = Some(Mode::from_raw_mode(mode & 0o777));
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        if let Some(mode) = self.restore {
            let _ = fs::fchmod(&self.fd, mode);
        }
    }
}

pub(crate) fn open_folder(parent: impl AsFd, name: &[u8]) -> io::Result<OwnedFd> {
    Ok(fs::openat(
        parent,
        name,
        OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC,
        Mode::empty(),
    )?)
}

pub(crate) fn stat(parent: impl AsFd, name: &[u8]) -> io::Result<Option<Stat>> {
    match fs::statat(parent, name, AtFlags::SYMLINK_NOFOLLOW) {
        Err(Errno::NOENT) => Ok(None),
        found => Ok(Some(found?)),
    }
}

pub(crate) fn kind(stat: &Stat) -> FileType {
    FileType::from_raw_mode(stat.st_mode)
}

/// What a folder holds, sorted.
pub(crate) fn names(folder: impl AsFd) -> io::Result<Vec<Vec<u8>>> {
    let mut names = Vec::new();
    for entry in fs::Dir::read_from(folder)? {
        let entry = entry?;
        match entry.file_name().to_bytes() {
            b"." | b".." => {}
            name => names.push(name.to_vec()),
        }
    }
    names.sort_unstable();
    Ok(names)
}
