//! A made-up operator: a scratch HOME, a cleared environment and a small git checkout.

use std::{
    collections::BTreeMap,
    ffi::{OsStr, OsString},
    fs,
    io::{Read, Seek},
    os::unix::process::{CommandExt, ExitStatusExt},
    path::{Path, PathBuf},
    process::{Child, Command, Output, Stdio},
};

use rustix::process::{Pid, Signal};
use serde_json::{Value, json};

use crate::{INTERNET, as_root, eventually};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum User {
    Root,
    /// A uid that the machine has no entry for.
    Ordinary,
    /// Whoever runs the test, outside a lab.
    Current,
}

pub struct Operator {
    pub user: User,
    /// Scratch space that holds everything else.
    pub dir: PathBuf,
    pub home: PathBuf,
    /// Where commands are typed. It starts as a repository with one commit on `main`.
    pub checkout: PathBuf,
    pub binary: PathBuf,
    variables: BTreeMap<String, OsString>,
}

/// A command that has ended.
#[derive(Debug)]
pub struct Ran {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let status = output
            .status
            .code()
            .or(output.status.signal().map(|signal| -signal))
            .unwrap_or(-1);
        Self {
            status,
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }
}

impl Ran {
    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert!(
            self.status == status,
            "expected status {status}, got {}\n--- stdout\n{}\n--- stderr\n{}",
            self.status,
            self.stdout,
            self.stderr
        );
        self
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        self.exits(0)
    }

    #[track_caller]
    pub fn fails(self) -> Self {
        assert!(
            self.status != 0,
            "expected a failure\n--- stdout\n{}\n--- stderr\n{}",
            self.stdout,
            self.stderr
        );
        self
    }

    /// On either stream.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        let found = self.stdout.contains(text) || self.stderr.contains(text);
        assert!(
            found,
            "expected {text:?}\n--- stdout\n{}\n--- stderr\n{}",
            self.stdout, self.stderr
        );
        self
    }

    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        let found = self.stdout.contains(text) || self.stderr.contains(text);
        assert!(
            !found,
            "did not expect {text:?}\n--- stdout\n{}\n--- stderr\n{}",
            self.stdout, self.stderr
        );
        self
    }

    /// Succeeded with exactly this on stdout, white space at the ends aside.
    #[track_caller]
    pub fn prints(self, text: &str) -> Self {
        let ran = self.ok();
        assert!(
            ran.stdout.trim() == text.trim(),
            "expected exactly {text:?}\n--- stdout\n{}\n--- stderr\n{}",
            ran.stdout,
            ran.stderr
        );
        ran
    }

    #[track_caller]
    pub fn text(self) -> String {
        self.ok().stdout.trim_end().to_owned()
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }
}

/// A command in the background, with both streams in one file.
pub struct Running {
    child: Child,
    output: fs::File,
}

impl Running {
    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn output(&self) -> String {
        String::from_utf8_lossy(
            &fs::read(format!(
                "/proc/self/fd/{}",
                std::os::fd::AsRawFd::as_raw_fd(&self.output)
            ))
            .expect("its output"),
        )
        .into_owned()
    }

