//! One run of a ticket, in order: lock, prepare, supervise, hand back, record.

use std::{
    ffi::OsString,
    path::Path,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use orion_journal::{End, Journal, Kind, Observer, Stage, Start, Status, Tally};
use orion_policy::{
    Origin, Policy, TicketKey,
    network::Mode,
    text::{count, one_line, shorten},
};
use orion_workspace::{Change, Holder, Lock, RunEntry, Ticket};

use crate::{
    Assignment, Context, EXIT_REFUSED, Error, Result, Scope,
    agent::Engagement,
    away::{self, Away, OnEngine},
    boundary::{Boundary, Local},
    context::runtime,
    control::Hold,
    ending, opening,
    queue::Place,
    settings,
    streams::Wiring,
    supervisor::Supervisor,
    work::{Bench, Errand},
};

/// Uncommitted changes are counted after a command that took this long, when walking every file costs little beside it.
const WORTH_A_WALK: Duration = Duration::from_secs(1);

/// The last is a subcommand of `orion sandbox`.
const RESERVED_KEYS: [&str; 3] = [crate::integrate::RESERVED_KEY, crate::integrate::WORK_KEY, "prune"];

pub enum Work {
    Command(Vec<OsString>),
    /// The operator's shell, with no time limit.
    Shell,
    Agent(Assignment),
}

pub type Detach = Box<dyn FnOnce(&Ticket) -> std::io::Result<()>>;

pub struct Request {
    pub key: TicketKey,
    pub work: Work,
    pub stage: Stage,
    pub actor: Option<String>,
    pub observer: Option<Observer>,
    /// A command gets no input, and its output goes to stderr, because stdout is taken.
    pub aside: bool,
    /// Called once every check has passed. The run then waits its turn.
    pub detach: Option<Detach>,
    /// Where it runs, if not on this machine.
    pub engine: Option<OnEngine>,
}

impl Request {
    pub fn new(key: TicketKey, work: Work) -> Self {
        Self {
            key,
            work,
            stage: Stage::Implement,
            actor: None,
            observer: None,
            aside: false,
            detach: None,
            engine: None,
        }
    }
}

pub struct Outcome {
    pub run: String,
    pub ticket: Ticket,
    pub end: End,
    pub elapsed: Duration,
    pub tally: Tally,
    /// None if Orion did not look, because that means walking every file.
    pub dirt: Option<Vec<Change>>,
    /// The breaker holds the ticket until `orion reset`.
    pub on_hold: bool,
}

pub fn made_up_key() -> Result<TicketKey> {
    let letters: String =
        std::iter::repeat_with(|| fastrand::choice(b"23456789abcdefghjkmnpqrstuvwxyz").map_or('x', |b| *b as char))
            .take(5)
            .collect();
    Ok(format!("t-{letters}").parse()?)
}

fn new_run_id() -> String {
    format!(
        "{}-{:06x}",
        Timestamp::now().strftime("%Y%m%d-%H%M%S"),
        fastrand::u32(..1 << 24)
    )
}

pub fn run(context: &mut Context, scope: &Scope, mut request: Request) -> Result<Outcome> {
    let (began, id) = (Instant::now(), new_run_id());
    Local::program(context)?;
    if RESERVED_KEYS.iter().any(|reserved| request.key.matches(reserved))
        && scope.project.ticket(&request.key)?.is_none()
    {
        return Err(Error::Refused(format!(
            "Orion has its own use for the name {}, so no new ticket can have it. Use another key",
            request.key
        )));
    }
    let engagement = match &request.work {
        Work::Agent(assignment) => Some(Engagement::check(context, scope, &request, assignment)?),
        _ => None,
    };
    let host = request.engine.as_ref().map(|engine| engine.host.to_string());
    let outpost = request
        .engine
        .take()
        .map(|engine| away::Outpost::reach(context, engine))
        .transpose()?;
    let preparing = (context.progress)("preparing the ticket");
    let asked_registries = context.learn_registries(false)?;
    let context = &*context;
    let boundary = Local::new(context)?;
    context.ensure_workspace(scope)?;

    let argv: Vec<OsString> = match &request.work {
        Work::Command(argv) => argv.clone(),
        Work::Shell => vec![boundary.shell().into()],
        Work::Agent(assignment) => [assignment.agent.name]
            .into_iter()
            .chain(assignment.prompt.as_deref())
            .map(Into::into)
            .collect(),
    };
    let program = argv
        .first()
        .and_then(|program| Path::new(program).file_name())
        .unwrap_or_default()
        .to_string_lossy();
    let actor = one_line(request.actor.as_deref().unwrap_or(&program), 40);

    if let Some(ticket) = scope.project.ticket(&request.key)? {
        away::collect(context, ticket, false)?;
    }
    let lock = opening::lock(&scope.project, &request.key, &Holder::new(&actor, Some(&id)))?;
    let (ticket, mut warnings) = opening::open(context, &boundary, scope, &request.key, &lock)?;
    drop(preparing);
    if let Some(hold) = Hold::of(&ticket)?.filter(|_| !matches!(request.work, Work::Shell)) {
        lock.release()?;
        return Err(hold.refusal(ticket.key()));
    }
    warnings.extend(context.trust_warning());
    warnings.extend(context.registries.warnings.iter().filter(|_| asked_registries).cloned());
    warnings.extend(
        boundary
            .host
            .missing
            .iter()
            .map(|path| format!("{} does not exist, so the sandbox goes without it", path.display())),
    );

    let journal = Journal::create(
        &scope.project.journal(),
        &id,
        ticket.key().as_str(),
        request.observer.take(),
    )?;
    let command = argv
        .iter()
        .take(64)
        .map(|word| shorten(&word.to_string_lossy(), 2000))
        .collect();
    journal.record(Kind::Start(Start {
        stage: request.stage,
        actor: actor.clone(),
        command,
        host,
        ticket: Some(ticket.origin()),
    }))?;
    opt_ins(&context.policy)
        .into_iter()
        .try_for_each(|what| journal.record(Kind::OptIn { what }))?;
    let (key, stage, status) = (ticket.key().clone(), request.stage, Status::Running);
    let entry = RunEntry {
        id,
        key,
        stage,
        actor,
        status,
        started: Timestamp::now(),
        ended: None,
        exit: None,
    };
    let mut life = Life {
        context,
        boundary: &boundary,
        ticket,
        entry,
        journal,
        lock,
    };
    warnings.into_iter().try_for_each(|message| life.warn(message))?;

    let is_agent = engagement.is_some();
    let is_shell = matches!(request.work, Work::Shell);
    let errand = match engagement {
        Some(engagement) => Errand::Agent(Box::new(engagement)),
        None => Errand::Command {
            argv,
            below: scope.subdirectory.clone(),
            is_shell,
        },
    };
    let ended = match outpost {
        Some(outpost) => outpost.work(&mut life, request, errand),
        None => life.work(scope, request, errand),
    };
    match ended {
        // The run goes on without this process, and a later one will end its record.
        Err(error) if Away::of(&life.ticket)?.is_some() => Err(error),
        ended => life.finish(ended.unwrap_or_else(|error| ending::refusal(&error)), began, is_agent),
    }
}

/// The settings that loosen the default sandbox, for the journal.
fn opt_ins(policy: &Policy) -> Vec<String> {
    fn listed<T: std::fmt::Display>(key: &'static str, list: &[orion_policy::Sourced<T>]) -> Vec<String> {
        list.iter()
            .map(|entry| format!("{key} {} ({})", entry.value, entry.origin))
            .collect()
    }
    let (network, filesystem) = (&policy.network, &policy.filesystem);
    let by_flag: Vec<_> = network
        .allow
        .iter()
        .filter(|entry| entry.origin == Origin::Flag)
        .cloned()
        .collect();
    [
        listed(
            "network.mode",
            Some(&network.mode)
                .filter(|mode| mode.value == Mode::Public)
                .cloned()
                .as_slice(),
        ),
        listed("network.allow", &by_flag),
        listed("network.private_ranges", &network.private_ranges),
        listed("network.host_ports", &network.host_ports),
        listed("network.publish", &network.publish),
        listed("filesystem.read", &filesystem.read),
        listed("filesystem.write", &filesystem.write),
        listed("filesystem.reveal", &filesystem.reveal),
        listed(
            "git.gateway",
            Some(&policy.git.gateway)
                .filter(|gateway| gateway.value)
                .cloned()
                .as_slice(),
        ),
        listed("env.pass", &policy.env.pass),
        network
            .routes
            .iter()
            .map(|(name, route)| format!("network.routes {name} {} ({})", route.value, route.origin))
            .collect(),
    ]
    .concat()
}

/// A run whose start is on record, and whose end therefore must be.
pub struct Life<'a> {
    pub context: &'a Context,
    pub boundary: &'a Local<'a>,
    pub ticket: Ticket,
    pub entry: RunEntry,
    pub journal: Journal,
    pub lock: Lock,
}

