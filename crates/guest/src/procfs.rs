//! Reads the sandbox's processes from `/proc`.

use std::{fs, io::Read};

pub struct Process {
    pub pid: i32,
    pub parent: i32,
    pub threads: u32,
    pub resident_bytes: u64,
}

/// Every process but the guest.
pub fn pids() -> Vec<i32> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
        .filter(|&pid| pid != 1)
        .collect()
}

pub fn processes() -> Vec<Process> {
    pids().into_iter().filter_map(read).collect()
}

fn read(pid: i32) -> Option<Process> {
    let mut buffer = [0; 1024];
    let length = fs::File::open(format!("/proc/{pid}/stat")).ok()?.read(&mut buffer).ok()?;
    // The name, in brackets, may hold anything; the fields after it are numbered from 3.
    let after_name = buffer[..length].rsplit(|&byte| byte == b')').next()?;
    let fields: Vec<&str> = str::from_utf8(after_name).ok()?.split_whitespace().collect();
    let field = |number: usize| fields.get(number - 3)?.parse::<u64>().ok();
    Some(Process {
        pid,
        parent: field(4)? as i32,
        threads: field(20)? as u32,
        resident_bytes: field(24)? * rustix::param::page_size() as u64,
    })
}

impl Process {
    /// Memory that is not a mapped file, with shared pages divided among their users. Slow to read.
    pub fn proportional_bytes(&self) -> u64 {
        let measured = fs::read_to_string(format!("/proc/{}/smaps_rollup", self.pid))
            .ok()
            .and_then(|rollup| {
                let kib = |name: &str| {
                    rollup.lines().find_map(|line| {
                        line.strip_prefix(name)?.split_whitespace().next()?.parse::<u64>().ok()
                    })
                };
                Some((kib("Pss_Anon:")? + kib("Pss_Shmem:")?) << 10)
            });
        measured.unwrap_or(self.resident_bytes)
    }
}

/// System V shared memory that no process has attached, and so none is charged for.
pub fn detached_shared_bytes() -> u64 {
    let table = fs::read_to_string("/proc/sysvipc/shm").unwrap_or_default();
    let detached = |line: &str| {
        let columns: Vec<&str> = line.split_whitespace().collect();
        let (attached, resident) = (columns.get(6)?, columns.get(14)?);
        (*attached == "0").then(|| resident.parse::<u64>().ok())?
    };
    table.lines().filter_map(detached).sum()
}
