//! The agent's container as a [`Boundary`], for the warden.

use std::{
    fs::File,
    io::{self, BufReader, Read, Seek, Write},
    net::{Shutdown, TcpStream},
    os::fd::OwnedFd,
    path::{Path, PathBuf},
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        mpsc::{self, Receiver, SyncSender},
    },
    time::Duration,
};

use fs_err as fs;
use orion_cell::wire;
use orion_engine::{PROJECT, STATE};
use orion_gateway::LoopbackPorts;
use orion_jail::{Ending, Job, LimitHits, ProcessEvent, Stdio};
use orion_policy::{
    Machine, Places, environment,
    machine::Variables,
    mounts::{Mount, Source, View},
};
use orion_workspace::{StepCall, StepOutput, StepRunner, Ticket};
use rustix::process::Signal;

use super::protocol::{Brief, Bytes, CHUNK, Order, Reply};
use crate::{
    Error, Result,
    boundary::{Boundary, Enclosure, Files, SCRIPT_DEADLINE, Starting, Steering, script_output},
};

/// Long enough for a cluster to make the agent's pod again.
const ARRIVAL: Duration = Duration::from_secs(600);
const ANSWER: Duration = Duration::from_secs(5);
/// The most of a script's complaint that is read.
const MAX_COMPLAINT: u64 = 4096;

pub struct Remote<'a> {
    pub brief: &'a Brief,
    pub entrance: LoopbackPorts,
    /// The connections that the guest has made.
    pub guests: Receiver<TcpStream>,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// One connection to the guest, for one command.
struct Line {
    orders: Mutex<TcpStream>,
    socket: TcpStream,
    seen: Mutex<Receiver<Option<String>>>,
    ended: Mutex<Receiver<Ending>>,
    limit_hits: Mutex<LimitHits>,
    /// What the thread that reads the replies takes when the command starts.
    senders: Mutex<Option<Senders>>,
}

type Senders = (SyncSender<Option<String>>, SyncSender<Ending>);

struct Visit {
    line: Arc<Line>,
    found: orion_journal::Boundary,
}

impl Line {
    /// The connection may be one that a container made before it was restarted.
    fn greet(socket: TcpStream) -> io::Result<Arc<Self>> {
        socket
            .set_nonblocking(false)
            .and_then(|()| socket.set_read_timeout(Some(ANSWER)))?;
        wire::write(&mut &socket, &Order::Hello)?;
        wire::read::<Reply>(&mut BufReader::new(&socket))?;
        socket
            .set_read_timeout(None)
            .and_then(|()| socket.set_write_timeout(Some(12 * ANSWER)))?;
        rustix::net::sockopt::set_socket_keepalive(&socket, true)?;
        rustix::net::sockopt::set_tcp_keepidle(&socket, 12 * ANSWER)?;
        rustix::net::sockopt::set_tcp_keepintvl(&socket, ANSWER)?;
        let ((see, seen), (end, ended)) = (mpsc::sync_channel(1), mpsc::sync_channel(1));
        Ok(Arc::new(Self {
            orders: Mutex::new(socket.try_clone()?),
            socket,
            seen: Mutex::new(seen),
            ended: Mutex::new(ended),
            limit_hits: Mutex::default(),
            senders: Mutex::new(Some((see, end))),
        }))
    }

    fn send(&self, order: &Order) -> io::Result<()> {
        wire::write(&mut *locked(&self.orders), order)
    }

    /// Copies a tree of the warden's to the guest.
    fn put(&self, from: &Path, path: PathBuf, writable: bool) -> io::Result<()> {
        let kind = fs::symlink_metadata(from)?.file_type();
        if kind.is_symlink() {
            return self.send(&Order::Link {
                path,
                target: fs::read_link(from)?,
            });
        }
        if !kind.is_dir() {
            return self.send(&Order::File {
                path,
                content: Bytes(fs::read(from)?),
                writable,
            });
        }
        if writable {
            self.send(&Order::Shared(path.clone()))?;
        }
        fs::read_dir(from)?
            .try_for_each(|entry| entry.and_then(|it| self.put(&it.path(), path.join(it.file_name()), writable)))
    }

