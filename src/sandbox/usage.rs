//! Measuring a process tree through `/proc`.
//!
//! Resource limits would not do: they count each process alone, do not bind root, and make an
//! allocation fail in a way that looks like a failing test. Processes come and go while we read,
//! so one that cannot be read counts as gone.

use std::fs;

use rustix::process::Pid;

use super::Limit;
use crate::config::Limits;

/// The limit that `leader` and the processes under it have passed, if any.
pub fn breach(leader: Pid, limits: Limits) -> Option<Limit> {
    let processes = descendants(leader);
    if processes.len() > limits.processes {
        return Some(Limit::Processes);
    }
    let kilobytes: u64 = processes.into_iter().chain([leader]).filter_map(own_memory_kb).sum();
    (kilobytes >> 10 > limits.memory_mb).then_some(Limit::Memory)
}

/// Parents come before their children.
pub fn descendants(leader: Pid) -> Vec<Pid> {
    let mut found = children(leader);
    let mut next = 0;
    while let Some(&parent) = found.get(next) {
        found.extend(children(parent));
        next += 1;
    }
    found
}

fn children(parent: Pid) -> Vec<Pid> {
    let threads = fs::read_dir(format!("/proc/{parent}/task")).into_iter().flatten().flatten();
    let lists: String = threads
        .filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok())
        .collect();
    lists.split_whitespace().filter_map(|pid| Pid::from_raw(pid.parse().ok()?)).collect()
}

/// Leaves out mapped files, which many processes share and the kernel can drop.
fn own_memory_kb(pid: Pid) -> Option<u64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let anonymous = status.lines().find_map(|line| line.strip_prefix("RssAnon:"))?;
    anonymous.trim().strip_suffix(" kB")?.parse().ok()
}
