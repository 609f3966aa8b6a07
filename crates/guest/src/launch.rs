//! The steps between the host's spawn and bubblewrap: join cgroups, then stop being root.
//!
//! They run in this small program because doing them in the runner would need a `fork` of all its memory.

use std::{
    ffi::{OsStr, OsString},
    io,
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::Command,
};

use rustix::{
    mount::{MountPropagationFlags, mount_bind_recursive, mount_change},
    process::{Gid, Uid},
    thread::{UnshareFlags, set_thread_groups, set_thread_res_gid, set_thread_res_uid},
};

#[derive(Debug, Default)]
pub struct Launch {
    /// Files that take a process into a cgroup.
    pub join: Vec<PathBuf>,
    /// Folders that `user` could not reach, each with a place to show it where it can.
    pub expose: Vec<(PathBuf, PathBuf)>,
    /// The user and group id to become.
    pub user: Option<u32>,
}

impl Launch {
    /// The arguments that make the guest take these steps. The program to run next follows them.
    pub fn arguments(&self) -> Vec<OsString> {
        let join = self.join.iter().flat_map(|file| ["join".into(), file.into()]);
        let expose =
            self.expose.iter().flat_map(|(folder, at)| ["expose".into(), folder.into(), at.into()]);
        let user = self.user.iter().flat_map(|id| ["user".into(), id.to_string().into()]);
        join.chain(expose).chain(user).chain(["run".into()]).collect()
    }
}

pub fn run(mut arguments: impl Iterator<Item = OsString>) -> io::Result<()> {
    let mut next = || arguments.next().ok_or_else(|| io::Error::other("an argument is missing"));
    let mut own_mounts = false;
    let program = loop {
        let (step, value) = (next()?, next()?);
        let done = match step.to_str() {
            // Zero means the writer, and spares the kernel a lock that takes milliseconds.
            Some("join") => std::fs::write(&value, "0"),
            Some("expose") => expose(Path::new(&value), Path::new(&next()?), &mut own_mounts),
            Some("user") => become_user(&value),
            Some("run") => break value,
            _ => Err(io::Error::other("no such step")),
        };
        done.map_err(|error| {
            io::Error::other(format!("{} {}: {error}", step.display(), value.display()))
        })?;
    };
    let error = Command::new(&program).args(arguments).exec();
    Err(io::Error::other(format!("cannot run {}: {error}", program.display())))
}

fn expose(folder: &Path, at: &Path, own_mounts: &mut bool) -> io::Result<()> {
    if !std::mem::replace(own_mounts, true) {
        // SAFETY: only mounts are unshared, and there is no other thread.
        unsafe { rustix::thread::unshare_unsafe(UnshareFlags::NEWNS) }?;
        mount_change("/", MountPropagationFlags::REC | MountPropagationFlags::PRIVATE)?;
    }
    Ok(mount_bind_recursive(folder, at)?)
}

fn become_user(id: &OsStr) -> io::Result<()> {
    let id = id.to_string_lossy().parse().map_err(io::Error::other)?;
    let (uid, gid) = (Uid::from_raw(id), Gid::from_raw(id));
    set_thread_groups(&[])?;
    set_thread_res_gid(gid, gid, gid)?;
    Ok(set_thread_res_uid(uid, uid, uid)?)
}
