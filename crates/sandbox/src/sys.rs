//! All of Orion's `unsafe`: code that runs between `fork` and `exec`, and raw descriptors and signal dispositions.
//!
//! A forked child of a threaded process may only make system calls. It must not allocate or take a lock, since
//! another thread may have held that lock at the fork.
#![allow(unsafe_code)]

use std::{
    io,
    os::{
        fd::{OwnedFd, RawFd},
        unix::process::CommandExt,
    },
    process::Command,
};

use rustix::process::{Resource, Rlimit, Signal};

/// Makes a helper process get SIGTERM when the thread that started it dies, so that it can drop its lock files.
#[cfg(target_os = "linux")]
pub fn end_with_parent(command: &mut Command) {
    // SAFETY: the closure makes one system call and captures nothing.
    unsafe { command.pre_exec(|| Ok(rustix::process::set_parent_process_death_signal(Some(Signal::TERM))?)) };
}

/// macOS has no such signal, so a helper of a killed Orion runs to its own end.
#[cfg(not(target_os = "linux"))]
pub fn end_with_parent(_: &mut Command) {}

/// A process's threads and resident bytes.
#[cfg(target_os = "macos")]
pub fn usage(pid: rustix::process::Pid) -> Option<(u64, u64)> {
    let size = size_of::<libc::proc_taskinfo>() as libc::c_int;
    // SAFETY: all-zero is a valid `proc_taskinfo`, and the call writes at most `size` bytes to it.
    let (written, info) = unsafe {
        let mut info: libc::proc_taskinfo = std::mem::zeroed();
        (
            libc::proc_pidinfo(
                pid.as_raw_pid(),
                libc::PROC_PIDTASKINFO,
                0,
                (&raw mut info).cast(),
                size,
            ),
            info,
        )
    };
    (written == size).then(|| (info.pti_threadnum.unsigned_abs().into(), info.pti_resident_size))
}

/// Puts the launcher into the run's cgroups and out of reach of the terminal's signals.
pub fn prepare_launcher(command: &mut Command, cgroups: Vec<OwnedFd>, as_root: bool) {
    let prepare = move || {
        rustix::process::setsid()?;
        for tasks in &cgroups {
            rustix::io::write(tasks, b"0")?;
        }
        match as_root {
            #[cfg(target_os = "linux")]
            true => guard_device_nodes(),
            _ => Ok(()),
        }
    };
    // SAFETY: the closure makes system calls only, on descriptors that it owns and on static strings.
    unsafe { command.pre_exec(prepare) };
}

/// Root owns `/dev/null` and its kin, and could `chmod` them for the whole host through bubblewrap's binds. A read-only
/// mount stops that and still lets devices be written. Root without `CAP_SYS_ADMIN` is in a container with its own nodes.
#[cfg(target_os = "linux")]
fn guard_device_nodes() -> io::Result<()> {
    use rustix::{
        mount::{MountFlags, MountPropagationFlags},
        thread::UnshareFlags,
    };
    // SAFETY: the danger of `unshare` lies in splitting the descriptor table between threads, which is not asked for.
    match unsafe { rustix::thread::unshare_unsafe(UnshareFlags::NEWNS) } {
        Err(rustix::io::Errno::PERM) => return Ok(()),
        result => result?,
    }
    rustix::mount::mount_change(c"/", MountPropagationFlags::DOWNSTREAM | MountPropagationFlags::REC)?;
    match rustix::mount::mount_remount(c"/dev", MountFlags::BIND | MountFlags::RDONLY | MountFlags::NOSUID, c"") {
        // In a chroot, /dev may be a plain directory.
        Err(rustix::io::Errno::INVAL) => {
            rustix::mount::mount_bind_recursive(c"/dev", c"/dev")?;
            Ok(rustix::mount::mount_remount(
                c"/dev",
                MountFlags::BIND | MountFlags::RDONLY | MountFlags::NOSUID,
                c"",
            )?)
        }
        result => Ok(result?),
    }
}

