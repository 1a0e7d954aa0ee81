//! Turns the policy into a plan for a sandbox, and runs Orion's own scripts in one.

use std::{
    fs::File,
    io::{Read, Seek, Write},
    path::PathBuf,
    time::Duration,
};

use orion_host::{Etc, EtcRequest, locate, which};
use orion_jail::{Ending, Job, Notice, ROOT_STAND_IN, Spec, StartError, Starting, Stdio};
use orion_policy::{
    Policy,
    config::Cache,
    environment,
    machine::Variables,
    mounts::{self, Mount, Source, View},
};
use orion_workspace::{Access, Inside, Script, ScriptOutput, Ticket};

use crate::{Context, Result};

/// One of Orion's own scripts can be held up by what a run left behind, such as a filter that never returns.
const SCRIPT_DEADLINE: Duration = Duration::from_secs(600);

/// What every sandbox of one command has in common.
pub struct Boundary<'a> {
    context: &'a Context,
    pub host: View,
    etc: Etc,
    empty_file: PathBuf,
    bwrap: PathBuf,
    busctl: Option<PathBuf>,
    orion: PathBuf,
}

impl<'a> Boundary<'a> {
    pub fn new(context: &'a Context) -> Result<Self> {
        let Context { operator, machine, policy, registries, .. } = context;
        let bwrap = which(machine, "bwrap").ok_or(StartError::Missing)?;
        let host = View::of_host(machine, &policy.filesystem, &locate)?;
        let own = (rustix::process::geteuid().as_raw(), rustix::process::getegid().as_raw());
        let ids = if machine.is_root { (ROOT_STAND_IN, ROOT_STAND_IN) } else { own };
        let etc = Etc::prepare(
            operator,
            &EtcRequest { ids, nameserver: orion_gateway::DNS_ADDRESS, files: &registries.files },
        )?;
        let (host, empty_file) = (host.with(etc.mounts()), etc.empty_file());
        Ok(Self {
            context,
            host,
            etc,
            empty_file,
            bwrap,
            busctl: which(machine, "busctl"),
            orion: std::env::current_exe()?,
        })
    }

    pub fn spec<'s>(&'s self, view: &'s View) -> Spec<'s> {
        let limits = &self.context.policy.limits;
        Spec {
            bwrap: &self.bwrap,
            busctl: self.busctl.as_deref(),
            orion: &self.orion,
            view,
            empty_file: &self.empty_file,
            as_root: self.context.machine.is_root,
            memory: limits.memory.value.0,
            processes: limits.processes.value.get(),
        }
    }

    /// What a ticket's command sees.
    pub fn view(&self, ticket: &Ticket) -> View {
        let cache = match self.context.policy.cache.value {
            Cache::Shared => ticket.project.cache(),
            Cache::Private => ticket.private_cache(),
        };
        let own = [
            // Yarn 1 reads its settings in every directory above a project but the root.
            Mount::new(ticket.project.worktrees().join(".yarnrc"), Source::Link("/etc/yarnrc".into()), "yarn"),
            Mount::new(mounts::HOME, Source::Writable(ticket.home()), "the ticket's private HOME"),
            Mount::new(mounts::CACHE, Source::Writable(cache), "the package and compiler cache"),
        ];
        let mut view = self.host.clone().with(ticket.mounts(Access::Write).into_iter().chain(own));
        view.hidden.extend([
            ticket.project.journal().logs(),
            ticket.project.state(),
            ticket.project.repo().join(".git/config"),
        ]);
        view
    }

    /// The environment of a ticket's command. The operator's settings can replace any of it: none of it is a guard.
    pub fn environment(&self) -> Variables {
        let Context { operator, machine, policy, registries, .. } = self.context;
        let proxy = format!("http://{}", orion_gateway::PROXY_ADDRESS);
        let mut defaults = environment::proxy(&proxy);
        environment::set(&mut defaults, "ORION_PROXY", proxy);
        defaults.extend(self.etc.variables());
        defaults.extend(registries.variables.iter().map(|(name, value)| (name.into(), value.into())));
        environment::set(&mut defaults, "SHELL", self.shell());
        defaults.extend(environment::build(policy, machine, &operator.variables));
        defaults
    }

    /// The operator's shell if it can be seen inside, else the best that can.
    pub fn shell(&self) -> PathBuf {
        let chosen =
            self.context.operator.variable("SHELL").and_then(|shell| std::path::Path::new(shell).file_name()?.to_str());
        let mut shells = chosen.into_iter().filter(|name| name.ends_with("sh")).chain(["bash"]);
        shells.find_map(|name| which(&self.context.machine, name)).unwrap_or_else(|| "/bin/sh".into())
    }

    /// Runs a command to its end in a sandbox with no gateway, with its output in files.
    pub fn capture(
        &self,
        view: &View,
        job: Job,
        input: &[u8],
        scratch: &std::path::Path,
    ) -> Result<(Ending, File, String)> {
        let file = || tempfile::tempfile_in(scratch);
        let (mut stdin, mut stdout, mut stderr) = (file()?, file()?, file()?);
        stdin.write_all(input).and_then(|()| stdin.rewind())?;
        // A project's tight limits are for its commands, and must not keep its work from coming back.
        let (spec, generous) = (self.spec(view), Policy::default().limits);
        let spec = Spec {
            memory: spec.memory.max(generous.memory.value.0),
            processes: spec.processes.max(generous.processes.value.get()),
            ..spec
        };
        let sandbox = Starting::new(&spec)?.ready()?;
        let streams = [Some(stdin.into()), Some(stdout.try_clone()?.into()), Some(stderr.try_clone()?.into())];
        let control = sandbox.run(job, Stdio { streams, terminal: None })?;
        control.give_up_after(SCRIPT_DEADLINE)?;
        let ending = loop {
            if let (Notice::Ended(ending), _) = control.next() {
                break ending;
            }
        };
        drop(sandbox);
        let mut said = Vec::new();
        stderr.rewind().and_then(|()| stderr.take(4096).read_to_end(&mut said))?;
        stdout.rewind()?;
        Ok((ending, stdout, String::from_utf8_lossy(&said).into_owned()))
    }
}

impl Inside for Boundary<'_> {
    fn run(&self, ticket: &Ticket, script: Script<'_>) -> orion_workspace::Result<ScriptOutput> {
        let mut view = self.host.clone().with(ticket.mounts(script.access));
        view.mounts
            .retain(|mount| !matches!(mount.source, Source::Writable(_)) || mount.at.starts_with(ticket.project.dir()));
        let mut env = environment::plain(&self.context.machine);
        environment::set(&mut env, "HOME", "/tmp");
        let argv = ["/bin/sh".into(), "-c".into(), script.text.into(), "orion".into()]
            .into_iter()
            .chain(script.arguments)
            .collect();
        let job = Job { argv, env: env.into_iter().collect(), directories: vec![ticket.worktree().into()] };
        let captured = self.capture(&view, job, script.input, &ticket.dir());
        let (ending, stdout, said) = captured.map_err(|error| orion_workspace::Error::Sandbox(error.to_string()))?;
        let failure = (ending != Ending::Exited(0))
            .then(|| if said.trim().is_empty() { format!("git ended with {ending:?}") } else { said });
        Ok(ScriptOutput { stdout, failure })
    }
}
