//! The folder of things made once and shared by all projects: the guest, environments and staged files.
//!
//! Each entry is `KIND/HASH`, beside `HASH.lock`, which orders its makers, and `HASH.ready`, whose
//! time is its last use. Anything in it can be made again.

use std::{
    env,
    fs::{self, DirBuilder, File, Permissions},
    io,
    os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt, lchown},
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use proofmark_record::{Files, Hash};

use crate::Error;

/// Under root, sandboxes run as this id, which Debian reserves and gives to no account.
const UNPRIVILEGED_ID: u32 = 65_200;

#[derive(Debug, Clone)]
pub struct Cache {
    root: PathBuf,
    /// Who sandboxes run as, when that is not who we are.
    pub(crate) sandbox_user: Option<u32>,
}

/// The right to make one entry.
pub(crate) struct Making {
    pub folder: PathBuf,
    _lock: File,
}

impl Cache {
    /// Opens `chosen`, or `$PROOFMARK_CACHE`, or the first usual place that can be written.
    pub fn open(chosen: Option<PathBuf>) -> Result<Self, Error> {
        let uid = rustix::process::geteuid().as_raw();
        let variable =
            |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let open = |root: PathBuf| {
            Self::at(&root, uid).map_err(|source| Error::Cache { path: root, source })
        };
        if let Some(root) = chosen.or_else(|| variable("PROOFMARK_CACHE")) {
            return open(root);
        }
        // Root's home is closed to the id that sandboxes run as.
        let usual = match uid {
            0 => Some(PathBuf::from("/var/cache")),
            _ => variable("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache"))),
        };
        let usual = usual.and_then(|caches| open(caches.join("proofmark")).ok());
        usual.map_or_else(|| open(format!("/var/tmp/proofmark-{uid}").into()), Ok)
    }

    fn at(root: &Path, uid: u32) -> io::Result<Self> {
        fs::create_dir_all(root)?;
        if fs::symlink_metadata(root)?.uid() != uid {
            return Err(io::Error::other("it belongs to another user"));
        }
        // Our own subfolder is what is closed to others: the chosen folder may have other uses.
        let root = root.canonicalize()?.join("v1");
        DirBuilder::new().recursive(true).mode(0o700).create(&root)?;
        let sandbox_user = (uid == 0).then_some(UNPRIVILEGED_ID);
        if sandbox_user.is_some() {
            lchown(&root, None, sandbox_user)?;
            fs::set_permissions(&root, Permissions::from_mode(0o710))?;
        }
        Ok(Self { root, sandbox_user })
    }

    pub fn path(&self) -> &Path {
        &self.root
    }

    pub(crate) fn error(&self, source: io::Error) -> Error {
        Error::Cache { path: self.root.clone(), source }
    }

    /// The entry's folder, if it is complete.
    pub(crate) fn ready(&self, kind: &str, key: Hash) -> Option<PathBuf> {
        let folder = self.root.join(kind).join(key.to_string());
        let marked = File::open(folder.with_extension("ready"))
            .and_then(|marker| marker.set_modified(SystemTime::now()));
        (marked.is_ok() && folder.is_dir()).then_some(folder)
    }

    /// The entry's folder if it is complete, after waiting for any other maker; else an empty one to fill.
    pub(crate) fn claim(&self, kind: &str, key: Hash) -> io::Result<Result<PathBuf, Making>> {
        if let Some(folder) = self.ready(kind, key) {
            return Ok(Ok(folder));
        }
        let folder = self.root.join(kind).join(key.to_string());
        open_folder(&self.root.join(kind))?;
        let lock = File::create(folder.with_extension("lock"))?;
        lock.lock()?;
        if let Some(folder) = self.ready(kind, key) {
            return Ok(Ok(folder));
        }
        remove(&folder)?;
        open_folder(&folder)?;
        lchown(&folder, self.sandbox_user, self.sandbox_user)?;
        Ok(Err(Making { folder, _lock: lock }))
    }

    /// A folder that holds `files`, owned by the user that sandboxes run as.
    pub(crate) fn stage(
        &self,
        kind: &str,
        key: Hash,
        files: impl FnOnce() -> Files,
    ) -> io::Result<PathBuf> {
        self.claim(kind, key)?.or_else(|making| {
            let files = files();
            crate::apply_in(&making.folder, &files.changes, &files.blobs)?;
            if self.sandbox_user.is_some() {
                give(&making.folder, self.sandbox_user)?;
            }
            making.finish()
        })
    }

    /// Removes the entries that nothing has used for `age`, and returns how many.
    pub fn sweep(&self, age: Duration) -> Result<usize, Error> {
        let sweep_entry = |lock: &Path| -> io::Result<bool> {
            let used =
                fs::metadata(lock.with_extension("ready")).and_then(|marker| marker.modified());
            let lock_file = File::open(lock)?;
            if used.is_ok_and(|used| !used.elapsed().is_ok_and(|idle| idle >= age))
                || lock_file.try_lock().is_err()
            {
                return Ok(false);
            }
            let existed = lock.with_extension("").exists();
            remove(&lock.with_extension("")).map(|()| existed)
        };
        let kinds = fs::read_dir(&self.root).map_err(|error| self.error(error))?.flatten();
        let entries =
            kinds.flat_map(|kind| fs::read_dir(kind.path()).into_iter().flatten().flatten());
        let locks = entries
            .map(|entry| entry.path())
            .filter(|path| path.extension().is_some_and(|ending| ending == "lock"));
        locks
            .map(|lock| sweep_entry(&lock).map(usize::from))
            .sum::<io::Result<_>>()
            .map_err(|error| self.error(error))
    }
}

impl Making {
    pub fn finish(self) -> io::Result<PathBuf> {
        File::create(self.folder.with_extension("ready"))?;
        Ok(self.folder)
    }
}

/// Makes a folder that the sandbox's user can enter, whatever our umask.
pub(crate) fn open_folder(folder: &Path) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    fs::set_permissions(folder, Permissions::from_mode(0o755))
}

fn give(path: &Path, id: Option<u32>) -> io::Result<()> {
    fs::read_dir(path)?.try_for_each(|entry| {
        let entry = entry?;
        lchown(entry.path(), id, id)?;
        if entry.file_type()?.is_dir() { give(&entry.path(), id) } else { Ok(()) }
    })
}

/// A set-up may leave read-only folders, which `remove_dir_all` stops at.
fn remove(folder: &Path) -> io::Result<()> {
    let _ = fs::remove_file(folder.with_extension("ready"));
    let (Some(parent), Some(name)) = (folder.parent(), folder.file_name()) else { return Ok(()) };
    let mut removal = Files::default();
    removal.put(
        proofmark_record::RelPath::new(name.as_encoded_bytes()).map_err(io::Error::other)?,
        None,
    );
    crate::apply_in(parent, &removal.changes, &removal.blobs)
}
