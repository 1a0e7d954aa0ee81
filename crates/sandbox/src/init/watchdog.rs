//! Enforces the bounds by looking, where there is no cgroup. A burst can overshoot between two looks.

#[cfg(target_os = "linux")]
use std::{fs, path::PathBuf};
use std::{io, sync::Arc, thread, time::Duration};

use super::finish;
use crate::{
    channel::Channel,
    protocol::{Ending, Fallbacks},
};

/// On macOS a look means trying every process number.
const INTERVAL: Duration = Duration::from_millis(if cfg!(target_os = "linux") { 100 } else { 1000 });

pub fn start(limits: Fallbacks, channel: Arc<Channel>) -> io::Result<()> {
    if limits.watch_memory.is_none() && limits.watch_processes.is_none() {
        return Ok(());
    }
    let watch = move || {
        loop {
            thread::sleep(INTERVAL);
            // A command that blinds the watchdog, say by lowering its descriptor limit, ends the run.
            if let Some(ending) =
                look(limits).unwrap_or_else(|error| Some(Ending::Lost(format!("the watchdog cannot see: {error}"))))
            {
                finish(&channel, ending);
            }
        }
    };
    thread::Builder::new().spawn(watch).map(drop)
}

#[cfg(target_os = "macos")]
fn look(limits: Fallbacks) -> io::Result<Option<Ending>> {
    let usages = super::seatbelt::members().filter_map(crate::sys::usage);
    let (threads, resident) = usages.fold((0, 0), |sum, usage| (sum.0 + usage.0, sum.1 + usage.1));
    let over = |limit: Option<u64>, used: u64, ending| limit.is_some_and(|limit| used > limit).then_some(ending);
    Ok(over(limits.watch_processes, threads, Ending::OverProcesses).or(over(
        limits.watch_memory,
        resident,
        Ending::OverMemory,
    )))
}

/// The sum of the named `Name: 123 kB` or `Name: 123` fields.
#[cfg(target_os = "linux")]
fn sum(text: &str, names: &[&str]) -> u64 {
    let fields = text
        .lines()
        .filter_map(|line| line.split_once(':'))
        .filter(|(name, _)| names.contains(name));
    fields
        .filter_map(|(_, value)| value.split_whitespace().next()?.parse::<u64>().ok())
        .sum()
}

#[cfg(target_os = "linux")]
fn look(limits: Fallbacks) -> io::Result<Option<Ending>> {
    let (mut threads, mut resident) = (0, Vec::<(PathBuf, u64)>::new());
    for entry in fs::read_dir("/proc")? {
        let entry = entry?;
        if entry
            .file_name()
            .to_str()
            .and_then(|name| name.parse::<u32>().ok())
            .is_none_or(|pid| pid == 1)
        {
            continue;
        }
        let status = match fs::read(entry.path().join("status")) {
            Ok(status) => String::from_utf8_lossy(&status).into_owned(),
            Err(error) if matches!(error.raw_os_error(), Some(libc::ENOENT | libc::ESRCH)) => continue,
            Err(error) => return Err(error),
        };
        threads += sum(&status, &["Threads"]);
        resident.push((entry.path(), sum(&status, &["RssAnon", "RssShmem", "VmSwap"]) << 10));
    }
    if limits.watch_processes.is_some_and(|limit| threads > limit) {
        return Ok(Some(Ending::OverProcesses));
    }
    let Some(limit) = limits.watch_memory else {
        return Ok(None);
    };
    let mut in_files = 0;
    for tmpfs in crate::bubblewrap::SCRATCH
        .into_iter()
        .chain(["/dev"])
        .filter(|_| rustix::process::getpid().is_init())
    {
        let usage = rustix::fs::statvfs(tmpfs)?;
        in_files += (usage.f_blocks - usage.f_bfree) * usage.f_frsize;
    }
    // Forked processes count shared pages twice in the quick figure, so the slow and fair one has the last word.
    let fair = |(dir, quick): &(PathBuf, u64)| match fs::read_to_string(dir.join("smaps_rollup")) {
        Ok(rollup) if rollup.contains("Pss_Anon") => sum(&rollup, &["Pss_Anon", "Pss_Shmem", "SwapPss"]) << 10,
        _ if dir.exists() => *quick,
        _ => 0,
    };
    let over = |processes: u64| in_files + processes > limit;
    Ok(
        (over(resident.iter().map(|(_, quick)| quick).sum()) && over(resident.iter().map(fair).sum()))
            .then_some(Ending::OverMemory),
    )
}
