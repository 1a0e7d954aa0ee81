//! One run of a ticket, in order: lock, prepare, supervise, hand back, record.

use std::{
    collections::HashSet,
    ffi::OsString,
    path::Path,
    sync::{Mutex, PoisonError},
    time::{Duration, Instant},
};

use jiff::Timestamp;
use orion_gateway::Gateway;
use orion_jail::{Ending, Job, Starting};
use orion_journal::{End, Journal, Kind, Stage, Start, Status, Tally};
use orion_policy::{
    HostPattern, Origin, Policy, TicketKey, environment,
    network::Mode,
    text::{count, one_line, shorten},
};
use orion_workspace::{Change, Holder, Lock, Project, RunEntry, Ticket};

use crate::{
    Consent, Context, EXIT_LIMIT, EXIT_REFUSED, Error, Result, Scope, Talk,
    boundary::Boundary,
    context::runtime,
    session::{Cut, Finished, Session},
    settings,
    signals::Signals,
    streams::{Transcript, Wiring, is_interactive},
};

/// Different refusals that are said as they happen. The summary and the log have the rest.
const MAX_SAID: usize = 10;

pub enum Work {
    Command(Vec<OsString>),
    /// The operator's shell, with no time limit.
    Shell,
}

pub struct Request {
    pub key: TicketKey,
    pub work: Work,
    pub stage: Stage,
    pub actor: Option<String>,
}

pub struct Outcome {
    pub run: String,
    pub ticket: Ticket,
    pub end: End,
    pub elapsed: Duration,
    pub tally: Tally,
    /// None if Orion did not look, because that means walking every file.
    pub dirt: Option<Vec<Change>>,
}

pub fn made_up_key() -> Result<TicketKey> {
    let letters: String =
        std::iter::repeat_with(|| fastrand::choice(b"23456789abcdefghjkmnpqrstuvwxyz").map_or('x', |b| *b as char))
            .take(5)
            .collect();
    Ok(format!("t-{letters}").parse()?)
}

fn new_run_id() -> String {
    format!("{}-{:06x}", Timestamp::now().strftime("%Y%m%d-%H%M%S"), fastrand::u32(..1 << 24))
}

pub fn run(mut context: Context, scope: &Scope, request: Request) -> Result<Outcome> {
    let began = Instant::now();
    let (project, run) = (&scope.project, new_run_id());
    orion_host::which(&context.machine, "bwrap").ok_or(orion_jail::StartError::Missing)?;
    let asked_registries = context.learn_registries(false)?;
    let context = &context;
    let boundary = Boundary::new(context)?;
    context.ensure_workspace(scope)?;

    let argv = match &request.work {
        Work::Command(argv) => argv.clone(),
        Work::Shell => vec![boundary.shell().into()],
    };
    let program = argv.first().and_then(|program| Path::new(program).file_name()).unwrap_or_default().to_string_lossy();
    let actor = one_line(request.actor.as_deref().unwrap_or(&program), 40);

    let lock = Lock::take(project, &request.key)?;
    close_abandoned(project, &request.key, &lock)?;
    lock.sign(&Holder::new(&actor, Some(&run)))?;
    let (ticket, mut warnings) = open_ticket(context, &boundary, scope, &request.key, &lock)?;
    warnings.extend(context.trust_warning());
    warnings.extend(context.registries.warnings.iter().filter(|_| asked_registries).cloned());
    warnings.extend(
        boundary
            .host
            .missing
            .iter()
            .map(|path| format!("{} does not exist, so the sandbox goes without it", path.display())),
    );

    let command = argv.iter().take(64).map(|word| shorten(&word.to_string_lossy(), 2000)).collect();
    let start = Start { stage: request.stage, actor, command };
    let mut life = Life::begin(context, &boundary, ticket, run, start, warnings)?;
    let ended = life.work(scope, &request.work, argv);
    let mut outcome = life.finish(ended.unwrap_or_else(|error| refusal(&error)), &lock, began)?;
    lock.release()?;
    outcome.elapsed = began.elapsed();
    Ok(outcome)
}

