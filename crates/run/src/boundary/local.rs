//! Turns the policy into a plan for a sandbox on this machine, and runs Orion's own scripts in one.

use std::{
    cell::OnceCell,
    fs::File,
    io::{Read, Seek},
    path::{Path, PathBuf},
};

use orion_gateway::LoopbackPorts;
use orion_host::{Etc, EtcRequest, locate, which};
use orion_jail::{Ending, Job, Launcher, Ports, ProcessEvent, ROOT_STAND_IN, Spec, StartError, Stdio};
use orion_policy::{
    Policy,
    config::Cache,
    environment,
    machine::Variables,
    mounts::{Mount, Source, View},
    network::{Loopback, Mode},
    places,
};
use orion_workspace::{Access, StepCall, StepOutput, StepRunner, Ticket};

use super::{Boundary, SCRIPT_DEADLINE, Starting, script_output};
use crate::{Context, Result};

/// What every sandbox of one command has in common.
pub struct Local<'a> {
    context: &'a Context,
    pub host: View,
    pub is_seatbelt: bool,
    etc: Etc,
    empty_file: PathBuf,
    program: PathBuf,
    busctl: Option<PathBuf>,
    orion: PathBuf,
    /// With the ports that `network.loopback` leaves open at its narrowest.
    entrance: OnceCell<(LoopbackPorts, Vec<u16>)>,
}

impl<'a> Local<'a> {
    /// The program that makes sandboxes here.
    pub fn program(context: &Context) -> Result<PathBuf> {
        Ok(places::seatbelt()
            .or_else(|| which(&context.machine, "bwrap"))
            .ok_or(StartError::Missing)?)
    }

    pub fn new(context: &'a Context) -> Result<Self> {
        let Context {
            operator,
            machine,
            policy,
            registries,
            ..
        } = context;
        let (program, is_seatbelt) = (Self::program(context)?, places::seatbelt().is_some());
        let host = View::of_host(machine, &policy.filesystem, &locate)?;
        let own = (rustix::process::geteuid().as_raw(), rustix::process::getegid().as_raw());
        let ids = if machine.is_root {
            (ROOT_STAND_IN, ROOT_STAND_IN)
        } else {
            own
        };
        let etc = Etc::prepare(
            operator,
            &EtcRequest {
                ids,
                nameserver: orion_gateway::DNS_ADDRESS,
                files: &registries.files,
            },
        )?;
        Ok(Self {
            context,
            host: if is_seatbelt {
                host.with([Mount::read_only(etc.dir(), "system")])
            } else {
                host.with(etc.mounts())
            },
            is_seatbelt,
            empty_file: etc.empty_file(),
            etc,
            program,
            busctl: which(machine, "busctl"),
            orion: std::env::current_exe()?.canonicalize()?,
            entrance: OnceCell::new(),
        })
    }

    /// For a sandbox that has no gateway.
    pub fn spec<'s>(&'s self, view: &'s View) -> Spec<'s> {
        let limits = &self.context.policy.limits;
        Spec {
            program: &self.program,
            launcher: match self.is_seatbelt {
                true => Launcher::Seatbelt(Ports::Only(&[])),
                false => Launcher::Bubblewrap {
                    busctl: self.busctl.as_deref(),
                    empty_file: &self.empty_file,
                },
            },
            orion: &self.orion,
            view,
            as_root: self.context.machine.is_root,
            memory: limits.memory.value.0,
            processes: limits.processes.value.get(),
        }
    }

    fn reserved(&self) -> Result<&(LoopbackPorts, Vec<u16>)> {
        if let Some(reserved) = self.entrance.get() {
            return Ok(reserved);
        }
        // The model and git have a route each.
        let network = &self.context.policy.network;
        let routes = network.routes.len() as u16 + 2;
        let entrance = if self.is_seatbelt {
            LoopbackPorts::reserve(routes)?
        } else {
            LoopbackPorts::default()
        };
        let declared = network
            .host_ports
            .iter()
            .chain(&network.publish)
            .filter(|_| network.mode.value != Mode::None);
        let ports = entrance.ports(routes).chain(declared.map(|port| port.value)).collect();
        Ok(self.entrance.get_or_init(|| (entrance, ports)))
    }

    /// The operator's shell if it can be seen inside, else the best that can.
    pub fn shell(&self) -> PathBuf {
        let chosen = self
            .context
            .operator
            .variable("SHELL")
            .and_then(|shell| Path::new(shell).file_name()?.to_str());
        let mut shells = chosen.into_iter().filter(|name| name.ends_with("sh")).chain(["bash"]);
        shells
            .find_map(|name| which(&self.context.machine, name))
            .unwrap_or_else(|| "/bin/sh".into())
    }

    /// Runs a command to its end in a sandbox with no gateway, with its output in files.
    pub fn capture(
        &self,
        view: &View,
        job: Job,
        mut input: impl Read,
        scratch: &Path,
    ) -> Result<(Ending, File, String)> {
        let file = || tempfile::tempfile_in(scratch);
        let (mut stdin, mut stdout, mut stderr) = (file()?, file()?, file()?);
        std::io::copy(&mut input, &mut stdin).and_then(|_| stdin.rewind())?;
        // A project's tight limits are for its commands, and must not keep its work from coming back.
        let (spec, generous) = (self.spec(view), Policy::default().limits);
        let spec = Spec {
            memory: spec.memory.max(generous.memory.value.0),
            processes: spec.processes.max(generous.processes.value.get()),
            ..spec
        };
        let sandbox = orion_jail::Starting::new(spec)?.ready()?;
        let streams = [
            Some(stdin.into()),
            Some(stdout.try_clone()?.into()),
            Some(stderr.try_clone()?.into()),
        ];
        let control = sandbox.run(
            job,
            Stdio {
                streams,
                terminal: None,
            },
        )?;
        control.give_up_after(SCRIPT_DEADLINE)?;
        let ending = loop {
            if let (ProcessEvent::Ended(ending), _) = control.next() {
                break ending;
            }
        };
        drop(sandbox);
        let mut said = Vec::new();
        stderr
            .rewind()
            .and_then(|()| stderr.take(4096).read_to_end(&mut said))?;
        stdout.rewind()?;
        Ok((ending, stdout, String::from_utf8_lossy(&said).into_owned()))
    }
}

