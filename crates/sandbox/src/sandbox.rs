//! The supervisor's side of a sandbox.

use std::{
    ffi::OsString,
    fs,
    io::{self, Read},
    os::{
        fd::{AsFd, OwnedFd},
        unix::{fs::MetadataExt, net::UnixStream},
    },
    path::Path,
    process::{self, Child, Command},
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use orion_policy::{
    Places,
    mounts::{Source, View},
};
use rustix::process::Signal;

use crate::{
    Enforcement, Mechanism, Root, StartError,
    bubblewrap::{self, BwrapVersion, SCRATCH},
    cgroup::{Cgroup, LimitHits},
    channel::Channel,
    protocol::{Ending, Fallbacks, Job, Order, ProcessEvent, Report, Setup, SocketKind, TerminalSetup},
    seatbelt::{self, Ports},
    sys,
};

const NAMESPACES: [&str; 6] = ["user", "mnt", "pid", "net", "ipc", "uts"];
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Clone, Copy)]
pub enum Launcher<'a> {
    Bubblewrap {
        /// systemd's bus client, to ask for a cgroup where none can be made directly.
        busctl: Option<&'a Path>,
        /// Mounted over files that must not be seen.
        empty_file: &'a Path,
    },
    Seatbelt(Ports<'a>),
}

/// Everything that decides a sandbox's boundary.
#[derive(Clone, Copy)]
pub struct Spec<'a> {
    /// `bwrap` or `sandbox-exec`.
    pub program: &'a Path,
    pub launcher: Launcher<'a>,
    /// The running binary, which is the init too.
    pub orion: &'a Path,
    pub view: &'a View,
    pub as_root: bool,
    pub memory: u64,
    pub processes: u64,
}

/// The command's streams. Those left out go to a pty made inside.
pub struct Stdio {
    pub streams: [Option<OwnedFd>; 3],
    pub terminal: Option<TerminalSetup>,
}

/// The launcher and its cgroup. Dropping it ends every process inside.
struct Process {
    child: Child,
    channel: Arc<Channel>,
    cgroup: Option<Cgroup>,
}

/// A sandbox that is still being built. The caller can do other work meanwhile.
pub struct Starting<'a> {
    spec: Spec<'a>,
    process: Process,
}

/// A sandbox whose init has reported. Nothing has run in it yet.
pub struct Sandbox {
    process: Process,
    report: Report,
    fallbacks: Fallbacks,
    sockets: Option<Arc<Sockets>>,
    root: Arc<Root>,
}

impl Process {
    /// Call it from a thread that lives as long as the sandbox: the kernel ends bubblewrap when that thread exits.
    fn spawn(spec: &Spec<'_>, vintage: BwrapVersion) -> Result<Self, StartError> {
        let (ours, theirs) = UnixStream::pair()?;
        let (arguments, cgroup) = match spec.launcher {
            // Bubblewrap and the init's threads are in the cgroup too.
            Launcher::Bubblewrap { empty_file, .. } => (
                bubblewrap::arguments(spec, empty_file, vintage),
                Cgroup::create(spec.memory, spec.processes.saturating_add(4), spec.as_root),
            ),
            Launcher::Seatbelt(ports) => (seatbelt::arguments(spec, ports, &crate::root::real), None),
        };
        let mut command = Command::new(spec.program);
        // The launcher's own process would keep any environment that it was given.
        command.args(arguments).env_clear().current_dir("/");
        command
            .stdin(OwnedFd::from(theirs))
            .stdout(process::Stdio::null())
            .stderr(process::Stdio::piped());
        sys::prepare_launcher(
            &mut command,
            cgroup.as_ref().map_or(Ok(Vec::new()), Cgroup::doors)?,
            spec.as_root,
        );
        let process = Self {
            child: command.spawn()?,
            channel: Arc::new(ours.into()),
            cgroup,
        };
        drop(command);
        // If bubblewrap has died already, waiting for the report will say why.
        let _ = process.channel.send(&setup(spec)?, &[]);
        Ok(process)
    }

    /// Ends it, and returns what it wrote to stderr.
    fn last_words(&mut self) -> String {
        let _ = self.child.kill();
        let mut said = Vec::new();
        let _ = self
            .child
            .stderr
            .take()
            .map(|stderr| stderr.take(4096).read_to_end(&mut said));
        String::from_utf8_lossy(&said).into_owned()
    }

    fn init_pid(&self) -> Option<u32> {
        fs::read_to_string(format!("/proc/{0}/task/{0}/children", self.child.id()))
            .ok()?
            .trim()
            .parse()
            .ok()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // The init exits when its channel closes, the kernel then ends the rest, and bubblewrap outlives them all.
        let _ = self.channel.socket().shutdown(std::net::Shutdown::Both);
        if !exits_within(&mut self.child, Duration::from_secs(10)) {
            let _ = self.child.kill();
        }
        let _ = self.child.wait();
    }
}

