//! What the sandboxes of one run share: the gateway, the record, the clock and the operator's signals.

use std::{
    collections::HashSet,
    ffi::OsString,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use jiff::Timestamp;
use orion_agents::hooks;
use orion_gateway::{Client, Gateway, LoopbackPorts, RoutePort, credential_route, git_route, route::Route};
use orion_jail::Job;
use orion_journal::{End, Journal, Kind, State, Status};
use orion_policy::{HostPattern, environment, machine::Variables, network::Mode, text::count};
use orion_workspace::{Project, RunEntry, Ticket, without_login};
use tokio::time::Instant;

use crate::{
    Consent, Context, Error, Result, Scope, Talk,
    agent::Minder,
    boundary::{Boundary, Enclosure},
    control::StopRequest,
    ending,
    session::{Finished, Session},
    signals::{Signals, asks_to_end},
    streams::{Transcript, Wiring},
};

/// Different refusals that are said as they happen. The summary and the log have the rest.
const MAX_SAID: usize = 10;
const POLL: Duration = Duration::from_millis(200);

struct Gatekeeper {
    project: Project,
    talk: Option<Talk>,
    said: Mutex<HashSet<String>>,
}

impl orion_gateway::GatewayOwner for Gatekeeper {
    fn grants(&self) -> Vec<HostPattern> {
        Consent::read(&self.project)
            .map(|consent| consent.grants)
            .unwrap_or_default()
    }

    fn refused(&self, message: &str) {
        let mut said = self.said.lock().unwrap_or_else(PoisonError::into_inner);
        if said.len() < MAX_SAID && said.insert(message.to_owned()) {
            self.talk.iter().for_each(|talk| talk(&format!("refused: {message}")));
        }
    }
}

pub struct Supervisor<'a> {
    pub context: &'a Context,
    pub journal: Journal,
    pub client: Arc<Client>,
    pub routes: Vec<Arc<Route>>,
    pub env: Variables,
    /// What is left of the time limit. Only time spent in a sandbox is taken off it.
    pub time_left: Option<Duration>,
    gateway: Arc<Gateway>,
    entrance: &'a LoopbackPorts,
    transcript: Transcript,
    signals: Signals,
    stop: StopRequest,
    project: Project,
    worktree: PathBuf,
    entry: RunEntry,
}

impl<'a> Supervisor<'a> {
    /// Call it inside the runtime. With `quiet`, refusals wait for the summary, as a full-screen program has the terminal.
    pub fn new(
        context: &'a Context,
        boundary: &'a dyn Boundary,
        ticket: &Ticket,
        journal: &Journal,
        entry: &RunEntry,
        quiet: bool,
    ) -> Result<Self> {
        let (project, network) = (ticket.project.clone(), &context.policy.network);
        raise_descriptor_limit();
        let gatekeeper = Gatekeeper {
            project: project.clone(),
            talk: (!quiet).then(|| context.talk.clone()),
            said: Mutex::default(),
        };
        let (client, entrance, mut routes) = (Arc::new(context.client()?), boundary.entrance()?, Vec::new());
        let mut env = environment::proxy(&entrance.proxy_url());
        environment::set(&mut env, "ORION_PROXY", entrance.proxy_url());
        env.extend(boundary.environment(ticket));
        let secret = entrance.secret.as_ref().map_or("", |secret| secret.as_str());
        environment::set(
            &mut env,
            hooks::client::VARIABLE,
            format!("{}:{secret}", entrance.hooks().port()),
        );
        environment::set(&mut env, "ORION_KEY", ticket.key().as_str());
        for (name, route) in network.routes.iter().filter(|_| network.mode.value != Mode::None) {
            let variable = route.value.token_variable.as_str();
            let unusable =
                |problem: &str| Error::Refused(format!("the route {name} needs a token in {variable}, but {problem}"));
            let token = context
                .operator
                .text(variable)
                .ok_or_else(|| unusable("that is not set. Set it, or remove the route"))?;
            let opened = credential_route::open(
                entrance.route(routes.len()),
                name.as_str(),
                &route.value,
                token.into(),
                client.clone(),
            );
            let (route, url) = opened.map_err(|problem| unusable(&problem.to_string()))?;
            environment::set(&mut env, name.as_str(), url);
            routes.push(route);
        }
        Ok(Self {
            gateway: Gateway::new(
                network.clone(),
                context.dialer()?,
                journal.clone(),
                Box::new(gatekeeper),
            ),
            transcript: Transcript::create(&project.journal().transcript(&entry.id))?,
            signals: Signals::catch(!crate::is_interactive())?,
            stop: StopRequest::of(ticket, &entry.id),
            time_left: Some(context.policy.limits.timeout.value.0),
            journal: journal.clone(),
            worktree: ticket.worktree(),
            entry: entry.clone(),
            context,
            entrance,
            client,
            routes,
            env,
            project,
        })
    }

    pub fn next_slot(&self) -> RoutePort {
        self.entrance.route(self.routes.len())
    }