/// Finishes what a killed Orion left undone in a ticket, unless it is busy. Returns the ticket as it then is.
pub fn settle(context: &Context, ticket: Ticket) -> Result<Ticket> {
    let (project, key) = (&ticket.project, ticket.key());
    if Lock::holder(project, key).is_some() || !(Lock::is_abandoned(project, key) || ticket.has_news()?) {
        return Ok(ticket);
    }
    let lock = match Lock::take(project, key) {
        Err(orion_workspace::Error::Busy { .. }) => return Ok(ticket),
        lock => lock?,
    };
    close_abandoned(project, key, &lock)?;
    lock.sign(&Holder::new("orion", None))?;
    let mut ticket = project.ticket(key)?.unwrap_or(ticket.clone());
    ticket.restore_worktree(&context.git, &lock, &context.policy.filesystem)?;
    ticket.hand_back(&context.git, &Boundary::new(context)?, &lock)?;
    lock.release()?;
    Ok(ticket)
}

fn close_abandoned(project: &Project, key: &TicketKey, lock: &Lock) -> Result<()> {
    let Some(run) = lock.abandoned_by.as_ref().and_then(|holder| holder.run.as_ref()) else { return Ok(()) };
    let key = project.ticket(key)?.map_or_else(|| key.clone(), |ticket| ticket.key().clone());
    let interrupted = End {
        status: Status::Interrupted,
        exit: None,
        reason: Some("Orion was killed, or the machine went down".to_owned()),
    };
    let Some(end) = Journal::close_abandoned(&project.journal(), run, key.as_str(), interrupted)? else {
        return Ok(());
    };
    Ok(project.update_task(|task| {
        if let Some(entry) = task.runs.iter().find(|entry| entry.id == *run) {
            task.record(RunEntry {
                status: end.status,
                exit: end.exit,
                ended: Some(Timestamp::now()),
                ..entry.clone()
            });
        }
    })?)
}

fn open_ticket(
    context: &Context,
    boundary: &Boundary<'_>,
    scope: &Scope,
    key: &TicketKey,
    lock: &Lock,
) -> Result<(Ticket, Vec<String>)> {
    let (git, filesystem) = (&context.git, &context.policy.filesystem);
    let Some(mut ticket) = scope.project.ticket(key)? else {
        return Ok(Ticket::create(&scope.project, git, lock, key, &scope.source()?, None, filesystem)?);
    };
    let mut warnings = Vec::new();
    if ticket.restore_worktree(git, lock, filesystem)? {
        warnings.push(format!("the worktree was gone, so {} was checked out again", ticket.key().branch()));
    }
    // A store that cannot be read must not lock the operator out of the shell in which they could mend it.
    match ticket.hand_back(git, boundary, lock) {
        Err(error @ orion_workspace::Error::Store { .. }) => warnings.push(error.to_string()),
        other => drop(other?),
    }
    warnings.extend(ticket.prepare(git, boundary, lock, scope.source().ok().as_ref(), filesystem)?);
    Ok((ticket, warnings))
}

fn refusal(error: &Error) -> End {
    End { status: Status::Failed, exit: Some(EXIT_REFUSED), reason: Some(error.to_string()) }
}

/// The settings that loosen the default sandbox, for the journal.
fn opt_ins(policy: &Policy) -> Vec<String> {
    fn listed<T: std::fmt::Display>(key: &'static str, list: &[orion_policy::Sourced<T>]) -> Vec<String> {
        list.iter().map(|entry| format!("{key} {} ({})", entry.value, entry.origin)).collect()
    }
    let (network, filesystem) = (&policy.network, &policy.filesystem);
    let by_flag: Vec<_> = network.allow.iter().filter(|entry| entry.origin == Origin::Flag).cloned().collect();
    [
        listed("network.mode", Some(&network.mode).filter(|mode| mode.value == Mode::Public).cloned().as_slice()),
        listed("network.allow", &by_flag),
        listed("network.private_ranges", &network.private_ranges),
        listed("network.host_ports", &network.host_ports),
        listed("network.publish", &network.publish),
        listed("filesystem.read", &filesystem.read),
        listed("filesystem.write", &filesystem.write),
        listed("filesystem.reveal", &filesystem.reveal),
        listed("env.pass", &policy.env.pass),
    ]
    .concat()
}

struct Gatekeeper {
    project: Project,
    talk: Talk,
    said: Mutex<HashSet<String>>,
}

impl orion_gateway::Supervisor for Gatekeeper {
    fn grants(&self) -> Vec<HostPattern> {
        Consent::read(&self.project).map(|consent| consent.grants).unwrap_or_default()
    }

    fn refused(&self, message: &str) {
        let mut said = self.said.lock().unwrap_or_else(PoisonError::into_inner);
        if said.len() < MAX_SAID && said.insert(message.to_owned()) {
            (self.talk)(&format!("refused: {message}"));
        }
    }
}