#[cfg(not(target_os = "linux"))]
fn exits_within(child: &mut Child, limit: Duration) -> bool {
    let began = std::time::Instant::now();
    while child.try_wait().is_ok_and(|status| status.is_none()) && began.elapsed() < limit {
        std::thread::sleep(Duration::from_millis(2));
    }
    began.elapsed() < limit
}

#[cfg(target_os = "linux")]
fn exits_within(child: &mut Child, limit: Duration) -> bool {
    use rustix::{event, process};
    let Ok(pidfd) = process::pidfd_open(process::Pid::from_child(child), process::PidfdFlags::empty()) else {
        return false;
    };
    let mut watched = [event::PollFd::new(&pidfd, event::PollFlags::IN)];
    rustix::io::retry_on_intr(|| event::poll(&mut watched, limit.try_into().ok().as_ref())) == Ok(1)
}

fn setup(spec: &Spec<'_>) -> io::Result<Setup> {
    let namespace = |name: &str| Ok((name.to_owned(), fs::metadata(format!("/proc/self/ns/{name}"))?.ino()));
    let identity = |path: &Path| {
        fs::metadata(path)
            .ok()
            .map(|found| (OsString::from(path), found.dev(), found.ino()))
    };
    let mounted = |wanted: fn(&Source) -> bool| {
        spec.view
            .mounts
            .iter()
            .filter(move |mount| wanted(&mount.source))
            .map(|mount| mount.at.clone().into())
    };
    let hidden = spec.view.hidden.iter().filter_map(|path| identity(path)).collect();
    let readable = mounted(|source| matches!(source, Source::ReadOnly(_)));
    if matches!(spec.launcher, Launcher::Seatbelt(_)) {
        let (supervisor, readable) = (Some(rustix::process::getpid().as_raw_pid()), readable.collect());
        return Ok(Setup {
            supervisor,
            hidden,
            readable,
            namespaces: Vec::new(),
            writable: Vec::new(),
            as_root: false,
        });
    }
    Ok(Setup {
        supervisor: None,
        namespaces: NAMESPACES.into_iter().map(namespace).collect::<io::Result<_>>()?,
        hidden,
        readable: readable.chain([Places::default().orion().into()]).collect(),
        writable: mounted(|source| matches!(source, Source::Writable(_)))
            .chain(SCRATCH.into_iter().chain(["/dev", "/proc"]).map(Into::into))
            .collect(),
        as_root: spec.as_root,
    })
}

impl<'a> Starting<'a> {
    pub fn new(spec: Spec<'a>) -> Result<Self, StartError> {
        Ok(Self {
            spec,
            process: Process::spawn(&spec, BwrapVersion::Current)?,
        })
    }

    /// Waits for the init's report.
    pub fn ready(self) -> Result<Sandbox, StartError> {
        let Self { spec, mut process } = self;
        let hear = |process: &mut Process| {
            let channel = process.channel.clone();
            let heard = channel
                .socket()
                .set_read_timeout(Some(PATIENCE))
                .and_then(|()| channel.receive::<Report>());
            heard.map_err(|_| process.last_words())
        };
        let mut heard = hear(&mut process);
        if heard.as_ref().is_err_and(|said| said.contains("Unknown option")) {
            process = Process::spawn(&spec, BwrapVersion::Old)?;
            heard = hear(&mut process);
        }
        let (report, fds) = heard.map_err(|said| StartError::explain(&said))?;
        process.channel.socket().set_read_timeout(None)?;
        let Launcher::Bubblewrap { busctl, .. } = spec.launcher else {
            let writable = spec.view.mounts.iter().filter_map(|mount| match &mount.source {
                Source::Writable(source) => Some(source.clone()),
                _ => None,
            });
            let fallbacks = Fallbacks {
                watch_memory: Some(spec.memory),
                watch_processes: Some(spec.processes),
                rlimit_processes: None,
            };
            return Ok(Sandbox {
                process,
                report,
                fallbacks,
                root: Arc::new(Root::Shared(writable.collect())),
                sockets: None,
            });
        };
        let (root, sockets) = match <[OwnedFd; 2]>::try_from(fds) {
            #[cfg(target_os = "linux")]
            Ok([root, sockets]) => (Arc::new(Root::Own(root)), UnixStream::from(sockets)),
            _ => Err::<(Arc<Root>, UnixStream), _>(io::Error::other("the init sent too few descriptors"))?,
        };
        sockets.set_read_timeout(Some(PATIENCE))?;

        if let (None, Some(busctl)) = (&process.cgroup, busctl) {
            let scope =
                |pid| Cgroup::through_systemd(busctl, pid, spec.memory, spec.processes.saturating_add(3), spec.as_root);
            process.cgroup = process.init_pid().and_then(scope);
        }
        // RLIMIT_NPROC does not apply to the host's root.
        let fallbacks = match process.cgroup {
            Some(_) => Fallbacks::default(),
            None => Fallbacks {
                watch_memory: Some(spec.memory),
                watch_processes: spec.as_root.then_some(spec.processes),
                rlimit_processes: (!spec.as_root).then_some(spec.processes.saturating_add(5)),
            },
        };
        Ok(Sandbox {
            process,
            report,
            fallbacks,
            root,
            sockets: Some(Arc::new(Sockets(Mutex::new(sockets.into())))),
        })
    }
}

