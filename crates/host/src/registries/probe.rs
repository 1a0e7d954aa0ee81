//! Runs a package manager outside any project, with a deadline, and without letting it write the operator's caches.

use std::{
    io::{self, BufRead, BufReader, Read, Seek, Write},
    net::{Ipv4Addr, TcpListener},
    path::Path,
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use orion_policy::{Endpoint, Machine, text::one_line};

use super::{Fetch, web_url};
use crate::Operator;

const DEADLINE: Duration = Duration::from_secs(30);

pub struct Probe<'a> {
    pub operator: &'a Operator,
    pub machine: &'a Machine,
    pub fetch: Fetch<'a>,
    pub scratch: &'a Path,
}

pub struct Said {
    pub succeeded: bool,
    pub stdout: String,
    pub stderr: String,
}

impl Probe<'_> {
    pub fn command(&self, program: &Path, arguments: &[&str]) -> Command {
        let mut command = Command::new(program);
        // The root directory has no project above it whose settings could add a host.
        command
            .args(arguments)
            .current_dir("/")
            .env("PWD", "/")
            .stdin(Stdio::null());
        command.env("PATH", std::env::join_paths(&self.machine.path).unwrap_or_default());
        command.envs(
            ["npm_config_cache", "XDG_CACHE_HOME", "UV_CACHE_DIR"].map(|name| (name, self.scratch.join("cache"))),
        );
        command.envs([
            ("COREPACK_ENABLE_NETWORK", "0"),
            ("npm_config_update_notifier", "false"),
            ("GOTOOLCHAIN", "local"),
        ]);
        command.envs([
            ("PIP_DISABLE_PIP_VERSION_CHECK", "1"),
            ("RUSTUP_AUTO_INSTALL", "0"),
            ("NO_COLOR", "1"),
            ("COLUMNS", "1000"),
        ]);
        command
    }

    /// The output of a command that succeeds.
    pub fn output(&self, program: &Path, arguments: &[&str]) -> Result<String, String> {
        let said = self.run(self.command(program, arguments), || ())?;
        if said.succeeded {
            Ok(said.stdout)
        } else {
            Err(format!("`{}` failed", one_line(&arguments.join(" "), 60)))
        }
    }

    /// Runs a command against a proxy that dials nothing, and returns the hosts that it asked for.
    pub fn record(&self, mut command: Command) -> Result<(Vec<Endpoint>, Said), String> {
        let listen = || {
            let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
            listener.set_nonblocking(true)?;
            Ok((format!("http://{}", listener.local_addr()?), listener))
        };
        let (url, listener) = listen().map_err(|error: io::Error| error.to_string())?;
        for name in ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "CARGO_HTTP_PROXY"] {
            command.env(name, &url).env(name.to_lowercase(), &url);
        }
        command.env_remove("NO_PROXY").env_remove("no_proxy");
        let mut asked = Vec::new();
        let said = self.run(command, || asked.extend(take_request(&listener)))?;
        Ok((asked, said))
    }

    fn run(&self, mut command: Command, mut meanwhile: impl FnMut()) -> Result<Said, String> {
        let mut run = || {
            let mut files = [
                tempfile::tempfile_in(self.scratch)?,
                tempfile::tempfile_in(self.scratch)?,
            ];
            let mut child = command
                .stdout(files[0].try_clone()?)
                .stderr(files[1].try_clone()?)
                .spawn()?;
            let started = Instant::now();
            let status = loop {
                meanwhile();
                match child.try_wait()? {
                    Some(status) => break status,
                    None if started.elapsed() > DEADLINE => child.kill()?,
                    None => std::thread::sleep(Duration::from_millis(5)),
                }
            };
            let [stdout, stderr] = files.each_mut().map(|file| {
                let mut bytes = Vec::new();
                let _ = file.rewind().and_then(|()| file.take(1 << 20).read_to_end(&mut bytes));
                String::from_utf8_lossy(&bytes).into_owned()
            });
            Ok(Said {
                succeeded: status.success(),
                stdout,
                stderr,
            })
        };
        run().map_err(|error: io::Error| error.to_string())
    }
}

fn take_request(listener: &TcpListener) -> Option<Endpoint> {
    let (mut client, _) = listener.accept().ok()?;
    client.set_read_timeout(Some(Duration::from_secs(2))).ok()?;
    let mut line = String::new();
    BufReader::new((&client).take(8192)).read_line(&mut line).ok()?;
    let _ = client.write_all(b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\nConnection: close\r\n\r\n");
    let target = line.split(' ').nth(1)?;
    web_url(target).map_or_else(|| Endpoint::parse(target, 443).ok(), |url| Endpoint::of_url(&url))
}