/// A run whose start is on record, and whose end therefore must be.
struct Life<'a> {
    context: &'a Context,
    boundary: &'a Boundary<'a>,
    ticket: Ticket,
    entry: RunEntry,
    journal: Journal,
}

impl<'a> Life<'a> {
    fn begin(
        context: &'a Context,
        boundary: &'a Boundary<'a>,
        ticket: Ticket,
        id: String,
        start: Start,
        warnings: Vec<String>,
    ) -> Result<Self> {
        let journal = Journal::create(&ticket.project.journal(), &id, ticket.key().as_str())?;
        let (key, actor) = (ticket.key().clone(), start.actor.clone());
        let entry = RunEntry {
            id,
            key,
            stage: start.stage,
            actor,
            status: Status::Running,
            started: Timestamp::now(),
            ended: None,
            exit: None,
        };
        journal.record(Kind::Start(start))?;
        opt_ins(&context.policy).into_iter().try_for_each(|what| journal.record(Kind::OptIn { what }))?;
        let life = Self { context, boundary, ticket, entry, journal };
        warnings.into_iter().try_for_each(|message| life.warn(message))?;
        Ok(life)
    }

    fn warn(&self, message: String) -> Result<()> {
        (self.context.talk)(&format!("warning: {message}"));
        Ok(self.journal.record(Kind::Warning { message })?)
    }

    fn work(&mut self, scope: &Scope, work: &Work, argv: Vec<OsString>) -> Result<End> {
        let Self { context, boundary, .. } = *self;
        let (project, policy) = (&scope.project, &context.policy);
        let view = boundary.view(&self.ticket);
        let spec = boundary.spec(&view);
        // Bubblewrap builds the sandbox while the records are written.
        let mut starting = Some(Starting::new(&spec)?);
        project.update_task(|task| task.record(self.entry.clone()))?;
        settings::write(project, policy)?;
        let transcript = Transcript::create(&project.journal().transcript(&self.entry.id))?;
        raise_descriptor_limit();

        let gatekeeper = Gatekeeper { project: project.clone(), talk: context.talk.clone(), said: Mutex::default() };
        let gateway =
            Gateway::new(policy.network.clone(), context.dialer()?, self.journal.clone(), Box::new(gatekeeper));
        let mut env = boundary.environment();
        environment::set(&mut env, "ORION_KEY", self.ticket.key().as_str());
        let worktree = self.ticket.worktree();
        let job = |argv, below: &Path| Job {
            argv,
            env: env.clone().into_iter().collect(),
            directories: vec![
                worktree.join(below).components().collect::<std::path::PathBuf>().into(),
                worktree.clone().into(),
            ],
        };

        let runtime = runtime()?;
        let ended = runtime.block_on(async {
            let mut signals = Signals::catch(!is_interactive())?;
            let limit = policy.limits.timeout.value.0;
            let unlimited = matches!(work, Work::Shell) && policy.limits.timeout.origin != Origin::Flag;
            let deadline = (!unlimited).then(|| tokio::time::Instant::now() + limit);
            let journal = self.journal.clone();
            let mut supervise = async |job, wiring| {
                let sandbox = starting.take().map_or_else(|| Starting::new(&spec), Ok)?.ready()?;
                Session {
                    gateway: &gateway,
                    journal: &journal,
                    transcript: &transcript,
                    signals: &mut signals,
                    deadline,
                }
                .run(sandbox, job, wiring)
                .await
            };

            if let Some(setup) =
                policy.setup.as_ref().map(|setup| &setup.value).filter(|_| self.ticket.state.set_up_with.is_none())
            {
                (context.talk)(&format!("setup: {}", one_line(setup, 100)));
                let finished =
                    supervise(job(vec!["/bin/sh".into(), "-c".into(), setup.into()], Path::new("")), Wiring::Aside)
                        .await?;
                match self.judge(&finished, "/bin/sh")? {
                    End { status: Status::Done, .. } => {
                        self.ticket.state.set_up_with = Some(setup.clone());
                        self.ticket.save()?;
                    }
                    End { status: Status::Failed, .. } if matches!(work, Work::Shell) => {
                        self.warn("setup failed, and will run again next time".to_owned())?
                    }
                    End { status: Status::Failed, exit, .. } => {
                        let status = exit.unwrap_or(EXIT_REFUSED);
                        return Err(Error::Refused(format!(
                            "setup failed with status {status}, so the command did not run. Mend `setup` and run again"
                        )));
                    }
                    other => return Ok(other),
                }
            }
            let program = argv.first().map(|program| program.to_string_lossy().into_owned()).unwrap_or_default();
            let finished = supervise(job(argv, &scope.subdirectory), Wiring::Operator).await?;
            self.judge(&finished, &program)
        });
        runtime.shutdown_background();
        ended
    }