impl Sandbox {
    pub fn report(&self) -> &Report {
        &self.report
    }

    /// Fails unless every boundary check passed.
    pub fn verdict(&self) -> Result<(), StartError> {
        let failed: Vec<_> = self
            .report
            .checks
            .iter()
            .filter_map(|check| Some(format!("{}: {}", check.name, check.problem.as_ref()?)))
            .collect();
        if failed.is_empty() {
            Ok(())
        } else {
            Err(StartError::Boundary(failed.join("; ")))
        }
    }

    pub fn enforcement(&self) -> Enforcement {
        match (&self.process.cgroup, self.fallbacks.rlimit_processes) {
            (Some(cgroup), _) => Enforcement::new(cgroup.mechanism(), cgroup.mechanism()),
            (None, Some(_)) => Enforcement::new(Mechanism::Watchdog, Mechanism::Rlimit),
            (None, None) => Enforcement::new(Mechanism::Watchdog, Mechanism::Watchdog),
        }
    }

    /// None under Seatbelt, which has no network of its own.
    pub fn sockets(&self) -> Option<Arc<Sockets>> {
        self.sockets.clone()
    }

    pub fn root(&self) -> Arc<Root> {
        self.root.clone()
    }

    /// The only way to start a command, and it refuses when the boundary check failed.
    pub fn run(&self, job: Job, stdio: Stdio) -> Result<Control, StartError> {
        self.verdict()?;
        let sent = stdio.streams.each_ref().map(Option::is_some);
        let fds: Vec<_> = stdio.streams.iter().flatten().map(AsFd::as_fd).collect();
        self.process.channel.send(
            &Order::Run {
                job,
                sent,
                terminal: stdio.terminal,
                fallbacks: self.fallbacks,
            },
            &fds,
        )?;
        Ok(Control(self.process.channel.clone()))
    }

    pub fn limit_hits(&self) -> LimitHits {
        self.process.cgroup.as_ref().map(Cgroup::limit_hits).unwrap_or_default()
    }
}

/// Steers a running command and hears what becomes of it.
#[derive(Clone)]
pub struct Control(Arc<Channel>);

impl Control {
    /// Blocks until the next notice. A `Started` may bring the pty's master.
    pub fn next(&self) -> (ProcessEvent, Option<OwnedFd>) {
        match self.0.receive() {
            Ok((notice, mut fds)) => (notice, fds.pop()),
            Err(error) => (ProcessEvent::Ended(Ending::Lost(error.to_string())), None),
        }
    }

    /// Makes `next` report the command as lost when nothing is heard for so long.
    pub fn give_up_after(&self, silence: Duration) -> io::Result<()> {
        self.0.socket().set_read_timeout(Some(silence))
    }

    /// Signals the command's process group, as a terminal would.
    pub fn signal(&self, signal: Signal) {
        self.order(&Order::Signal(signal.as_raw()));
    }

    pub fn signal_all(&self, signal: Signal) {
        self.order(&Order::SignalAll(signal.as_raw()));
    }

    /// Ends everything inside at once.
    pub fn kill(&self) {
        self.order(&Order::End);
        let _ = self.0.socket().shutdown(std::net::Shutdown::Both);
    }

    /// A failure means that the sandbox is gone, which `next` reports.
    fn order(&self, order: &Order) {
        let _ = self.0.send(order, &[]);
    }
}

/// Has the init make sockets in the sandbox's network namespace.
pub struct Sockets(Mutex<Channel>);

impl Sockets {
    pub fn make(&self, kind: SocketKind) -> io::Result<OwnedFd> {
        let channel = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        channel.send(&kind, &[])?;
        let (problem, mut fds): (String, _) = channel.receive()?;
        fds.pop().ok_or_else(|| io::Error::other(problem))
    }
}