    fn start(self: &Arc<Self>, job: Job, mut input: impl Read, [mut output, mut errors]: [File; 2]) -> io::Result<()> {
        let mut buffer = vec![0; CHUNK];
        while let length @ 1.. = input.read(&mut buffer)? {
            self.send(&Order::Input(Bytes(buffer[..length].to_vec())))?;
        }
        self.send(&Order::Run(job))?;
        let (line, (see, end)) = (
            self.clone(),
            locked(&self.senders).take().ok_or(io::ErrorKind::AlreadyExists)?,
        );
        let mut listen = move || {
            let mut replies = BufReader::new(&line.socket);
            loop {
                match wire::read(&mut replies)
                    .map_err(|_| io::Error::other("its container was restarted, perhaps for lack of memory"))?
                {
                    Reply::Output(bytes) => output.write_all(&bytes.0)?,
                    Reply::Errors(bytes) => errors.write_all(&bytes.0)?,
                    Reply::Seen(text) => drop(see.try_send(text)),
                    Reply::Hello => {}
                    Reply::Ended(ending, [killed_for_memory, forks_refused]) => {
                        *locked(&line.limit_hits) = LimitHits {
                            killed_for_memory,
                            forks_refused,
                        };
                        return Ok(ending);
                    }
                }
            }
        };
        std::thread::Builder::new()
            .spawn(move || end.send(listen().unwrap_or_else(|error: io::Error| Ending::Lost(error.to_string()))))
            .map(drop)
    }

    fn ask(&self, order: &Order) -> Option<String> {
        let seen = locked(&self.seen);
        seen.try_iter().for_each(drop);
        self.send(order).ok().and_then(|()| seen.recv_timeout(ANSWER).ok())?
    }
}

impl Files for Line {
    fn read_link(&self, path: &Path) -> Option<PathBuf> {
        self.ask(&Order::ReadLink(path.to_owned())).map(PathBuf::from)
    }

    fn read_start(&self, path: &Path) -> Option<String> {
        self.ask(&Order::ReadStart(path.to_owned()))
    }
}

impl Steering for Line {
    fn next(&self) -> (ProcessEvent, Option<OwnedFd>) {
        (
            ProcessEvent::Ended(
                locked(&self.ended)
                    .recv()
                    .unwrap_or(Ending::Lost("its container is silent".to_owned())),
            ),
            None,
        )
    }

    fn signal(&self, signal: Signal) {
        self.signal_all(signal);
    }

    fn signal_all(&self, signal: Signal) {
        let _ = self.send(&Order::Signal(signal.as_raw()));
    }

    fn kill(&self) {
        let _ = self.socket.shutdown(Shutdown::Both);
    }
}

impl Drop for Visit {
    fn drop(&mut self) {
        self.line.kill();
    }
}

impl Enclosure for Visit {
    fn found(&self) -> orion_journal::Boundary {
        self.found.clone()
    }

    /// No brief is sent to a cell that failed its proof.
    fn verdict(&self) -> Result<()> {
        Ok(())
    }

    fn network(&self) -> Option<Arc<dyn orion_gateway::NetworkNamespace>> {
        None
    }

    fn files(&self) -> Arc<dyn Files> {
        self.line.clone()
    }

    fn run(&self, job: Job, stdio: Stdio) -> Result<Arc<dyn Steering>> {
        let [Some(input), Some(output), Some(errors)] = stdio.streams.map(|stream| stream.map(File::from)) else {
            return Err(Error::Refused(
                "a run on an engine has no terminal. Give it a prompt or a command".to_owned(),
            ));
        };
        self.line.start(job, input, [output, errors])?;
        Ok(self.line.clone())
    }