    #[track_caller]
    pub fn once_it_says(mut self, text: &str) -> Self {
        let began = std::time::Instant::now();
        eventually(&format!("the command says {text:?}"), || {
            let ended = self.child.try_wait().expect("wait").is_some();
            let output = self.output();
            let gives_up = ended || began.elapsed() > crate::PATIENCE;
            assert!(
                !gives_up || output.contains(text),
                "the command did not say {text:?}:\n{output}"
            );
            output.contains(text)
        });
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

    pub fn wait(mut self) -> Ran {
        let (status, mut stdout) = (self.child.wait().expect("wait"), Vec::new());
        self.output
            .rewind()
            .and_then(|()| self.output.read_to_end(&mut stdout))
            .expect("its output");
        Output {
            status,
            stdout,
            stderr: Vec::new(),
        }
        .into()
    }
}

impl Operator {
    pub fn new(dir: &Path, binary: &Path, user: User) -> Self {
        let home = dir.join("home");
        let path = format!(
            "{}:/usr/local/bin:/usr/bin:/bin",
            binary.parent().expect("a directory").display()
        );
        let variables = [
            ("HOME", home.as_os_str()),
            ("PATH", path.as_ref()),
            ("LANG", "C.UTF-8".as_ref()),
            ("TERM", "xterm".as_ref()),
        ];
        let variables = variables
            .into_iter()
            .map(|(name, value)| (name.to_owned(), value.to_owned()))
            .collect();
        let operator = Self {
            user,
            dir: dir.to_owned(),
            checkout: home.join("shop"),
            home,
            binary: binary.to_owned(),
            variables,
        };
        operator.own(dir);
        operator.write(
            "~/.gitconfig",
            "[user]\nname = Operator\nemail = operator@example.test\n[init]\ndefaultBranch = main\n",
        );
        operator.write("README.md", "shop\n");
        operator.sh("git init -q && git add -A && git commit -qm Start").ok();
        operator
    }

    /// An operator outside any lab, with an empty HOME, this machine's toolchains, and only the variables that a company network needs.
    pub fn on_this_machine(orion: &str, cargo: &str) -> (tempfile::TempDir, Self) {
        let dir = tempfile::Builder::new()
            .prefix("orion-test-")
            .tempdir_in("/var/tmp")
            .expect("a path");
        let mut operator = Self::new(dir.path(), Path::new(orion), User::Root);
        let home = std::env::home_dir().expect("a path");
        operator.set(
            "RUSTUP_HOME",
            std::env::var_os("RUSTUP_HOME").unwrap_or_else(|| home.join(".rustup").into()),
        );
        operator.add_to_path(Path::new(cargo).parent().expect("a path"));
        operator.add_to_path(
            std::env::var_os("CARGO_HOME")
                .map_or_else(|| home.join(".cargo"), Into::into)
                .join("bin"),
        );
        for name in [
            "SSL_CERT_FILE",
            "NODE_EXTRA_CA_CERTS",
            "PIP_CERT",
            "HTTPS_PROXY",
            "https_proxy",
            "NO_PROXY",
            "no_proxy",
        ] {
            std::env::var_os(name)
                .as_deref()
                .into_iter()
                .for_each(|value: &OsStr| operator.set(name, value));
        }
        (dir, operator)
    }

    fn id(&self) -> u32 {
        if self.user == User::Root { 0 } else { 4242 }
    }

    fn own(&self, path: &Path) {
        let id = Some(self.id()).filter(|_| self.user != User::Current);
        std::os::unix::fs::lchown(path, id, id).expect("chown");
    }

    /// `~/` is the operator's HOME, and a relative path is in the checkout.
    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        path.as_ref()
            .strip_prefix("~")
            .map_or_else(|_| self.checkout.join(&path), |rest| self.home.join(rest))
    }

