//! Docker Engine, here or over SSH. Both take the same arguments, so a VPS needs nothing of Orion's.

mod cells;
mod images;

use std::{net::IpAddr, path::PathBuf, process::Command, sync::Mutex};

use orion_policy::target::Target;
use serde_json::Value;

use crate::{Call, Cell, CellId, Engine, Error, FoundCell, Kind, Place, Recipe, Result, Which, ssh::Ssh};

/// The first release whose bridges can be left without an address.
const OLDEST: (u32, u32) = (20, 10);

enum Reach {
    Local(PathBuf),
    Ssh(Ssh),
}

pub struct Docker {
    target: Target,
    reach: Reach,
    architecture: String,
    /// The system that images are made for, where that is not the engine's own.
    platform: Option<String>,
    /// Images that were pulled for a cell. They cannot carry its label.
    pulled: Mutex<Vec<(CellId, String)>>,
}

impl Docker {
    pub fn connect(target: &Target, which: Which<'_>) -> Result<Self> {
        let place = target.describe();
        let podman = || {
            Error::Refused(format!(
                "{place} is Podman, whose networks Orion has not been proved on. Use Docker Engine"
            ))
        };
        let reach = match target {
            Target::Ssh { destination, port } => Reach::Ssh(Ssh::connect(destination, *port, which)?),
            _ => Reach::Local(which("docker").ok_or_else(|| {
                match which("podman") {
                    Some(_) => podman(),
                    None => Error::Refused(
                        "docker is not on PATH. Install Docker Engine, or name a VPS with --host ssh://USER@HOST"
                            .to_owned(),
                    ),
                }
            })?),
        };
        let mut docker = Self {
            target: target.clone(),
            reach,
            architecture: String::new(),
            platform: None,
            pulled: Mutex::default(),
        };
        let version = docker
            .docker("ask for Docker's version", &["version", "--format", "{{json .}}"])
            .run()?;
        let server = serde_json::from_str::<Value>(&version).unwrap_or_default()["Server"].take();
        // Podman's own command has no server to report, and its service names itself.
        if server.is_null() || version.to_lowercase().contains("podman") {
            return Err(podman());
        }
        let release = server["Version"].as_str().unwrap_or_default();
        let mut numbers = release.split('.').map(|number| number.parse().unwrap_or(u32::MAX));
        if server["Os"] != "linux"
            || numbers
                .next()
                .zip(numbers.next())
                .is_some_and(|release| release < OLDEST)
        {
            return Err(Error::Refused(format!(
                "{place} is Docker {release} for {}. Use Docker {}.{} or later with Linux containers",
                server["Os"].as_str().unwrap_or_default(),
                OLDEST.0,
                OLDEST.1
            )));
        }
        docker.architecture = rust_name(server["Arch"].as_str().unwrap_or_default());
        Ok(docker)
    }

    /// The local engine, to make images for a cluster whose processor Go calls `architecture`.
    pub fn builder(architecture: &str, program: PathBuf) -> Result<Self> {
        let docker = Self::connect(&Target::Local, &|_| Some(program.clone()))?;
        let platform = (docker.architecture != rust_name(architecture)).then(|| format!("linux/{architecture}"));
        Ok(Self { platform, ..docker })
    }

    pub fn push(&self, image: &str, to: &str) -> Result<()> {
        self.docker("name an image", &["tag", image, to]).run()?;
        self.docker(&format!("push {to}"), &["push", "--quiet", to])
            .spawn()?
            .exchange(&[])
            .map(drop)
    }

    fn docker(&self, doing: &str, arguments: &[impl AsRef<str>]) -> Call {
        let arguments = arguments.iter().map(AsRef::as_ref);
        let command = match &self.reach {
            Reach::Ssh(ssh) => ssh.command(["docker"].into_iter().chain(arguments)),
            Reach::Local(program) => {
                let mut command = Command::new(program);
                command.args(arguments).envs(
                    self.platform
                        .iter()
                        .map(|platform| ("DOCKER_DEFAULT_PLATFORM", platform)),
                );
                command
            }
        };
        Call::new(command, &self.target, doing)
    }

    /// Lists objects of one kind that have a label, a line each.
    fn list(&self, object: &str, label: &str, format: &str) -> Result<Vec<String>> {
        let filter = format!("label={label}");
        let mut arguments = vec![object, "ls", "--filter", &filter, "--format", format];
        arguments.extend(matches!(object, "container" | "image").then_some("--all"));
        Ok(self
            .docker(&format!("list {object}s"), &arguments)
            .run()?
            .lines()
            .map(str::to_owned)
            .collect())
    }

    /// A local engine may run in a virtual machine, which does not know this one's addresses.
    fn known_addresses(&self) -> Result<Vec<IpAddr>> {
        Ok(match &self.reach {
            Reach::Ssh(ssh) => ssh.addresses.clone(),
            Reach::Local(_) => if_addrs::get_if_addrs()?.iter().map(if_addrs::Interface::ip).collect(),
        })
    }
}

pub fn rust_name(architecture: &str) -> String {
    architecture.replace("amd64", "x86_64").replace("arm64", "aarch64")
}

impl Engine for Docker {
    fn target(&self) -> &Target {
        &self.target
    }

    fn architecture(&self) -> &str {
        &self.architecture
    }

    fn provide(&self, recipe: &Recipe, owner: Option<&CellId>, talk: &dyn Fn(&str)) -> Result<String> {
        images::provide(self, recipe, owner, talk)
    }

    fn pull(&self, image: &str, owner: Option<&CellId>, talk: &dyn Fn(&str)) -> Result<()> {
        images::pull(self, image, owner, talk).map(drop)
    }

    fn run_once(&self, image: &str, argv: &[&str]) -> Result<Call> {
        let options = [
            "run",
            "--rm",
            "--network=none",
            "--cap-drop=ALL",
            "--log-driver=none",
            "--entrypoint=",
            image,
        ];
        Ok(self.docker(&format!("run {image}"), &[&options, argv].concat()))
    }

    fn cells(&self, kind: Kind) -> Result<Vec<FoundCell>> {
        cells::list(self, kind)
    }

    fn start(&self, cell: &Cell, _: crate::WhileWaiting<'_>) -> Result<()> {
        cells::start(self, cell)
    }

    fn stop(&self, id: &CellId) -> Result<()> {
        cells::stop(self, id)
    }

    fn resume(&self, id: &CellId) -> Result<()> {
        self.docker(
            "start the containers",
            &["start", &format!("{id}-gateway"), &format!("{id}-agent")],
        )
        .run()
        .map(drop)
    }

    fn destroy(&self, id: &CellId) -> Result<()> {
        cells::destroy(self, id)
    }

    fn call(&self, id: &CellId, place: Place, argv: &[String]) -> Result<Call> {
        cells::call(self, id, place, argv)
    }

    fn foreign_mounts(&self, id: &CellId) -> Result<Vec<String>> {
        cells::foreign_mounts(self, id)
    }
}
