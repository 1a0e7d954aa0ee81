//! The first process of a ticket's agent container. It runs one command at a time for the warden, as an ordinary user.

use std::{
    fs::{File, Permissions},
    io::{self, BufReader, Read, Seek, Write},
    net::{Ipv4Addr, TcpStream},
    os::unix::{
        fs::{OpenOptionsExt, PermissionsExt, fchown, lchown, symlink},
        process::CommandExt,
    },
    path::Path,
    process::Command,
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
    thread,
    time::Duration,
};

use fs_err as fs;
use orion_cell::{inside, wire};
use orion_jail::{Ending, Job, ROOT_STAND_IN as USER};
use orion_policy::{Places, environment};
use rustix::process::{Pid, Signal, WaitOptions};

use super::protocol::{Bytes, CHUNK, GUEST_PORT, Order, Reply};

static HAD_TOO_MANY: AtomicBool = AtomicBool::new(false);

#[derive(Clone)]
struct Line(Arc<Mutex<TcpStream>>);

impl Line {
    fn send(&self, reply: &Reply) -> io::Result<()> {
        wire::write(&mut *self.0.lock().unwrap_or_else(PoisonError::into_inner), reply)
    }
}

pub fn main() -> io::Result<()> {
    let on_excess = || {
        HAD_TOO_MANY.store(true, Ordering::SeqCst);
        signal_all(Signal::KILL);
    };
    // The operator's side proves a ticket's cell, and a restart ends its run.
    inside::start(on_excess, drop)?;
    settle_in()?;
    loop {
        let mut waiter = None;
        // The warden starts again by itself, and says nothing until it has a command.
        let _ = TcpStream::connect((Ipv4Addr::LOCALHOST, GUEST_PORT)).and_then(|stream| serve(stream, &mut waiter));
        signal_all(Signal::KILL);
        let _ = waiter.map(thread::JoinHandle::join);
        thread::sleep(Duration::from_millis(20));
    }
}

/// Agents refuse to run as root, and ordinary tools want a name and a home for their user.
fn settle_in() -> io::Result<()> {
    let places = Places::default();
    for dir in [places.home(), places.cache()] {
        fs::create_dir_all(&dir).and_then(|()| lchown(&dir, Some(USER), Some(USER)))?;
    }
    let users = fs::read_to_string("/etc/passwd").unwrap_or_default();
    let others = users
        .lines()
        .filter(|line| line.split(':').nth(2) != Some(&USER.to_string()));
    let shell = if Path::new("/bin/bash").exists() {
        "/bin/bash"
    } else {
        "/bin/sh"
    };
    let own = format!("{}:x:{USER}:{USER}::{}:{shell}", environment::USER, places.home());
    fs::write("/etc/passwd", others.chain([&*own, ""]).collect::<Vec<_>>().join("\n"))
}

/// Root has no `CAP_KILL` here, so one thread becomes the user. Group 1 is -1 to kill(2): all that the user may signal.
fn signal_all(signal: Signal) {
    let as_the_user = move || {
        #[cfg(target_os = "linux")]
        if rustix::thread::set_thread_uid(rustix::process::Uid::from_raw(USER)).is_ok() {
            let _ = rustix::process::kill_process_group(Pid::INIT, signal);
        }
        #[cfg(not(target_os = "linux"))]
        let _ = signal;
    };
    // Leaving ends them too, should they have used up the room for a thread.
    if thread::Builder::new()
        .spawn(as_the_user)
        .map(thread::JoinHandle::join)
        .is_err()
    {
        std::process::exit(1);
    }
}

fn make_way(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    crate::agent::clear(path)
}