    /// With `git.gateway`, makes `origin` inside the real one, behind a route that has the operator's login.
    pub fn open_origin(&mut self, scope: &Scope, ticket: &Ticket) -> Result<()> {
        let Context {
            policy, git, operator, ..
        } = self.context;
        if !policy.git.gateway.value || policy.network.mode.value == Mode::None {
            return Ok(());
        }
        let source = scope.source()?;
        let url = source.origin(git)?;
        // Forges serve over HTTPS what they serve over SSH, and only HTTP can be read on its way.
        let url = url
            .strip_prefix("git@")
            .map_or(url.clone(), |rest| format!("https://{}", rest.replacen(':', "/", 1)));
        let url = url
            .strip_prefix("ssh://git@")
            .map_or(url.clone(), |rest| format!("https://{rest}"));
        let unusable =
            |problem: &str| Error::Refused(format!("git.gateway cannot serve {}: {problem}", without_login(&url)));
        let upstream = without_login(&url)
            .parse()
            .map_err(|_| unusable("it is not an HTTP remote. Change origin, or switch git.gateway off"))?;
        let by_variable = operator
            .text("ORION_GIT_TOKEN")
            .map(|token| ("x-access-token".to_owned(), token.to_owned()));
        let decoded = |text| {
            percent_encoding::percent_decode_str(text)
                .decode_utf8_lossy()
                .into_owned()
        };
        let parsed = url::Url::parse(&url).ok();
        let in_url = parsed
            .as_ref()
            .and_then(|url| Some((decoded(url.username()), decoded(url.password()?))));
        let login = by_variable
            .or(in_url)
            .or_else(|| source.login(git, &url))
            .ok_or_else(|| unusable("git has no login for it. Set ORION_GIT_TOKEN, or a credential helper"))?;
        let (route, inside) = git_route::open(
            self.next_slot(),
            &upstream,
            login,
            &ticket.key().branch(),
            self.client.clone(),
        )
        .map_err(|it| unusable(&it.to_string()))?;
        self.routes.push(route);
        for (name, value) in [
            ("COUNT", "1".to_owned()),
            ("KEY_0", format!("url.{inside}.insteadOf")),
            ("VALUE_0", format!("{}/origin.git", ticket.places().ticket())),
        ] {
            environment::set(&mut self.env, &format!("GIT_CONFIG_{name}"), value);
        }
        Ok(())
    }

    /// `below` is the directory in the worktree to start in, if it exists there.
    pub fn job(&self, argv: Vec<OsString>, below: &Path) -> Job {
        let preferred: PathBuf = self.worktree.join(below).components().collect();
        Job {
            argv,
            env: self.env.clone().into_iter().collect(),
            directories: vec![preferred.into(), self.worktree.clone().into()],
        }
    }

    pub async fn run(
        &mut self,
        sandbox: Box<dyn Enclosure>,
        job: Job,
        wiring: Wiring,
        minder: Option<&Arc<Minder>>,
    ) -> Result<Finished> {
        let began = Instant::now();
        let Self {
            gateway,
            entrance,
            routes,
            journal,
            transcript,
            signals,
            stop,
            time_left,
            ..
        } = self;
        let deadline = time_left.map(|left| began + left);
        let finished = Session {
            gateway,
            entrance,
            routes,
            journal,
            transcript,
            signals,
            stop,
            minder,
            deadline,
        }
        .run(sandbox, job, wiring)
        .await?;
        self.time_left = self.time_left.map(|left| left.saturating_sub(began.elapsed()));
        if let (killed @ 1.., orion_jail::Ending::Exited(0)) = (finished.limit_hits.killed_for_memory, &finished.ending)
        {
            self.warn(format!(
                "the kernel ended {} because {}",
                count(killed, "task"),
                ending::over_memory(&self.context.policy.limits)
            ))?;
        }
        Ok(finished)
    }

    pub fn warn(&self, message: String) -> Result<()> {
        (self.context.talk)(&format!("warning: {message}"));
        Ok(self.journal.record(Kind::Warning { message })?)
    }

    /// Waits, with no sandbox running, until `is_over` says so. Returns the run's end if it is stopped meanwhile.
    pub async fn wait(
        &mut self,
        status: Status,
        reason: String,
        mut is_over: impl FnMut(Timestamp) -> Result<bool>,
    ) -> Result<Option<End>> {
        self.announce(status, reason)?;
        while !is_over(Timestamp::now())? {
            tokio::select! {
                () = tokio::time::sleep(POLL) => if self.stop.is_made() { return Ok(Some(ending::stopped(None))) },
                signal = self.signals.next() => if asks_to_end(signal) { return Ok(Some(ending::stopped(Some(signal)))) },
            }
        }
        self.announce(Status::Running, "the wait is over".to_owned())
            .map(|()| None)
    }

    fn announce(&self, status: Status, reason: String) -> Result<()> {
        self.journal
            .record(Kind::State(State { status, reason }))
            .and_then(|()| self.journal.sync())?;
        Ok(self.project.update_task(|task| {
            task.record(RunEntry {
                status,
                ..self.entry.clone()
            })
        })?)
    }
}

/// A tunnel takes two descriptors, and the usual soft limit is 1024.
fn raise_descriptor_limit() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let wanted = maximum
        .unwrap_or(u64::MAX)
        .min(if cfg!(target_os = "macos") { 10_240 } else { 16_384 })
        .max(current.unwrap_or(0));
    let _ = setrlimit(
        Resource::Nofile,
        Rlimit {
            current: Some(wanted),
            maximum,
        },
    );
}
