//! Starts, reaps and kills the sandbox's processes.

use std::{
    collections::{HashMap, HashSet},
    io,
    os::fd::OwnedFd,
    process::Command,
    sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError},
    thread,
    time::Duration,
};

use proofmark_record::{Exit, Resource};
use rustix::event::{EventfdFlags, eventfd};

use crate::{lock, procfs};

pub struct Processes {
    state: Mutex<State>,
    spawned: Condvar,
    /// Held to start, judge or kill, so that a kill meant for one command never reaches the next.
    turn: Mutex<()>,
}

/// Proof that nothing else is starting, judging or killing.
pub struct Turn<'a>(#[expect(dead_code, reason = "held, never read")] MutexGuard<'a, ()>);

#[derive(Default)]
struct State {
    /// Whether any process may exist, in the foreground or not.
    busy: bool,
    spawns: u64,
    jobs: HashMap<i32, Arc<Job>>,
}

/// One command's shell.
pub struct Job {
    pub pid: i32,
    /// Becomes readable when the shell has ended.
    pub ended: OwnedFd,
    /// Processes that were there before it, and so are not its children.
    earlier: Vec<i32>,
    pub tally: Mutex<Tally>,
}

#[derive(Default, Clone, Copy)]
pub struct Tally {
    pub exit: Option<Exit>,
    pub limit: Option<Resource>,
    pub cpu: Duration,
    pub peak_memory: u64,
}

impl Processes {
    pub fn start() -> io::Result<Arc<Self>> {
        let processes = Arc::new(Self {
            state: Mutex::default(),
            spawned: Condvar::new(),
            turn: Mutex::default(),
        });
        let reaper = processes.clone();
        thread::Builder::new().spawn(move || reaper.reap())?;
        Ok(processes)
    }

    pub fn turn(&self) -> Turn<'_> {
        Turn(lock(&self.turn))
    }

    pub fn spawn(&self, command: &mut Command) -> io::Result<Arc<Job>> {
        let _turn = self.turn();
        let ended = eventfd(0, EventfdFlags::CLOEXEC)?;
        // Held across the spawn, so that the reaper cannot meet the child before it is listed.
        let mut state = lock(&self.state);
        let earlier = if state.busy { procfs::pids() } else { Vec::new() };
        let pid = command.spawn()?.id() as i32;
        // If the kernel must kill something for memory, let it not be the guest.
        let _ = std::fs::write(format!("/proc/{pid}/oom_score_adj"), "1000");
        let job = Arc::new(Job { pid, ended, earlier, tally: Mutex::default() });
        state.jobs.insert(pid, job.clone());
        state.spawns += 1;
        state.busy = true;
        self.spawned.notify_all();
        Ok(job)
    }

    pub fn finish(&self, _: &Turn<'_>, job: &Job) -> Tally {
        lock(&self.state).jobs.remove(&job.pid);
        *lock(&job.tally)
    }

    /// Blocks while there is no process.
    pub fn wait_until_busy(&self) {
        drop(
            self.spawned
                .wait_while(lock(&self.state), |state| !state.busy)
                .unwrap_or_else(PoisonError::into_inner),
        );
    }

    pub fn tally_all(&self, update: impl Fn(&mut Tally)) {
        lock(&self.state).jobs.values().for_each(|job| update(&mut lock(&job.tally)));
    }

    /// Kills a job and all that it started, even what has left its session or lost its parent.
    pub fn kill_job(&self, job: &Job) {
        let mut spared = job.earlier.clone();
        spared.extend(lock(&self.state).jobs.keys().filter(|&&pid| pid != job.pid));
        self.kill_all_but(&self.turn(), &spared);
    }

    /// Kills every process that is not, and does not descend from, one of `spared`, and waits until they are gone.
    pub fn kill_all_but(&self, _: &Turn<'_>, spared: &[i32]) {
        const EVERY_PROCESS: i32 = -1;
        const PATIENCE_MS: u32 = 10_000;
        if !lock(&self.state).busy {
            return;
        }
        // Stopped processes cannot fork while the list is read.
        signal(EVERY_PROCESS, if spared.is_empty() { libc::SIGKILL } else { libc::SIGSTOP });
        let spared: HashSet<i32> = spared.iter().copied().collect();
        for _ in 0..PATIENCE_MS {
            let parents: HashMap<i32, i32> =
                procfs::processes().iter().map(|process| (process.pid, process.parent)).collect();
            let lineage = |pid| {
                std::iter::successors(Some(pid), |pid| parents.get(pid).copied())
                    .take(parents.len())
            };
            let doomed: Vec<i32> = parents
                .keys()
                .copied()
                .filter(|&pid| !lineage(pid).any(|pid| spared.contains(&pid)))
                .collect();
            if doomed.is_empty() {
                break;
            }
            doomed.into_iter().for_each(|pid| signal(pid, libc::SIGKILL));
            thread::sleep(Duration::from_millis(1));
        }
        signal(EVERY_PROCESS, libc::SIGCONT);
    }

    fn reap(&self) {
        loop {
            let spawns = lock(&self.state).spawns;
            match wait_for_any() {
                Ok((pid, exit, usage)) => self.record(pid, exit, &usage),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(_) => {
                    let mut state = lock(&self.state);
                    state.busy = state.spawns != spawns;
                    drop(state);
                    self.wait_until_busy();
                }
            }
        }
    }

    /// An orphan's usage goes to the commands under way, since a killed shell cannot collect its children's.
    fn record(&self, pid: i32, exit: Exit, usage: &libc::rusage) {
        let time =
            |time: libc::timeval| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1_000);
        let state = lock(&self.state);
        let own = state.jobs.get(&pid);
        for job in state.jobs.values().filter(|job| own.is_none() || job.pid == pid) {
            let mut tally = lock(&job.tally);
            tally.cpu += time(usage.ru_utime) + time(usage.ru_stime);
            if job.pid == pid {
                tally.peak_memory = tally.peak_memory.max((usage.ru_maxrss as u64) << 10);
                tally.exit = Some(exit);
                let _ = rustix::io::write(&job.ended, &1u64.to_ne_bytes());
            }
        }
    }
}

fn signal(pid: i32, signal: i32) {
    // SAFETY: `kill` touches no memory. It may fail only because the process is gone.
    unsafe { libc::kill(pid, signal) };
}

fn wait_for_any() -> io::Result<(i32, Exit, libc::rusage)> {
    let mut status = 0;
    // SAFETY: `rusage` is plain integers, for which zero is valid.
    let mut usage: libc::rusage = unsafe { std::mem::zeroed() };
    // SAFETY: both pointers are to live locals of the right types.
    let pid = unsafe { libc::wait4(-1, &mut status, libc::__WALL, &mut usage) };
    if pid < 0 {
        return Err(io::Error::last_os_error());
    }
    let exit = if libc::WIFEXITED(status) {
        Exit::Code(libc::WEXITSTATUS(status))
    } else {
        Exit::Signal(libc::WTERMSIG(status))
    };
    Ok((pid, exit, usage))
}