    pub fn make_dir(&self, dir: &Path) {
        if !dir.exists() {
            self.make_dir(dir.parent().expect("a parent"));
            fs::create_dir(dir).expect("mkdir");
            self.own(dir);
        }
    }

    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let path = self.path(path);
        self.make_dir(path.parent().expect("a parent"));
        fs::write(&path, content).expect("write");
        self.own(&path);
    }

    /// Writes a shell script that can be run.
    pub fn script(&self, path: impl AsRef<Path>, body: &str) {
        self.write(&path, format!("#!/bin/sh\n{body}\n"));
        fs::set_permissions(self.path(path), std::os::unix::fs::PermissionsExt::from_mode(0o755)).expect("chmod");
    }

    #[track_caller]
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        let path = self.path(path);
        fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
    }

    /// Shows `from` read-only at `to`, where the ordinary user can reach it. Only for use in a lab.
    #[track_caller]
    pub fn mount(&self, from: &Path, to: &Path) {
        assert!(from.exists(), "{} is missing; scripts/test installs it", from.display());
        if from.is_dir() {
            self.make_dir(to)
        } else {
            self.write(to, "")
        }
        as_root(&format!("mount --bind -o ro '{}' '{}'", from.display(), to.display()));
    }

    /// Installs one of the tools that `scripts/test` fetched at `to`, and puts its `bin` first on PATH.
    #[track_caller]
    pub fn install(&mut self, tool: &str, to: impl AsRef<Path>) -> PathBuf {
        let to = self.path(to);
        self.mount(&crate::tools().join(tool), &to);
        self.add_to_path(to.join("bin"));
        to
    }

    pub fn add_to_path(&mut self, dir: impl AsRef<Path>) {
        self.set(
            "PATH",
            [self.path(dir).as_os_str(), &self.variables["PATH"]].join(OsStr::new(":")),
        );
    }

    pub fn set(&mut self, name: &str, value: impl AsRef<OsStr>) {
        self.variables.insert(name.to_owned(), value.as_ref().to_owned());
    }

    pub fn unset(&mut self, name: &str) {
        self.variables.remove(name);
    }

    pub fn orion_home(&self) -> PathBuf {
        self.variables
            .get("ORION_HOME")
            .map_or_else(|| self.home.join(".orion"), PathBuf::from)
    }

    /// Writes `config.json`. Unless it says otherwise, the lab's internet is open and no package manager is asked.
    pub fn configure(&self, mut config: Value) {
        for (key, default) in [("private_ranges", json!([INTERNET])), ("registries", json!(false))] {
            if config["network"][key].is_null() {
                config["network"][key] = default;
            }
        }
        self.write(self.orion_home().join("config.json"), config.to_string());
    }

    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .env_clear()
            .envs(&self.variables)
            .current_dir(&self.checkout)
            .stdin(Stdio::null());
        if self.user == User::Ordinary {
            command.uid(self.id()).gid(self.id());
        }
        command
    }

    /// Runs a script on the host, as the operator.
    pub fn sh(&self, script: &str) -> Ran {
        self.command("/bin/bash")
            .args(["-ec", script])
            .output()
            .expect("bash")
            .into()
    }

    pub fn orion(&self, arguments: &[&str]) -> Ran {
        self.command(&self.binary)
            .args(arguments)
            .output()
            .expect("orion")
            .into()
    }

    /// Runs a script in a ticket's sandbox.
    pub fn run(&self, key: &str, script: &str) -> Ran {
        self.orion(&["run", key, "--", "bash", "-ec", script])
    }

    pub fn spawn(&self, arguments: &[&str]) -> Running {
        let output = tempfile::tempfile().expect("a scratch file");
        let stream = || output.try_clone().expect("dup");
        Running {
            child: self
                .command(&self.binary)
                .args(arguments)
                .stdout(stream())
                .stderr(stream())
                .spawn()
                .expect("orion"),
            output,
        }
    }

    /// Starts a script in a ticket's sandbox, and returns once it has printed `ready`.
    #[track_caller]
    pub fn start(&self, key: &str, script: &str) -> Running {
        self.spawn(&["run", key, "--", "bash", "-ec", script])
            .once_it_says("ready\n")
    }

    #[track_caller]
    pub fn worktree(&self, key: &str) -> PathBuf {
        self.orion(&["sandbox", key, "--path"]).text().into()
    }

    /// The workspace of the checkout.
    #[track_caller]
    pub fn project(&self) -> PathBuf {
        Path::new(&self.orion(&["sandbox", "--path"]).text())
            .parent()
            .expect("a parent")
            .to_owned()
    }

    /// Runs a script on the host in a ticket's worktree.
    #[track_caller]
    pub fn in_worktree(&self, key: &str, script: &str) -> Ran {
        self.command("/bin/bash")
            .args(["-ec", script])
            .current_dir(self.worktree(key))
            .output()
            .expect("bash")
            .into()
    }

    /// A ticket's events of one kind.
    #[track_caller]
    pub fn events(&self, key: &str, kind: &str) -> Vec<Value> {
        let log = self.orion(&["log", key, "--json"]).text();
        log.lines()
            .map(|line| serde_json::from_str::<Value>(line).expect("JSON"))
            .filter(|event| event["kind"] == kind)
            .collect()
    }
}