impl Life<'_> {
    pub fn warn(&self, message: String) -> Result<()> {
        (self.context.talk)(&format!("warning: {message}"));
        Ok(self.journal.record(Kind::Warning { message })?)
    }

    fn work(&mut self, scope: &Scope, request: Request, errand: Errand) -> Result<End> {
        let Self { context, boundary, .. } = *self;
        let (limits, view) = (&context.policy.limits, boundary.view(&self.ticket));
        let engagement = if let Errand::Agent(engagement) = &errand {
            Some(engagement)
        } else {
            None
        };
        let takes_the_screen = engagement.is_some_and(|engagement| engagement.is_interactive());
        let _redirect = self.ticket.redirect()?;
        // The sandbox is built while the records are written.
        let early = (engagement.is_none() && request.detach.is_none())
            .then(|| boundary.start(&self.ticket, &view))
            .transpose()?;
        scope.project.update_task(|task| task.record(self.entry.clone()))?;
        settings::write(&scope.project, &context.policy)?;

        let runtime = runtime()?;
        let ended = runtime.block_on(async {
            let mut supervisor = Supervisor::new(
                context,
                boundary,
                &self.ticket,
                &self.journal,
                &self.entry,
                takes_the_screen,
            )?;
            supervisor.open_origin(scope, &self.ticket)?;
            if (matches!(request.work, Work::Shell) || takes_the_screen) && limits.timeout.origin != Origin::Flag {
                supervisor.time_left = None;
            }
            errand.announce(&supervisor)?;

            let place = request
                .detach
                .is_some()
                .then(|| Place::join(&context.operator.orion_home, &self.entry.id))
                .transpose()?;
            if let (Some(detach), Some(place)) = (request.detach, &place) {
                boundary.start(&self.ticket, &view)?()?.verdict()?;
                detach(&self.ticket)?;
                let (ahead, parallel) = (place.ahead()?, limits.parallel.value.get());
                let reason = format!("behind {} (limits.parallel is {parallel})", count(ahead, "run"));
                if ahead >= parallel
                    && let Some(end) = supervisor
                        .wait(Status::Queued, reason, |_| Ok(place.ahead()? < parallel))
                        .await?
                {
                    return Ok(end);
                }
            }
            let wiring = |aside| {
                if aside || request.aside {
                    Wiring::Aside
                } else {
                    Wiring::Operator
                }
            };
            Bench {
                boundary,
                view: &view,
                early,
                wiring: &wiring,
            }
            .work(&mut supervisor, &mut self.ticket, errand)
            .await
        });
        runtime.shutdown_background();
        ended
    }

    pub fn finish(mut self, mut end: End, began: Instant, is_agent: bool) -> Result<Outcome> {
        let _shown = (self.context.progress)("bringing the work back");
        let mut look_for_dirt = is_agent || began.elapsed() > WORTH_A_WALK;
        match self.ticket.hand_back(&self.context.git, self.boundary, &self.lock) {
            Ok(None) => {}
            Ok(Some(handback)) => {
                self.journal.record(Kind::Handback(handback))?;
                self.ticket
                    .concerns(&self.context.git, &self.context.policy.filesystem)?
                    .into_iter()
                    .try_for_each(|concern| self.warn(concern))?;
                look_for_dirt = true;
            }
            Err(error) if end.exit == Some(EXIT_REFUSED) => self.warn(error.to_string())?,
            Err(error) => end = ending::refusal(&error.into()),
        }
        let dirt = look_for_dirt
            .then(|| self.ticket.uncommitted_changes(self.boundary).ok())
            .flatten();
        self.journal.record(Kind::End(end.clone()))?;
        let (run, journal) = (self.entry.id.clone(), &self.journal);
        let entry = RunEntry {
            status: end.status,
            exit: end.exit,
            ended: Some(Timestamp::now()),
            ..self.entry
        };
        // Both wait for the disk, so they wait together.
        let (updated, synced) = std::thread::scope(|scope| {
            let syncing = scope.spawn(|| journal.sync());
            (
                self.ticket.project.update_task(|task| task.record(entry)),
                syncing.join(),
            )
        });
        updated?;
        synced.unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        let on_hold = end.status == Status::Tripped && Hold::of(&self.ticket)?.is_some();
        self.lock.release()?;
        Ok(Outcome {
            run,
            tally: journal.tally(),
            ticket: self.ticket,
            end,
            elapsed: began.elapsed(),
            dirt,
            on_hold,
        })
    }
}
