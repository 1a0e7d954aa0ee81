//! One command of an engine's, and what its failure means.

use std::{
    io::{self, BufReader, Read},
    os::unix::process::CommandExt,
    process::{Child, ChildStdin, ChildStdout, Command, Stdio},
    thread::JoinHandle,
};

use orion_policy::{target::Target, text::one_line};
use rustix::process::{Pid, Signal, kill_process_group};

use crate::{Error, Result, interrupt, kube, ssh};

/// How much of the end of a command's stderr is kept.
const MAX_COMPLAINT: usize = 16 << 10;
/// The most that is read of an answer.
const MAX_ANSWER: u64 = 256 << 20;

pub struct Call {
    command: Command,
    target: Target,
    doing: String,
}

pub struct Running {
    child: Child,
    pub stdin: Option<ChildStdin>,
    pub stdout: BufReader<ChildStdout>,
    stderr: Option<JoinHandle<Vec<u8>>>,
    target: Target,
    doing: String,
}

impl Call {
    /// `doing` completes "cannot ...".
    pub(crate) fn new(mut command: Command, target: &Target, doing: &str) -> Self {
        command
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        Self {
            command,
            target: target.clone(),
            doing: doing.to_owned(),
        }
    }

    fn launch(mut self) -> Result<Running> {
        interrupt::check()?;
        let mut child = self.command.spawn()?;
        let (stdout, mut stderr) = child
            .stdout
            .take()
            .zip(child.stderr.take())
            .ok_or(io::Error::other("no pipe"))?;
        let stderr = std::thread::spawn(move || {
            let mut kept = Vec::new();
            while (&mut stderr)
                .take(MAX_COMPLAINT as u64)
                .read_to_end(&mut kept)
                .is_ok_and(|length| length > 0)
            {
                kept.drain(..kept.len().saturating_sub(MAX_COMPLAINT));
            }
            kept
        });
        let (stdin, stdout) = (child.stdin.take(), BufReader::new(stdout));
        Ok(Running {
            child,
            stdin,
            stdout,
            stderr: Some(stderr),
            target: self.target,
            doing: self.doing,
        })
    }

    /// Runs a short command to its end, whatever signal arrives.
    pub fn run(self) -> Result<String> {
        self.launch()?.exchange(&[]).map(text)
    }

    pub(crate) fn run_with(self, input: &[u8]) -> Result<String> {
        self.launch()?.exchange(input).map(text)
    }

    /// Starts a long command, which a signal ends.
    pub fn spawn(self) -> Result<Running> {
        let mut groups = interrupt::groups();
        let running = self.launch()?;
        groups.push(Pid::from_child(&running.child));
        Ok(running)
    }

    /// Sends a question as JSON, and reads the answer.
    pub fn ask<T: serde::de::DeserializeOwned>(self, question: &impl serde::Serialize) -> Result<T> {
        let doing = self.doing.clone();
        let answer = self
            .spawn()?
            .exchange(&serde_json::to_vec(question).map_err(io::Error::from)?)?;
        serde_json::from_slice(&answer).map_err(|error| {
            Error::Refused(format!(
                "cannot {doing}: the answer is unreadable ({error}). Run the same release of Orion on both sides"
            ))
        })
    }
}

fn text(bytes: Vec<u8>) -> String {
    String::from_utf8_lossy(&bytes).trim().to_owned()
}

impl Running {
    /// Gives it `input`, and returns the rest of its output once it has succeeded.
    pub fn exchange(self, input: &[u8]) -> Result<Vec<u8>> {
        self.feed(input)
    }

    /// The same, for input of any size.
    pub fn feed(mut self, mut input: impl Read + Send) -> Result<Vec<u8>> {
        let (stdin, mut output) = (self.stdin.take(), Vec::new());
        std::thread::scope(|scope| {
            // A command that fails stops reading, and its own complaint says more than a broken pipe.
            scope.spawn(move || stdin.map(|mut stdin| io::copy(&mut input, &mut stdin)));
            (&mut self.stdout).take(MAX_ANSWER).read_to_end(&mut output)?;
            io::copy(&mut self.stdout, &mut io::sink())
        })?;
        let status = self.child.wait()?;
        if status.success() {
            return Ok(output);
        }
        interrupt::check()?;
        let stderr = self
            .stderr
            .take()
            .and_then(|reader| reader.join().ok())
            .unwrap_or_default();
        // A builder prints what a failed step said on stdout.
        let said = text([&output[output.len().saturating_sub(MAX_COMPLAINT)..], b"\n", &stderr].concat());
        let known = matches!(self.target, Target::Kube { .. })
            .then(|| kube::explain(&self.target, &said))
            .flatten();
        Err(known.unwrap_or_else(|| Error::Refused(explain(&self.target, &self.doing, status.code(), &said))))
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let group = Pid::from_child(&self.child);
        interrupt::groups().retain(|known| *known != group);
        if self.child.try_wait().is_ok_and(|status| status.is_none()) {
            let _ = kill_process_group(group, Signal::KILL);
            let _ = self.child.wait();
        }
    }
}

pub(crate) fn explain(target: &Target, doing: &str, status: Option<i32>, said: &str) -> String {
    let (place, lower) = (target.describe(), said.to_lowercase());
    let lines: Vec<String> = said
        .lines()
        .map(|line| one_line(line, 300))
        .filter(|line| !line.is_empty())
        .collect();
    let has = |words: &[&str]| words.iter().any(|word| lower.contains(word));
    match target {
        Target::Ssh { destination, port } if status == Some(255) => ssh::explain(destination, *port, &lines.join(" ")),
        _ if has(&["no space left on device", "enospc", "don't have enough free space"]) => {
            format!("cannot {doing}: the disk of {place} is full. Free some space there, then try again")
        }
        Target::Ssh { .. }
            if status == Some(127) && has(&["docker: not found", "docker: command not found", "not found: docker"]) =>
        {
            format!("{place} has no docker command. Install Docker Engine there; Podman is not supported")
        }
        _ if has(&["permission denied while trying to connect"]) => {
            format!("you may not use Docker on {place}. Add your user there to the group docker, and log in again")
        }
        _ if has(&[
            "cannot connect to the docker daemon",
            "failed to connect to the docker api",
            "error during connect",
        ]) =>
        {
            format!("Docker is not running on {place}. Start it, or name another engine with --host")
        }
        _ if has(&[
            "non-overlapping ipv4 address pool",
            "address pools have been fully subnetted",
        ]) =>
        {
            format!(
                "cannot {doing}: {place} has no address range left for a network. Destroy a mission, or set default-address-pools in its daemon.json"
            )
        }
        _ => {
            let last = lines[lines.len().saturating_sub(8)..].join("\n  ");
            format!("cannot {doing} on {place}. Correct what it reports, then try again:\n  {last}")
        }
    }
}