fn serve(stream: TcpStream, waiter: &mut Option<thread::JoinHandle<()>>) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let (line, mut orders) = (Line(Arc::new(Mutex::new(stream.try_clone()?))), BufReader::new(stream));
    let mut input = tempfile::tempfile()?;
    loop {
        let obeyed = match wire::read(&mut orders)? {
            Order::Hello => line.send(&Reply::Hello),
            Order::Shared(dir) => {
                fs::create_dir_all(&dir).and_then(|()| fs::set_permissions(dir, Permissions::from_mode(0o1777)))
            }
            Order::File {
                path,
                content,
                writable,
            } => make_way(&path).and_then(|()| {
                let mut file = File::options().write(true).create_new(true).mode(0o755).open(path)?;
                file.write_all(&content.0)
                    .and_then(|()| fchown(&file, writable.then_some(USER), None))
            }),
            Order::Link { path, target } => make_way(&path).and_then(|()| symlink(target, path)),
            Order::Input(bytes) => input.write_all(&bytes.0),
            Order::Run(job) => input
                .rewind()
                .and_then(|()| run(job, input.try_clone()?, &line))
                .map(|started| *waiter = started),
            Order::Signal(number) => Signal::from_named_raw(number)
                .map(signal_all)
                .ok_or(io::ErrorKind::InvalidInput.into()),
            Order::ReadLink(path) => line.send(&Reply::Seen(
                path.read_link().ok().map(|it| it.to_string_lossy().into_owned()),
            )),
            Order::ReadStart(path) => line.send(&Reply::Seen(
                orion_jail::Root::Shared(vec!["/".into()]).read_start(&path),
            )),
        };
        obeyed.inspect_err(|error| drop(line.send(&Reply::Ended(Ending::Lost(error.to_string()), [0; 2]))))?;
    }
}

fn limit_hits() -> [u64; 2] {
    let count = |files: [&str; 2], name: &str| {
        let text = files
            .iter()
            .find_map(|file| std::fs::read_to_string(format!("/sys/fs/cgroup/{file}")).ok())?;
        text.lines().find_map(|line| line.strip_prefix(name)?.parse().ok())
    };
    let counts = [
        count(["memory.events", "memory/memory.oom_control"], "oom_kill "),
        count(["pids.events", "pids/pids.events"], "max "),
    ];
    counts.map(Option::unwrap_or_default)
}

/// Returns the thread that waits for it, if it could be started.
fn run(job: Job, input: File, line: &Line) -> io::Result<Option<thread::JoinHandle<()>>> {
    let (program, arguments) = job
        .argv
        .split_first()
        .ok_or_else(|| io::Error::other("there is no command"))?;
    let directory = job
        .directories
        .iter()
        .map(Path::new)
        .find(|dir| dir.is_dir())
        .unwrap_or(Path::new("/"));
    let relay = |wrap: fn(Bytes) -> Reply| -> io::Result<_> {
        let ((mut reader, writer), line) = (io::pipe()?, line.clone());
        // So that the command can open /dev/stdout.
        fchown(&writer, Some(USER), None)?;
        let copy = move || {
            let mut buffer = vec![0; CHUNK];
            while let Ok(length @ 1..) = reader.read(&mut buffer) {
                let _ = line.send(&wrap(Bytes(buffer[..length].to_vec())));
            }
        };
        Ok((writer, thread::Builder::new().spawn(copy)?))
    };
    let ((output, first), (errors, second), before) = (relay(Reply::Output)?, relay(Reply::Errors)?, limit_hits());
    fchown(&input, Some(USER), None)?;
    // The image's own variables stay, for its PATH and toolchains.
    let mut command = Command::new(program);
    command
        .args(arguments)
        .envs(job.env)
        .env("PWD", directory)
        .current_dir(directory)
        .uid(USER)
        .gid(USER);
    let pid = match command
        .process_group(0)
        .stdin(input)
        .stdout(output)
        .stderr(errors)
        .spawn()
    {
        Ok(child) => Pid::from_child(&child),
        Err(error) => {
            let is_missing = error.kind() == io::ErrorKind::NotFound;
            let ending = if is_missing {
                Ending::NotFound
            } else {
                Ending::NotExecutable(error.to_string())
            };
            return line.send(&Reply::Ended(ending, [0; 2])).map(|()| None);
        }
    };
    drop(command);
    let line = line.clone();
    Ok(Some(thread::spawn(move || {
        let mut ending = Ending::Lost("it was not seen to end".to_owned());
        // Orphans become this process's children, and the loop ends when none is left.
        while let Ok(Some((ended, status))) = rustix::io::retry_on_intr(|| rustix::process::wait(WaitOptions::empty()))
        {
            if ended == pid {
                ending = status.terminating_signal().map_or(
                    Ending::Exited(status.exit_status().unwrap_or(1) as u8),
                    Ending::Signalled,
                );
                signal_all(Signal::KILL);
            }
        }
        let ending = if HAD_TOO_MANY.swap(false, Ordering::SeqCst) {
            Ending::OverProcesses
        } else {
            ending
        };
        let (_, after) = ((first.join(), second.join()), limit_hits());
        let _ = line.send(&Reply::Ended(
            ending,
            [0, 1].map(|place| after[place].saturating_sub(before[place])),
        ));
    })))
}
