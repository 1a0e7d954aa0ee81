//! Connects a command's streams to the operator's, and copies its output to the transcript.
//!
//! The command never gets the operator's own terminal or files: with such a descriptor it could type into their
//! shell or reopen the file. It gets pipes, or a pty made inside the sandbox.

use std::{
    fs::File,
    io::{self, IsTerminal, PipeWriter, Write},
    os::fd::{AsFd, BorrowedFd, OwnedFd},
    path::Path,
    sync::{Arc, Mutex, PoisonError},
    thread,
    time::Instant,
};

use orion_jail::{Stdio, terminal};
use rustix::{
    event::{PollFd, PollFlags, poll},
    io::{Errno, retry_on_intr},
    stdio::{stderr, stdin, stdout},
};
use tokio::sync::mpsc;

pub const MAX_TRANSCRIPT: u64 = 256 << 20;

/// Everything that a run's commands printed, up to a bound.
#[derive(Clone)]
pub struct Transcript(Arc<Mutex<(File, u64)>>);

impl Transcript {
    pub fn create(path: &Path) -> io::Result<Self> {
        Ok(Self(Arc::new(Mutex::new((
            fs_err::File::create_new(path)?.into_file(),
            0,
        )))))
    }

    /// A full disk is not reported from here: the journal meets it too, and stops the run.
    pub fn add(&self, bytes: &[u8]) {
        let (file, length) = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if *length < MAX_TRANSCRIPT {
            *length += bytes.len() as u64;
            let cut: &[u8] = if *length >= MAX_TRANSCRIPT {
                b"\n[orion: the transcript ends here, at its limit]\n"
            } else {
                b""
            };
            let _ = file.write_all(bytes).and_then(|()| file.write_all(cut));
        }
    }
}

/// Takes output. An error closes the command's end, as when a reader exits.
pub type Sink = Box<dyn FnMut(&[u8]) -> io::Result<()> + Send>;

pub enum Wiring {
    /// The operator's three streams, through a pty where they are terminals.
    Operator,
    /// No input, and all output on Orion's stderr, for what runs beside the operator's command.
    Aside,
    /// A prompt on stdin, and an agent's stdout and stderr for Orion to read.
    Agent { prompt: String, output: Sink, errors: Sink },
}

/// True when the operator is at a terminal that a command can take over.
pub fn is_interactive() -> bool {
    stdin().is_terminal() && stdout().is_terminal() && terminal::in_foreground()
}

pub struct Streams {
    transcript: Transcript,
    /// Each output thread holds a sender, so the channel closes when the last has finished.
    busy: Option<mpsc::Sender<()>>,
    finished: mpsc::Receiver<()>,
    /// Closing it ends the input thread, which would otherwise swallow a key meant for the operator's shell.
    input_guard: Option<PipeWriter>,
    interactive: bool,
    pub master: Option<Arc<OwnedFd>>,
    pub raw: Option<terminal::Raw>,
    pub last_key: Arc<Mutex<Option<Instant>>>,
}

impl Streams {
    pub fn open(wiring: Wiring, transcript: Transcript) -> io::Result<(Self, Stdio)> {
        let (busy, finished) = mpsc::channel(1);
        let interactive = matches!(wiring, Wiring::Operator) && is_interactive();
        let mut streams = Self {
            transcript,
            busy: Some(busy),
            finished,
            input_guard: None,
            interactive,
            master: None,
            raw: None,
            last_key: Arc::default(),
        };
        let nothing = || io::pipe().map(|(reader, _)| OwnedFd::from(reader));
        let stdio = match wiring {
            Wiring::Aside => {
                let output = streams.output(writer_to(stderr()))?;
                Stdio {
                    streams: [Some(nothing()?), Some(output.try_clone()?), Some(output)],
                    terminal: None,
                }
            }
            Wiring::Agent { prompt, output, errors } => {
                let (input, mut writer) = io::pipe()?;
                thread::Builder::new().spawn(move || writer.write_all(prompt.as_bytes()))?;
                Stdio {
                    streams: [
                        Some(input.into()),
                        Some(streams.output(output)?),
                        Some(streams.output(errors)?),
                    ],
                    terminal: None,
                }
            }
            Wiring::Operator => {
                let on_terminal = stdout().is_terminal();
                let input = if interactive { None } else { Some(streams.input()?) };
                let output = (!on_terminal)
                    .then(|| streams.output(writer_to(stdout())))
                    .transpose()?;
                // One pipe for both keeps their order, as `2>&1` does outside.
                let errors = match &output {
                    None if stderr().is_terminal() => None,
                    Some(output) if same_file(stdout(), stderr()) => Some(output.try_clone()?),
                    _ => Some(streams.output(writer_to(stderr()))?),
                };
                Stdio {
                    streams: [input, output, errors],
                    terminal: on_terminal.then(|| terminal::setup(interactive)),
                }
            }
        };
        Ok((streams, stdio))
    }