impl Boundary for Local<'_> {
    fn view(&self, ticket: &Ticket) -> View {
        let (project, places) = (&ticket.project, ticket.places());
        let cache = match self.context.policy.cache.value {
            Cache::Shared => project.cache(),
            Cache::Private => ticket.private_cache(),
        };
        let mut own = vec![
            Mount::new(
                places.home(),
                Source::Writable(ticket.home()),
                "the ticket's private HOME",
            ),
            Mount::new(
                places.cache(),
                Source::Writable(cache),
                "the package and compiler cache",
            ),
        ];
        // Cargo and Yarn 1 read their settings in the directories above a project, and Yarn leaves out the root.
        let link = |at: PathBuf, target: PathBuf| Mount::new(at, Source::Link(target), "registries");
        match self.is_seatbelt {
            true => own.extend([
                link(project.dir().join(".yarnrc"), self.etc.dir().join("yarnrc")),
                link(project.dir().join(".cargo"), self.etc.dir().join("cargo")),
                Mount::new(places.orion(), Source::ReadOnly(self.orion.clone()), "the hook"),
            ]),
            false => own.push(link(project.worktrees().join(".yarnrc"), "/etc/yarnrc".into())),
        }
        let mut view = self
            .host
            .clone()
            .with(ticket.mounts(Access::Write).into_iter().chain(own));
        view.hidden.extend([
            project.journal().logs(),
            project.state(),
            project.repo().join(".git/config"),
        ]);
        view
    }

    /// The operator's settings can replace any of it: none of it is a guard.
    fn environment(&self, ticket: &Ticket) -> Variables {
        let Context {
            operator,
            machine,
            policy,
            registries,
            ..
        } = self.context;
        let etc = if self.is_seatbelt {
            self.etc.dir()
        } else {
            Path::new("/etc")
        };
        let mut defaults = self.etc.variables(etc);
        for (name, value) in &registries.variables {
            environment::set(
                &mut defaults,
                name,
                value.strip_prefix("/etc/").map_or(value.into(), |file| etc.join(file)),
            );
        }
        if self.is_seatbelt {
            environment::set(&mut defaults, "PIP_CONFIG_FILE", etc.join("pip.conf"));
            environment::set(&mut defaults, "XDG_CONFIG_DIRS", etc);
            // To Seatbelt, an IPv4 address inside an IPv6 one is not "localhost".
            environment::set(&mut defaults, "JAVA_TOOL_OPTIONS", "-Djava.net.preferIPv4Stack=true");
        }
        environment::set(&mut defaults, "SHELL", self.shell());
        defaults.extend(environment::build(
            policy,
            machine,
            &ticket.places(),
            &operator.variables,
        ));
        defaults
    }

    fn entrance(&self) -> Result<&LoopbackPorts> {
        Ok(&self.reserved()?.0)
    }

    fn start<'s>(&'s self, ticket: &Ticket, view: &'s View) -> Result<Starting<'s>> {
        let (mut spec, network) = (self.spec(view), &self.context.policy.network);
        if self.is_seatbelt {
            let is_open = network.loopback.value == Loopback::Open && network.mode.value != Mode::None;
            spec.launcher = Launcher::Seatbelt(if is_open {
                Ports::All
            } else {
                Ports::Only(&self.reserved()?.1)
            });
        }
        ticket.make_links(view)?;
        let starting = orion_jail::Starting::new(spec)?;
        Ok(Box::new(|| Ok(Box::new(starting.ready()?))))
    }
}

impl StepRunner for Local<'_> {
    fn run(&self, ticket: &Ticket, script: StepCall<'_>) -> orion_workspace::Result<StepOutput> {
        let (mut view, places) = (self.host.clone(), ticket.places());
        view.mounts.retain(|mount| !matches!(mount.source, Source::Writable(_)));
        let orion = self
            .is_seatbelt
            .then(|| Mount::new(places.orion(), Source::ReadOnly(self.orion.clone()), "the hook"));
        let view = view.with(ticket.mounts(script.access).into_iter().chain(orion));
        ticket.make_links(&view)?;
        let mut env = environment::plain(&self.context.machine, &places);
        environment::set(&mut env, "HOME", places.temporary());
        // The `.git` file leads to the store only during a run.
        env.extend(
            self.is_seatbelt
                .then(|| ("GIT_DIR".into(), ticket.git_dir_inside().into())),
        );
        let argv = script.argv(&places);
        let job = Job {
            argv,
            env: env.into_iter().collect(),
            directories: vec![ticket.worktree().into()],
        };
        let captured = self.capture(&view, job, script.input, &ticket.dir());
        let (ending, stdout, said) = captured.map_err(|error| orion_workspace::Error::Sandbox(error.to_string()))?;
        Ok(script_output(&ending, stdout, said))
    }
}
