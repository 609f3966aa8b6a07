//! Lays the workspace over a staged, read-only copy, so that starting costs the same at any size.
//!
//! The guest mounts the overlay itself, where bubblewrap could: that way the upper layer sits on
//! the size-limited tmpfs, stays out of commands' sight, and can still be read for snapshots.

use std::{ffi::CString, io, os::fd::OwnedFd};

use rustix::{
    fs::{self, CWD, Mode, XattrFlags},
    mount::MountFlags,
    thread::UnshareFlags,
};

use crate::{WORKSPACE, disk::open_folder};

const OPAQUE: &str = "user.overlay.opaque";

pub struct Layers {
    pub lower: OwnedFd,
    pub upper: OwnedFd,
}

pub fn mount(lower: &str) -> io::Result<Layers> {
    let context =
        |error: rustix::io::Errno| io::Error::other(format!("cannot mount an overlay: {error}"));
    // Bubblewrap's mount namespace belongs to an outer user namespace, where we have no say.
    // SAFETY: only mounts are unshared, and there is no other thread yet.
    unsafe { rustix::thread::unshare_unsafe(UnshareFlags::NEWNS) }.map_err(context)?;
    let (upper, work) = (format!("{WORKSPACE}/upper"), format!("{WORKSPACE}/work"));
    fs::mkdir(&upper, Mode::from_raw_mode(0o755))?;
    fs::mkdir(&work, Mode::RWXU)?;
    // Before Linux 6.6 a tmpfs has no user attributes, and the overlay would mount but misbehave.
    fs::setxattr(&work, "user.probe", b"y", XattrFlags::empty()).map_err(context)?;

    let layers = Layers {
        lower: open_folder(CWD, lower.as_bytes())?,
        upper: open_folder(CWD, upper.as_bytes())?,
    };
    let options =
        CString::new(format!("lowerdir={lower},upperdir={upper},workdir={work},userxattr"))?;
    rustix::mount::mount(
        "overlay",
        WORKSPACE,
        "overlay",
        MountFlags::NOSUID | MountFlags::NODEV,
        options.as_c_str(),
    )
    .map_err(context)?;
    Ok(layers)
}

/// Whether an upper folder hides the lower one of its name, as it does after `rm -r` and `mkdir`.
pub fn is_opaque(upper: &OwnedFd) -> bool {
    let mut value = [0; 1];
    fs::fgetxattr(upper, OPAQUE, &mut value).is_ok() && value == *b"y"
}