    /// Starts relaying the pty that the init made.
    pub fn attach(&mut self, master: OwnedFd) -> io::Result<()> {
        let master = Arc::new(master);
        if self.interactive {
            self.raw = Some(terminal::Raw::enter()?);
            self.relay_input(master.clone())?;
        }
        self.relay_output(master.clone(), writer_to(stdout()))?;
        self.master = Some(master);
        Ok(())
    }

    /// Waits until all output has been passed on. Call it once the sandbox is gone.
    pub async fn drain(&mut self) {
        (self.busy, self.input_guard) = (None, None);
        self.finished.recv().await;
    }

    fn output(&self, sink: Sink) -> io::Result<OwnedFd> {
        let (reader, writer) = io::pipe()?;
        self.relay_output(Arc::new(reader.into()), sink)?;
        Ok(writer.into())
    }

    fn relay_output(&self, from: Arc<OwnedFd>, mut sink: Sink) -> io::Result<()> {
        let (transcript, busy) = (self.transcript.clone(), self.busy.clone());
        let relay = move || {
            let mut buffer = vec![0; 64 << 10];
            // A pty's master reports the end as an error.
            while let Ok(length @ 1..) = retry_on_intr(|| rustix::io::read(&from, &mut buffer[..])) {
                transcript.add(&buffer[..length]);
                if sink(&buffer[..length]).is_err() && !from.is_terminal() {
                    break;
                }
            }
            drop((sink, busy));
        };
        thread::Builder::new().spawn(relay).map(drop)
    }

    /// An anonymous pipe is handed over as it is, so that input which the command does not read stays in it.
    fn input(&mut self) -> io::Result<OwnedFd> {
        // The number is that of Linux's pipefs.
        #[cfg(target_os = "linux")]
        if rustix::fs::fstatfs(stdin()).is_ok_and(|found| found.f_type as u64 == 0x5049_5045) {
            return stdin().try_clone_to_owned();
        }
        let (reader, writer) = io::pipe()?;
        self.relay_input(Arc::new(writer.into()))?;
        Ok(reader.into())
    }

    fn relay_input(&mut self, to: Arc<OwnedFd>) -> io::Result<()> {
        let (ended, guard) = io::pipe()?;
        let last_key = self.last_key.clone();
        self.input_guard = Some(guard);
        let relay = move || -> io::Result<()> {
            let mut buffer = vec![0; 64 << 10];
            loop {
                let mut watched = [
                    PollFd::from_borrowed_fd(stdin(), PollFlags::IN),
                    PollFd::new(&ended, PollFlags::IN),
                ];
                retry_on_intr(|| poll(&mut watched, None))?;
                if !watched[1].revents().is_empty() {
                    return Ok(());
                }
                // In a background job, the keys are for the operator's shell until `fg`.
                if !terminal::in_foreground() {
                    thread::sleep(std::time::Duration::from_millis(50));
                    continue;
                }
                match rustix::io::read(stdin(), &mut buffer[..]) {
                    Ok(0) => return Ok(()),
                    Ok(length) => {
                        *last_key.lock().unwrap_or_else(PoisonError::into_inner) = Some(Instant::now());
                        write_all(to.as_fd(), &buffer[..length])?;
                    }
                    Err(Errno::INTR | Errno::AGAIN) => {}
                    Err(error) => return Err(error.into()),
                }
            }
        };
        thread::Builder::new().spawn(relay).map(drop)
    }
}

fn same_file(a: BorrowedFd<'_>, b: BorrowedFd<'_>) -> bool {
    let identity = |fd| rustix::fs::fstat(fd).ok().map(|found| (found.st_dev, found.st_ino));
    identity(a).is_some() && identity(a) == identity(b)
}

pub fn writer_to(fd: BorrowedFd<'static>) -> Sink {
    Box::new(move |bytes| write_all(fd, bytes))
}

/// Unbuffered, and patient with a descriptor that another program has made non-blocking.
fn write_all(fd: BorrowedFd<'_>, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        match rustix::io::write(fd, bytes) {
            Ok(written) => bytes = &bytes[written..],
            Err(Errno::AGAIN | Errno::INTR) => drop(poll(&mut [PollFd::from_borrowed_fd(fd, PollFlags::OUT)], None)),
            Err(error) => return Err(error.into()),
        }
    }
    Ok(())
}
