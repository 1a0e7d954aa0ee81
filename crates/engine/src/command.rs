//! Runs one command of an engine's, such as `docker exec`.

use std::{
    io::{self, BufReader, Read},
    os::unix::process::CommandExt,
    process::{Child, ChildStderr, ChildStdin, ChildStdout, Command, ExitStatus, Stdio},
    thread::{self, JoinHandle},
};

use orion_policy::target::Target;
use rustix::process::{Pid, Signal, kill_process_group};
use serde::{Serialize, de::DeserializeOwned};

use crate::{
    error::{Error, Result},
    failure::FailedCommand,
    interrupt,
};

/// How much of the end of stderr, and of stdout, is used to explain a failure.
const MAX_EXPLANATION: usize = 16 << 10;
/// The most of stdout that is kept.
const MAX_OUTPUT: u64 = 256 << 20;

/// A command that has yet to be started.
pub struct Call {
    command: Command,
    target: Target,
    action: String,
}

impl Call {
    /// `action` completes "cannot ..." in an error.
    pub(crate) fn new(mut command: Command, target: &Target, action: &str) -> Self {
        command
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        Self {
            command,
            target: target.clone(),
            action: action.to_owned(),
        }
    }

    /// Runs a short command to its end, whatever signal arrives, and returns its trimmed output.
    pub fn run(self) -> Result<String> {
        self.run_with_input(&[])
    }

    pub(crate) fn run_with_input(self, input: &[u8]) -> Result<String> {
        let output = self.start()?.exchange(input)?;
        Ok(trimmed_text(&output))
    }

    /// Starts a long command, which a signal to Orion ends.
    pub fn spawn(self) -> Result<Running> {
        // The lock is taken first, so that a signal either keeps the command from starting or finds it in the list.
        let mut long_commands = interrupt::long_commands();
        let running = self.start()?;
        long_commands.push(running.process_group());
        Ok(running)
    }

    /// Sends a question as JSON, and reads the answer.
    pub fn ask<T: DeserializeOwned>(self, question: &impl Serialize) -> Result<T> {
        let action = self.action.clone();
        let question = serde_json::to_vec(question).map_err(io::Error::from)?;
        let answer = self.spawn()?.exchange(&question)?;
        serde_json::from_slice(&answer).map_err(|source| Error::UnreadableAnswer { action, source })
    }

    fn start(mut self) -> Result<Running> {
        interrupt::check()?;
        let mut child = self.command.spawn()?;
        let stdout = child.stdout.take().expect("`new` asked for a pipe");
        let stderr = child.stderr.take().expect("`new` asked for a pipe");
        Ok(Running {
            stdin: child.stdin.take(),
            stdout: BufReader::new(stdout),
            stderr_reader: Some(thread::spawn(move || read_tail(stderr))),
            child,
            target: self.target,
            action: self.action,
        })
    }
}

/// A command that has been started. Dropping it kills the command.
pub struct Running {
    child: Child,
    pub stdin: Option<ChildStdin>,
    pub stdout: BufReader<ChildStdout>,
    /// Returns the end of stderr.
    stderr_reader: Option<JoinHandle<Vec<u8>>>,
    target: Target,
    action: String,
}

impl Running {
    /// Closes its stdin, and returns the rest of its output once it has succeeded.
    pub fn finish(self) -> Result<Vec<u8>> {
        self.feed(io::empty())
    }

    /// Gives it `input`, and returns the rest of its output once it has succeeded.
    pub fn exchange(self, input: &[u8]) -> Result<Vec<u8>> {
        self.feed(input)
    }

    /// The same as [`Self::exchange`], for input of any size.
    pub fn feed(mut self, input: impl Read + Send) -> Result<Vec<u8>> {
        let output = self.write_and_read(input)?;
        let status = self.child.wait()?;
        if status.success() {
            return Ok(output);
        }
        // If a signal to Orion ended the command, that is the error to report.
        interrupt::check()?;
        Err(self.explain(status, &output))
    }

    fn write_and_read(&mut self, mut input: impl Read + Send) -> io::Result<Vec<u8>> {
        let stdin = self.stdin.take();
        thread::scope(|scope| {
            if let Some(mut stdin) = stdin {
                scope.spawn(move || {
                    // A command that fails stops reading, and its own message says more than a broken pipe.
                    let _ = io::copy(&mut input, &mut stdin);
                });
            }
            let mut output = Vec::new();
            (&mut self.stdout).take(MAX_OUTPUT).read_to_end(&mut output)?;
            // The rest is discarded, so that the command does not block on a full pipe.
            io::copy(&mut self.stdout, &mut io::sink())?;
            Ok(output)
        })
    }

    fn explain(&mut self, status: ExitStatus, stdout: &[u8]) -> Error {
        // An image builder prints the messages of a failed step on stdout.
        let mut output = stdout[stdout.len().saturating_sub(MAX_EXPLANATION)..].to_vec();
        output.push(b'\n');
        if let Some(reader) = self.stderr_reader.take() {
            output.extend(reader.join().unwrap_or_default());
        }

        let failed = FailedCommand {
            target: &self.target,
            action: &self.action,
            exit_code: status.code(),
            output: &trimmed_text(&output),
        };
        failed.classify()
    }

    fn process_group(&self) -> Pid {
        Pid::from_child(&self.child)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let group = self.process_group();
        interrupt::long_commands().retain(|other| *other != group);

        let is_running = matches!(self.child.try_wait(), Ok(None));
        if is_running {
            // These fail only if the command has ended in the meantime.
            let _ = kill_process_group(group, Signal::KILL);
            let _ = self.child.wait();
        }
    }
}

/// Reads to the end of the stream, and keeps only the last [`MAX_EXPLANATION`] bytes.
fn read_tail(mut stderr: ChildStderr) -> Vec<u8> {
    let mut tail = Vec::new();
    while let Ok(1..) = (&mut stderr).take(MAX_EXPLANATION as u64).read_to_end(&mut tail) {
        let excess = tail.len().saturating_sub(MAX_EXPLANATION);
        tail.drain(..excess);
    }
    tail
}

fn trimmed_text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim().to_owned()
}