    fn limit_hits(&self) -> LimitHits {
        *locked(&self.line.limit_hits)
    }
}

impl Remote<'_> {
    fn visit(&self, view: &View) -> io::Result<Visit> {
        let line = loop {
            let guest = self
                .guests
                .recv_timeout(ARRIVAL)
                .map_err(|_| io::Error::other("the agent's container does not answer"))?;
            if let Ok(line) = Line::greet(guest) {
                break line;
            }
        };
        let visit = Visit {
            line,
            found: self.brief.found.clone(),
        };
        visit.line.send(&Order::Shared(PROJECT.into()))?;
        for (path, text) in &self.brief.files {
            visit.line.send(&Order::File {
                path: path.into(),
                content: Bytes(text.clone().into()),
                writable: false,
            })?;
        }
        for Mount { at, source, .. } in &view.mounts {
            match source {
                Source::ReadOnly(from) | Source::Writable(from) => {
                    visit
                        .line
                        .put(from, at.clone(), matches!(source, Source::Writable(_)))?
                }
                Source::Link(target) => visit.line.send(&Order::Link {
                    path: at.clone(),
                    target: target.clone(),
                })?,
                _ => {}
            }
        }
        Ok(visit)
    }

    fn script(&self, ticket: &Ticket, script: StepCall<'_>) -> io::Result<StepOutput> {
        let mut env = environment::plain(&Machine::default(), &Places::default());
        env.remove(std::ffi::OsStr::new("PATH"));
        environment::set(&mut env, "HOME", "/tmp");
        let job = Job {
            argv: script.argv(&Places::default()),
            env: env.into_iter().collect(),
            directories: vec![ticket.worktree().into()],
        };
        let (mut stdout, mut stderr, visit) = (
            tempfile::tempfile_in(STATE)?,
            tempfile::tempfile_in(STATE)?,
            self.visit(&View::default())?,
        );
        visit
            .line
            .start(job, script.input, [stdout.try_clone()?, stderr.try_clone()?])?;
        let ending = locked(&visit.line.ended)
            .recv_timeout(SCRIPT_DEADLINE)
            .map_err(io::Error::other)?;
        let mut said = Vec::new();
        stdout
            .rewind()
            .and_then(|()| stderr.rewind())
            .and_then(|()| stderr.take(MAX_COMPLAINT).read_to_end(&mut said))?;
        Ok(script_output(
            &ending,
            stdout,
            String::from_utf8_lossy(&said).into_owned(),
        ))
    }
}

impl StepRunner for Remote<'_> {
    fn run(&self, ticket: &Ticket, script: StepCall<'_>) -> orion_workspace::Result<StepOutput> {
        self.script(ticket, script)
            .map_err(|error| orion_workspace::Error::Sandbox(error.to_string()))
    }
}

impl Boundary for Remote<'_> {
    fn view(&self, ticket: &Ticket) -> View {
        let shown = PathBuf::from(ticket.places().ticket());
        let link = |at: &str, target: PathBuf| Mount::new(at, Source::Link(target), "");
        View::default().with([
            link("/etc/claude-code", shown.join("claude-code")),
            link("/etc/codex", shown.join("codex")),
            link("/.cargo", "/etc/cargo".into()),
            link(&format!("{PROJECT}/.yarnrc"), "/etc/yarnrc".into()),
            Mount::new(shown, Source::ReadOnly(ticket.shown()), ""),
        ])
    }

    fn environment(&self, _: &Ticket) -> Variables {
        self.brief.env.iter().cloned().collect()
    }

    fn entrance(&self) -> Result<&LoopbackPorts> {
        Ok(&self.entrance)
    }

    fn start<'a>(&'a self, _: &Ticket, view: &'a View) -> Result<Starting<'a>> {
        Ok(Box::new(|| Ok(Box::new(self.visit(view)?))))
    }
}