    /// The status and exit status that a command's end amounts to.
    fn judge(&self, finished: &Finished, program: &str) -> Result<End> {
        let limits = &self.context.policy.limits;
        let (memory, processes, program) = (limits.memory.value, limits.processes.value, one_line(program, 80));
        let over_memory = format!("it needed more than {memory} of memory. To give it more, raise limits.memory");
        let over_processes =
            format!("it needed more than {processes} processes and threads. To give it more, raise limits.processes");
        let end = |status, exit, reason| Ok(End { status, exit: Some(exit), reason });
        let tripped = |reason| end(Status::Tripped, EXIT_LIMIT, Some(reason));
        let unfinished = if finished.interrupted.is_some() { Status::Interrupted } else { Status::Failed };
        let killed = finished.strain.killed_for_memory;
        match (&finished.cut, &finished.ending) {
            (Some(Cut::Timeout), _) => tripped(format!(
                "it ran for its whole {}. To give it longer, pass --timeout or raise limits.timeout",
                limits.timeout.value
            )),
            (Some(Cut::Unrecorded(reason)), _) => end(Status::Failed, EXIT_REFUSED, Some(reason.clone())),
            (_, Ending::Exited(0)) => {
                if killed > 0 {
                    self.warn(format!("the kernel ended {} because {over_memory}", count(killed, "task")))?;
                }
                end(Status::Done, 0, None)
            }
            (_, Ending::OverMemory) => tripped(over_memory),
            (_, Ending::OverProcesses) => tripped(over_processes),
            _ if killed > 0 && finished.interrupted.is_none() => tripped(over_memory),
            _ if finished.strain.forks_refused > 0 && finished.interrupted.is_none() => tripped(over_processes),
            (_, Ending::Exited(code)) => end(unfinished, *code, None),
            (_, Ending::Signalled(signal)) => {
                let by_key = *signal == rustix::process::Signal::INT.as_raw();
                end(
                    if by_key { Status::Interrupted } else { unfinished },
                    128 + *signal as u8,
                    Some(format!("signal {signal} ended it")),
                )
            }
            (_, Ending::NotFound) => {
                let advice = "The sandbox has the system, the toolchains on your PATH and committed files; add more with filesystem.read";
                end(Status::Failed, 127, Some(format!("{program}: command not found. {advice}")))
            }
            (_, Ending::NotExecutable(cause)) => end(Status::Failed, 126, Some(format!("{program}: {cause}"))),
            (_, Ending::Lost(cause)) => {
                end(Status::Failed, EXIT_REFUSED, Some(format!("the sandbox ended unexpectedly ({cause}). Run again")))
            }
        }
    }

    fn finish(mut self, mut end: End, lock: &Lock, began: Instant) -> Result<Outcome> {
        let mut dirt = None;
        match self.ticket.hand_back(&self.context.git, self.boundary, lock) {
            Ok(None) => {}
            Ok(Some(handback)) => {
                self.journal.record(Kind::Handback(handback))?;
                dirt = self.ticket.dirt(self.boundary).ok();
            }
            Err(error) if end.exit == Some(EXIT_REFUSED) => self.warn(error.to_string())?,
            Err(error) => end = refusal(&error.into()),
        }
        // For a command that took a while, the walk costs little in comparison.
        if dirt.is_none() && began.elapsed() > Duration::from_secs(1) {
            dirt = self.ticket.dirt(self.boundary).ok();
        }
        self.journal.record(Kind::End(end.clone()))?;
        let entry = RunEntry { status: end.status, exit: end.exit, ended: Some(Timestamp::now()), ..self.entry };
        let run = entry.id.clone();
        self.ticket.project.update_task(|task| task.record(entry))?;
        self.journal.sync()?;
        Ok(Outcome { run, tally: self.journal.tally(), ticket: self.ticket, end, elapsed: began.elapsed(), dirt })
    }
}

/// A tunnel takes two descriptors, and the usual soft limit is 1024.
fn raise_descriptor_limit() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let wanted = maximum.unwrap_or(u64::MAX).min(16_384).max(current.unwrap_or(0));
    let _ = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum });
}
