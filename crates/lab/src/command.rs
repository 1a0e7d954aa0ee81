//! Commands that have ended or are running, and assertions on them.

use std::{
    fmt,
    fs::File,
    os::unix::{fs::FileExt, process::ExitStatusExt},
    process::{Child, Command, ExitStatus, Output},
};

use rustix::process::{Pid, Signal};
use serde_json::Value;

use crate::wait::comes_true;

/// Runs a script with the lab's own privileges, and returns its output. It must succeed.
#[track_caller]
pub fn as_root(script: &str) -> String {
    Ran::of(Command::new("sh").args(["-ec", script])).ok().stdout
}

/// A command that has ended. Its assertions return it, so that they can be chained.
#[derive(Debug)]
pub struct Ran {
    /// The exit status, or minus the number of the signal that ended it.
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        Self {
            status: status_number(output.status),
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
        }
    }
}

fn status_number(status: ExitStatus) -> i32 {
    match status.code() {
        Some(code) => code,
        None => -status.signal().expect("a process ends with a status or by a signal"),
    }
}

impl fmt::Display for Ran {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(formatter, "--- status {}", self.status)?;
        writeln!(formatter, "--- stdout\n{}", self.stdout)?;
        write!(formatter, "--- stderr\n{}", self.stderr)
    }
}

impl Ran {
    /// Runs `command` to its end.
    #[track_caller]
    pub(crate) fn of(command: &mut Command) -> Self {
        match command.output() {
            Ok(output) => output.into(),
            Err(error) => panic!("cannot start {}: {error}", command.get_program().display()),
        }
    }

    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert!(self.status == status, "expected status {status}\n{self}");
        self
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        self.exits(0)
    }

    /// Asserts any failure. Follow it with [`Self::says`], or a broken set-up passes too.
    #[track_caller]
    pub fn fails(self) -> Self {
        assert!(self.status != 0, "expected a failure\n{self}");
        self
    }

    /// Asserts that `text` is on either stream.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.contains(text), "expected {text:?}\n{self}");
        self
    }

    /// Asserts that `text` is on neither stream.
    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        assert!(!self.contains(text), "did not expect {text:?}\n{self}");
        self
    }

    /// Asserts success with exactly this on stdout, apart from white space at the ends.
    #[track_caller]
    pub fn prints(self, text: &str) -> Self {
        let ran = self.ok();
        assert!(ran.stdout.trim() == text.trim(), "expected exactly {text:?}\n{ran}");
        ran
    }

    /// Asserts success with exactly these lines on stdout.
    #[track_caller]
    pub fn prints_lines(self, lines: &[&str]) -> Self {
        self.prints(&lines.join("\n"))
    }

    /// Asserts success, and returns stdout without the white space at its end.
    #[track_caller]
    pub fn text(self) -> String {
        self.ok().stdout.trim_end().to_owned()
    }

    /// Parses stdout, whatever the status.
    #[track_caller]
    pub fn json(self) -> Value {
        match serde_json::from_str(&self.stdout) {
            Ok(value) => value,
            Err(error) => panic!("expected JSON: {error}\n{self}"),
        }
    }

    fn contains(&self, text: &str) -> bool {
        self.stdout.contains(text) || self.stderr.contains(text)
    }
}

/// A command in the background, with both streams in one file.
pub struct Running {
    child: Child,
    output: File,
}

impl Running {
    pub(crate) fn start(command: &mut Command) -> Self {
        let output = tempfile::tempfile().expect("a scratch file");
        command.stdout(output.try_clone().expect("dup"));
        command.stderr(output.try_clone().expect("dup"));
        let child = command.spawn().expect("the command starts");
        Self { child, output }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// What it has printed so far.
    pub fn output(&self) -> String {
        let length = self.output.metadata().expect("its output").len();
        let mut bytes = vec![0; length as usize];
        // The command shares the file's offset, so reading must not move it.
        self.output.read_exact_at(&mut bytes, 0).expect("its output");
        String::from_utf8_lossy(&bytes).into_owned()
    }

    /// Waits until it has printed `text`. Fails if it ends first, or takes too long.
    #[track_caller]
    pub fn once_it_says(mut self, text: &str) -> Self {
        comes_true(|| self.has_ended() || self.output().contains(text));
        let output = self.output();
        assert!(output.contains(text), "the command did not say {text:?}:\n{output}");
        self
    }

    pub fn signal(self, signal: Signal) -> Self {
        rustix::process::kill_process(Pid::from_child(&self.child), signal).expect("kill");
        self
    }

    /// `kill -9`, unless it has ended.
    pub fn kill(mut self) -> Ran {
        self.child.kill().expect("kill");
        self.wait()
    }

    /// Waits for its end. The result has both streams in `stdout`.
    pub fn wait(mut self) -> Ran {
        let status = self.child.wait().expect("wait");
        Ran {
            status: status_number(status),
            stdout: self.output(),
            stderr: String::new(),
        }
    }

    fn has_ended(&mut self) -> bool {
        self.child.try_wait().expect("wait").is_some()
    }
}