/// Gives the command a process group of its own, the terminal if there is one, and default signal handling.
pub fn prepare_command(command: &mut Command, terminal: Option<OwnedFd>, max_processes: Option<u64>) {
    let prepare = move || {
        rustix::process::setpgid(None, None)?;
        if let Some(terminal) = &terminal {
            set_disposition(libc::SIGTTOU, libc::SIG_IGN);
            rustix::termios::tcsetpgrp(terminal, rustix::process::getpid())?;
        }
        (1..32).for_each(|signal| set_disposition(signal, libc::SIG_DFL));
        if let Some(wanted) = max_processes {
            let limit = Some(
                rustix::process::getrlimit(Resource::Nproc)
                    .maximum
                    .map_or(wanted, |hard| hard.min(wanted)),
            );
            rustix::process::setrlimit(
                Resource::Nproc,
                Rlimit {
                    current: limit,
                    maximum: limit,
                },
            )?;
        }
        Ok(())
    };
    // SAFETY: the closure makes system calls only, on a descriptor that it owns.
    unsafe { command.pre_exec(prepare) };
}

fn set_disposition(signal: libc::c_int, disposition: libc::sighandler_t) {
    // SAFETY: callers pass SIG_IGN or SIG_DFL, so no code is installed. SIGKILL and SIGSTOP just fail.
    unsafe { libc::signal(signal, disposition) };
}

/// True if Orion was started with `signal` ignored, as `nohup` does for SIGHUP.
pub fn signal_is_ignored(signal: Signal) -> bool {
    // SAFETY: all-zero is a valid `sigaction`, and with a null new action the call only fills in the old one.
    unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal.as_raw(), std::ptr::null(), &raw mut current) == 0
            && current.sa_sigaction == libc::SIG_IGN
    }
}

/// Ends Orion by SIGINT, as the command ended. A shell stops a loop or script only when its child died of the signal.
pub fn die_of_interrupt() {
    set_disposition(libc::SIGINT, libc::SIG_DFL);
    let _ = rustix::process::kill_process(rustix::process::getpid(), Signal::INT);
}

/// Closes what the operator's shell left open: a descriptor of a host directory would be a way out.
///
/// Call it first thing in the init, before anything there owns a descriptor.
pub fn close_inherited_descriptors() -> io::Result<()> {
    // Seatbelt may not let the directory be listed.
    let listed = std::fs::read_dir("/dev/fd").and_then(|entries| entries.collect::<io::Result<Vec<_>>>());
    let open: Vec<RawFd> = match listed.map(|entries| entries.iter().map(|entry| entry.file_name()).collect::<Vec<_>>())
    {
        Ok(names) => names.iter().filter_map(|name| name.to_str()?.parse().ok()).collect(),
        Err(_) if cfg!(target_os = "macos") => (0..1 << 16).collect(),
        Err(error) => return Err(error),
    };
    for fd in open.into_iter().filter(|fd| *fd > 2) {
        // SAFETY: nothing in this process owns a descriptor above 2 yet. The listing's own is closed already and fails.
        unsafe { libc::close(fd) };
    }
    Ok(())
}

/// Keeps a statically linked glibc from loading the machine's name-service modules, which belong to another glibc and
/// can crash it. Call it before any thread exists.
pub fn use_built_in_resolvers() {
    #[cfg(all(target_env = "gnu", target_feature = "crt-static"))]
    for (database, services) in [(c"hosts", c"files dns"), (c"passwd", c"files")] {
        unsafe extern "C" {
            fn __nss_configure_lookup(database: *const libc::c_char, services: *const libc::c_char) -> libc::c_int;
        }
        // SAFETY: both strings are static and end in NUL, and no other thread is looking anything up.
        unsafe { __nss_configure_lookup(database.as_ptr(), services.as_ptr()) };
    }
}
