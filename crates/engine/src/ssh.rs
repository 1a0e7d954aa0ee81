//! Commands on another machine, over the operator's own ssh set-up and one shared connection.

use std::{
    net::{IpAddr, ToSocketAddrs},
    path::PathBuf,
    process::{Command, Stdio},
};

use crate::{Error, Result, Which};

/// These override the operator's configuration: an unknown host is refused, and nothing of theirs is forwarded to it.
const OPTIONS: [&str; 12] = [
    "LogLevel=ERROR",
    "StrictHostKeyChecking=yes",
    "ForwardAgent=no",
    "ForwardX11=no",
    "ClearAllForwardings=yes",
    "RequestTTY=no",
    "RemoteCommand=none",
    "ConnectTimeout=15",
    "ServerAliveInterval=15",
    "ServerAliveCountMax=4",
    "ControlMaster=auto",
    "ControlPersist=30",
];

pub struct Ssh {
    program: PathBuf,
    destination: String,
    port: Option<u16>,
    /// Holds the control socket, whose path must be short.
    dir: tempfile::TempDir,
    /// The machine's addresses as both ends see them.
    pub addresses: Vec<IpAddr>,
}

impl Ssh {
    pub fn connect(destination: &str, port: Option<u16>, which: Which<'_>) -> Result<Self> {
        let program = which("ssh").ok_or(Error::Refused(
            "ssh is not on PATH. Install OpenSSH's client".to_owned(),
        ))?;
        let dir = tempfile::Builder::new().prefix("orion-ssh-").tempdir_in("/tmp")?;
        let mut ssh = Self {
            program,
            destination: destination.replace(['[', ']'], ""),
            port,
            dir,
            addresses: Vec::new(),
        };
        // This one stays in the terminal's process group, so that ssh can ask for a passphrase.
        let output = ssh
            .with(&[])
            .arg("echo $SSH_CONNECTION")
            .stdin(Stdio::null())
            .output()?;
        crate::interrupt::check()?;
        if !output.status.success() {
            return Err(Error::Refused(explain(
                destination,
                port,
                &String::from_utf8_lossy(&[output.stderr, output.stdout].concat()),
            )));
        }
        let said = String::from_utf8_lossy(&output.stdout);
        if said.lines().count() != 1 {
            return Err(Error::Refused(format!(
                "the shell of {destination} prints text of its own at every command. Make its start-up files print only in interactive shells"
            )));
        }
        ssh.addresses.extend(
            said.split(' ')
                .nth(2)
                .and_then(|address| address.parse::<IpAddr>().ok()),
        );
        let settings = ssh.with(&["-G"]).stdin(Stdio::null()).output()?.stdout;
        let settings = String::from_utf8_lossy(&settings);
        let name = settings
            .lines()
            .find_map(|line| line.strip_prefix("hostname "))
            .unwrap_or_default();
        // Behind a jump host the name may not resolve here.
        ssh.addresses.extend(
            (name, 0)
                .to_socket_addrs()
                .into_iter()
                .flatten()
                .map(|address| address.ip()),
        );
        Ok(ssh)
    }

    fn with(&self, flags: &[&str]) -> Command {
        let mut command = Command::new(&self.program);
        command
            .args(OPTIONS.iter().flat_map(|option| ["-o", option]))
            .arg("-S")
            .arg(self.dir.path().join("control"));
        command.args(self.port.iter().flat_map(|port| ["-p".to_owned(), port.to_string()]));
        command.args(flags).arg("--").arg(&self.destination);
        command
    }

    pub fn command<'a>(&self, argv: impl IntoIterator<Item = &'a str>) -> Command {
        let mut command = self.with(&[]);
        command.arg(shlex::Quoter::new().allow_nul(true).join(argv).unwrap_or_default());
        command
    }
}

impl Drop for Ssh {
    fn drop(&mut self) {
        let _ = self.with(&["-O", "exit"]).stdin(Stdio::null()).output();
    }
}

pub fn explain(destination: &str, port: Option<u16>, said: &str) -> String {
    let login = format!(
        "ssh {}{destination}",
        port.map(|port| format!("-p {port} ")).unwrap_or_default()
    );
    if said.contains("IDENTIFICATION HAS CHANGED") {
        format!(
            "the host key of {destination} has changed, so nothing was sent. Find out why before you accept it: {login}"
        )
    } else if said.contains("Host key verification failed") {
        format!(
            "the host key of {destination} is unknown, so nothing was sent. Check its fingerprint and accept it with: {login}"
        )
    } else if said.contains("Permission denied") {
        format!("{destination} refused your ssh login. Add your public key there, and check it with: {login}")
    } else {
        format!(
            "cannot reach {destination} ({}). Check the name and that it runs with: {login}",
            orion_policy::text::one_line(said, 200)
        )
    }
}
