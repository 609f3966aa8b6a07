//! The native back end: the guest under bubblewrap.

mod arguments;
mod cgroup;
mod diagnose;
mod etc;
mod remains;
mod view;

use std::{
    env, io,
    os::{fd::OwnedFd, unix::fs::PermissionsExt},
    path::{Path, PathBuf},
    process::Stdio,
    sync::Arc,
};

pub use arguments::Access;
pub use diagnose::diagnose;
use proofmark_guest::launch::Launch;
use proofmark_record::{Files, Hash, RelPath};
pub use remains::Remains;
use tokio::{net::UnixStream, process::Command, sync::watch};

use crate::{Cache, Error, Template, cache, connection::Connection};
use cgroup::Cgroups;
use view::View;

const GUEST: &[u8] = include_bytes!(env!("PROOFMARK_GUEST"));
/// Who commands run as, inside.
pub const USER: &str = "agent";
const USER_ID: &str = "1000";
/// Where a staged workspace is shown, for the guest to lay an overlay on.
pub const LOWER: &str = "/.proofmark/lower";

#[derive(Debug, Clone)]
pub struct NativeOptions {
    pub cache: Option<PathBuf>,
    /// Folders that no sandbox may see, even if they lie inside a system folder or a mount.
    pub hide: Vec<PathBuf>,
    /// Whether to use cgroups where they can be had.
    pub cgroups: bool,
    /// Whether to use overlay mounts where they can be had.
    pub overlay: bool,
}

impl Default for NativeOptions {
    fn default() -> Self {
        Self { cache: None, hide: Vec::new(), cgroups: true, overlay: true }
    }
}

/// What enforces the limits on this machine, besides the guest's watchdog.
#[derive(Debug, Clone)]
pub struct Enforcement {
    pub bubblewrap: PathBuf,
    /// The version of the cgroups in use.
    pub cgroups: Option<u8>,
    /// Whether `RLIMIT_NPROC` counts each sandbox apart.
    pub process_rlimit: bool,
    /// The id that sandboxes run as when we are root.
    pub dropped_to: Option<u32>,
}

#[derive(Clone)]
pub struct Native {
    pub cache: Cache,
    pub etc: PathBuf,
    pub own_process_count: bool,
    bubblewrap: PathBuf,
    guest: PathBuf,
    view: View,
    cgroups: Option<Arc<Cgroups>>,
    /// Each sandbox holds a receiver until it is gone.
    live: watch::Sender<()>,
}

impl Native {
    pub fn new(options: NativeOptions) -> Result<Self, Error> {
        let bubblewrap = find_bubblewrap().ok_or_else(diagnose::not_installed)?;
        let cache = Cache::open(options.cache)?;
        let stage = || -> io::Result<_> {
            let guest = cache.stage("guests", Hash::of(GUEST), || {
                let mut files = Files::default();
                files.add(RelPath::new("guest").expect("a plain name"), GUEST, 0o755);
                files
            })?;
            let etc = etc::harmless_part();
            Ok((guest.join("guest"), cache.stage("folders", Hash::of_json(&etc.changes), || etc)?))
        };
        let (guest, etc) = stage().map_err(|error| cache.error(error))?;
        Ok(Self {
            view: View::new(options.hide.iter().map(PathBuf::as_path).chain([cache.path()])),
            cgroups: options.cgroups.then(Cgroups::find).flatten().map(Arc::new),
            own_process_count: counts_processes_by_namespace(),
            live: watch::channel(()).0,
            cache,
            etc,
            bubblewrap,
            guest,
        })
    }

    /// `None` if it uses none as it is.
    pub fn without_cgroups(&self) -> Option<Self> {
        self.cgroups.is_some().then(|| Self { cgroups: None, ..self.clone() })
    }

    pub fn enforcement(&self) -> Enforcement {
        Enforcement {
            bubblewrap: self.bubblewrap.clone(),
            cgroups: self.cgroups.as_ref().map(|cgroups| cgroups.version()),
            process_rlimit: self.own_process_count,
            dropped_to: self.cache.sandbox_user,
        }
    }

    /// The host folder that an environment's mount names, if it may be shown.
    pub fn mount(&self, written: &str) -> Result<PathBuf, Error> {
        self.view
            .mount(written)
            .map_err(|problem| Error::Mount { mount: written.to_owned(), problem })
    }

    pub async fn settle(&self) {
        self.live.closed().await;
    }

    pub fn start(
        &self,
        template: &Template,
        lower: Option<&Path>,
        access: Access,
    ) -> Result<(Connection, Remains), Error> {
        self.spawn(template, lower, access).map_err(|error| Error::Start(error.to_string()))
    }

    fn spawn(
        &self,
        template: &Template,
        lower: Option<&Path>,
        access: Access,
    ) -> io::Result<(Connection, Remains)> {
        let cgroup =
            self.cgroups.as_ref().map(|cgroups| cgroups.create(&template.limits)).transpose()?;
        let mut launch = Launch { user: self.cache.sandbox_user, ..Launch::default() };
        launch.join.extend(cgroup.iter().flat_map(cgroup::Cgroup::join_files));

        let mut mounts = Vec::new();
        for (index, mount) in template.environment.mounts.iter().enumerate() {
            let mut source = mount.clone();
            if launch.user.is_some() && view::closed_ancestor(mount).is_some() {
                source = self.cache.path().join(format!("mount-{index}"));
                cache::open_folder(&source)?;
                launch.expose.push((mount.clone(), source.clone()));
            }
            mounts.push((source, mount.as_path()));
        }
        let layout = arguments::Layout { native: self, template, lower, mounts, access };

        let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
        ours.set_nonblocking(true)?;
        // Its own process group keeps Ctrl-C away from it. There is no `--die-with-parent`, which
        // would tie it to this thread: the guest ends when its stream closes.
        let child = Command::new(&self.guest)
            .args(launch.arguments())
            .arg(&self.bubblewrap)
            .args(layout.arguments())
            .env_clear()
            .process_group(0)
            .stdin(OwnedFd::from(theirs.try_clone()?))
            .stdout(OwnedFd::from(theirs))
            .stderr(Stdio::piped())
            .spawn()?;
        let (reader, writer) = UnixStream::from_std(ours)?.into_split();
        Ok((Connection::new(reader, writer), Remains::watch(child, cgroup, self.live.subscribe())))
    }
}

fn find_bubblewrap() -> Option<PathBuf> {
    let executable = |path: &PathBuf| {
        path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
    };
    env::split_paths(&env::var_os("PATH")?)
        .filter(|folder| folder.is_absolute())
        .map(|folder| folder.join("bwrap"))
        .find(executable)
}

/// Linux counts processes for `RLIMIT_NPROC` by user namespace since 5.14, and by user before.
fn counts_processes_by_namespace() -> bool {
    let system = rustix::system::uname();
    let release = system.release().to_string_lossy();
    let mut numbers = release.split(['.', '-']).map(|number| number.parse::<u32>().ok());
    (numbers.next().flatten(), numbers.next().flatten()) >= (Some(5), Some(14))
}
