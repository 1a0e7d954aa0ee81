//! An agent's run: its credential, its conversation, waiting out usage limits, and its outcome.

mod files;
mod minder;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use jiff::Timestamp;
use orion_agents::{
    Agent, ConversationId, Launch, ModelAccess, TurnResult,
    hooks::{Hooks, Setting},
};
use orion_gateway::{
    model::{self, Answer},
    route::Credential,
};
use orion_host::logins::{self, Login};
use orion_jail::Ending;
use orion_journal::{End, Kind, Stage, Status};
use orion_policy::{environment, provider::Provider, route::Upstream, text::one_line, units::elapsed};
use orion_workspace::Ticket;
use secrecy::ExposeSecret;
use serde::{Deserialize, Serialize};

pub use files::{Conversation, clear};
pub use minder::Minder;

use crate::{
    Context, EXIT_LIMIT, Error, Request, Result, Scope,
    boundary::Boundary,
    control::Hold,
    ending::{self, end},
    session::Finished,
    streams::Wiring,
    supervisor::Supervisor,
};

const CONTINUE: &str = "Continue where you left off.";
/// The least wait for a usage limit, in case the provider's clock and ours disagree.
const SHORTEST_WAIT: Duration = Duration::from_secs(2);

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Assignment {
    pub agent: Agent,
    pub model: Option<String>,
    /// Without one, the agent's own interface opens if `interactive`, and otherwise it is told to continue.
    pub prompt: Option<String>,
    pub resume: bool,
    pub interactive: bool,
    /// Tests that a fix run may edit, because a merge left conflicts in them.
    pub conflicted: Vec<PathBuf>,
}

/// An assignment that has what it needs to start. Its secret is left out of its JSON form.
#[derive(Serialize, Deserialize)]
pub struct Engagement {
    assignment: Assignment,
    stage: Stage,
    provider: String,
    login: Login,
    upstream: Upstream,
    conversation: Conversation,
    /// The entry of `delegation.inherit_operator_config` that applies.
    inherits: Option<String>,
    #[serde(skip)]
    is_on_an_engine: bool,
}

/// What stays the same for each process of the agent in one run.
#[derive(Clone, Copy)]
struct Desk<'a> {
    boundary: &'a dyn Boundary,
    ticket: &'a Ticket,
    minder: &'a Arc<Minder>,
    route: &'a str,
}

impl Engagement {
    /// Refuses, before anything is made, an agent that is not installed or has no credential.
    pub fn check(context: &Context, scope: &Scope, request: &Request, assignment: &Assignment) -> Result<Self> {
        let Assignment { agent, resume, .. } = *assignment;
        if request.engine.is_none() && orion_host::which(&context.machine, agent.name).is_none() {
            return Err(Error::Refused(format!(
                "{agent} is not on your PATH. Install it: npm install --global {}",
                agent.package
            )));
        }
        let mut conversation = Conversation::new(agent);
        if resume {
            let key = &request.key;
            let none = || {
                Error::Refused(format!(
                    "{key} has no conversation with {agent} to continue. Leave out --resume and give a prompt"
                ))
            };
            conversation = Conversation::of(&scope.ticket(key)?)?
                .filter(|last| last.agent == agent)
                .ok_or_else(none)?;
        }
        conversation.is_a_fix |= request.stage == Stage::Fix;
        conversation.model = assignment.model.clone().or(conversation.model);

        let providers = agent.credentials(conversation.model.as_deref());
        let kinds: Vec<_> = providers.iter().map(|(_, kind)| *kind).collect();
        let variables: Vec<&str> = kinds.iter().map(|kind| kind.variable).collect();
        let missing = || {
            let keychain =
                orion_policy::places::seatbelt().map_or("", |_| ", as a run cannot reach a login in the Keychain");
            Error::Refused(format!(
                "{agent} has no credential{keychain}. Store one with `orion login`, or set {}",
                variables.join(" or ")
            ))
        };
        let login = logins::find(&context.operator, &kinds)?.ok_or_else(missing)?;
        let (provider, _) = providers
            .iter()
            .find(|(_, kind)| *kind == login.kind)
            .ok_or_else(missing)?;
        let (variable, default) = (provider.base_url_variable.unwrap_or_default(), provider.base_url);
        let upstream = context
            .operator
            .text(variable)
            .unwrap_or(default)
            .parse()
            .map_err(|problem| Error::Refused(format!("{variable}: {problem}")))?;
        let roles = [request.stage.as_str(), request.actor.as_deref().unwrap_or(agent.name)];
        let inherits = context
            .policy
            .delegation
            .inherit_operator_config
            .iter()
            .find(|entry| roles.contains(&entry.value.as_str()));
        let inherits = inherits.map(|entry| format!("{} ({})", entry.value, entry.origin));
        Ok(Self {
            assignment: assignment.clone(),
            stage: request.stage,
            provider: provider.name.to_owned(),
            login,
            upstream,
            conversation,
            inherits,
            is_on_an_engine: false,
        })
    }

    /// Makes it fit for an engine. Returns its secret, and whether it would have inherited the operator's configuration.
    pub fn leave_home(&mut self) -> (String, bool) {
        (
            self.login.secret.expose_secret().to_owned(),
            self.inherits.take().is_some(),
        )
    }

    pub fn arrive(&mut self, secret: String) {
        (self.login.secret, self.is_on_an_engine) = (secret.into(), true);
    }

    fn provider(&self) -> Result<&'static Provider> {
        Ok(Provider::named(&self.provider).ok_or(std::io::Error::other("unknown provider"))?)
    }

    /// What the operator continues with, after a run that ended early.
    fn sequel(&self) -> &'static str {
        if self.is_on_an_engine {
            "a new prompt"
        } else {
            "--resume"
        }
    }

    pub fn is_interactive(&self) -> bool {
        self.assignment.interactive
    }

    pub fn announce(&self, supervisor: &Supervisor<'_>) -> Result<()> {
        let (name, credential) = (self.assignment.agent.to_string(), self.login.name.clone());
        (supervisor.context.talk)(&format!("{name} uses {credential}, which stays outside the sandbox"));
        supervisor.journal.record(Kind::Agent { name, credential })?;
        let Some(entry) = &self.inherits else { return Ok(()) };
        supervisor.journal.record(Kind::OptIn {
            what: format!("delegation.inherit_operator_config {entry}"),
        })?;
        supervisor.warn(
            "this run inherits your own agent configuration, with its plugins, subagents and MCP servers".to_owned(),
        )
    }

    pub async fn work(
        mut self,
        supervisor: &mut Supervisor<'_>,
        boundary: &dyn Boundary,
        ticket: &Ticket,
    ) -> Result<End> {
        let minder = self.minder(supervisor, ticket)?;
        let api = self.provider()?.api;
        let orion_policy::provider::KeyHeader { name: header, template } = self.login.kind.header(api);
        let credential = Credential {
            header: header.to_owned(),
            template: template.to_owned(),
            secret: self.login.secret.clone(),
            others: Vec::new(),
        };
        let route = model::open(
            supervisor.next_slot(),
            api,
            &self.upstream,
            credential,
            minder.clone(),
            supervisor.client.clone(),
        );
        let route = route.map_err(|problem| Error::Refused(format!("{}: {problem}", self.login.name)))?;
        supervisor.routes.push(route.clone());

        let end = self
            .converse(
                supervisor,
                Desk {
                    boundary,
                    ticket,
                    minder: &minder,
                    route: &route.origin(),
                },
            )
            .await?;
        if let (Status::Tripped, Some(reason), false) = (end.status, &end.reason, self.is_interactive()) {
            let reason = reason.split(". ").next().unwrap_or(reason);
            Hold::place(ticket, reason, minder.counters())?;
            ticket
                .save_work(boundary, &format!("WIP: stopped because {reason}"))
                .or_else(|error| supervisor.warn(error.to_string()))?;
        }
        Ok(end)
    }

    fn minder(&self, supervisor: &Supervisor<'_>, ticket: &Ticket) -> Result<Arc<Minder>> {
        let (policy, state) = (&supervisor.context.policy, &ticket.state);
        let usual = ["main", "master"]
            .map(str::to_owned)
            .into_iter()
            .filter(|_| state.default_branch.is_none());
        let setting = Setting {
            policy,
            worktree: ticket.worktree(),
            home: ticket.places().home().into(),
            stage: if self.conversation.is_a_fix {
                Stage::Fix
            } else {
                self.stage
            },
            default_branches: state
                .default_branch
                .iter()
                .chain(&state.base_branch)
                .cloned()
                .chain(usual)
                .filter(|it| *it != ticket.key().branch())
                .collect(),
            conflicted: self.assignment.conflicted.clone(),
            with_breaker: !self.is_interactive(),
        };
        let hooks = Hooks::new(setting).map_err(std::io::Error::other)?;
        Ok(Minder::new(
            hooks,
            policy,
            ticket,
            supervisor.journal.clone(),
            !self.is_interactive(),
        ))
    }

    /// Starts the agent, and again after each usage limit.
    async fn converse(&mut self, supervisor: &mut Supervisor<'_>, desk: Desk<'_>) -> Result<End> {
        let (limits, minder) = (&supervisor.context.policy.limits, desk.minder);
        let (mut prompt, mut waited) = (self.assignment.prompt.clone(), Duration::ZERO);
        loop {
            let finished = self.turn(supervisor, desk, prompt.take()).await?;
            if self.is_interactive() {
                return Ok(ending::of_command(&finished, self.assignment.agent.name, limits));
            }
            // The agent may have ended by itself before the supervisor saw the reason to end it.
            let tripped = minder.trip().map(|reason| end(Status::Tripped, EXIT_LIMIT, reason));
            if let Some(imposed) = ending::imposed(&finished, limits).or(tripped) {
                return Ok(imposed);
            }
            let heard = minder.take_turn();
            let Some(lifts) = heard
                .limited_until
                .filter(|_| heard.ended != Some(TurnResult::Succeeded))
            else {
                return Ok(self.outcome(&finished, heard));
            };

            let wait = Duration::try_from(lifts.duration_since(Timestamp::now()))
                .unwrap_or_default()
                .max(SHORTEST_WAIT);
            waited += wait;
            if waited > limits.max_wait.value.0 {
                let reason = format!(
                    "the provider's usage limit lifts in {}, beyond limits.max_wait. Continue then with {}",
                    elapsed(wait),
                    self.sequel()
                );
                return Ok(end(Status::Failed, EXIT_LIMIT, reason));
            }
            let until = Timestamp::now() + wait;
            let reason = format!(
                "for the provider's usage limit, which lifts at {}",
                until.strftime("%Y-%m-%d %H:%M:%S UTC")
            );
            if let Some(stopped) = supervisor.wait(Status::Waiting, reason, |now| Ok(now >= until)).await? {
                return Ok(stopped);
            }
            // Until the model has answered it, the agent may not have saved the prompt.
            prompt = self.assignment.prompt.clone().filter(|_| !minder.has_been_answered());
        }
    }

    async fn turn(
        &mut self,
        supervisor: &mut Supervisor<'_>,
        desk: Desk<'_>,
        prompt: Option<String>,
    ) -> Result<Finished> {
        let Desk {
            boundary,
            ticket,
            minder,
            route,
        } = desk;
        let (context, agent) = (supervisor.context, self.assignment.agent);
        let provider = self.provider()?;
        let conversation = &mut self.conversation;
        let (turn, prompt) = if conversation.is_under_way(ticket)? {
            (
                ConversationId::Resumed(conversation.id.clone()),
                prompt.unwrap_or_else(|| CONTINUE.to_owned()),
            )
        } else {
            let prompt = conversation.start_over(prompt);
            (ConversationId::New(conversation.id.clone()), prompt)
        };
        conversation.save(ticket)?;
        minder.begin_turn(Conversation::answered_mark(ticket), conversation.id.clone());

        let (variable, usual) = (agent.config_variable, agent.config_directory);
        let own = self
            .inherits
            .as_ref()
            .map(|_| context.operator.directory(variable, usual));
        let read_own = |name: &str| std::fs::read_to_string(own.as_ref()?.join(name)).ok();
        let worktree = ticket.worktree();
        let plan = (agent.plan)(&Launch {
            policy: &context.policy,
            places: &ticket.places(),
            access: ModelAccess {
                provider,
                credential: self.login.kind,
                route,
                model: conversation.model.as_deref(),
            },
            conversation: &turn,
            interactive: self.assignment.interactive,
            worktree: &worktree,
            has_agents_md: worktree
                .join("AGENTS.md")
                .symlink_metadata()
                .is_ok_and(|found| found.is_file()),
            inherited: own.is_some().then_some(&read_own),
        });
        let view = boundary
            .view(ticket)
            .with(files::install(context, ticket, agent, &plan, own.as_deref())?);
        plan.env
            .iter()
            .for_each(|(name, value)| environment::set(&mut supervisor.env, name, value));
        let wiring = if self.assignment.interactive {
            Wiring::Operator
        } else {
            minder.wiring(agent, prompt)
        };
        let (sandbox, job) = (
            boundary.start(ticket, &view)?()?,
            supervisor.job(plan.argv, Path::new("")),
        );
        supervisor.run(sandbox, job, wiring, Some(minder)).await
    }

    /// The stream decides. An exit status of 0 proves nothing.
    fn outcome(&self, finished: &Finished, heard: minder::Turn) -> End {
        let (agent, credential, sequel) = (self.assignment.agent, &self.login.name, self.sequel());
        let reason = match (heard.ended, heard.last_answer) {
            (Some(TurnResult::Succeeded), _) => return end(Status::Done, 0, None),
            (
                _,
                Some(Answer::Error {
                    status: status @ (401 | 403),
                    message,
                }),
            ) => {
                format!(
                    "the provider refused {credential} ({status}: {message}). Replace it, then continue with {sequel}"
                )
            }
            (_, Some(Answer::Error { status: 429, message })) => {
                format!("the provider kept limiting the rate (429: {message}). Continue later with {sequel}")
            }
            (
                _,
                Some(Answer::Error {
                    status: status @ 400..500,
                    message,
                }),
            ) => {
                format!("the provider rejected the request ({status}: {message})")
            }
            (_, Some(Answer::Error { status, message })) => {
                format!("the provider failed ({status}: {message}). Continue later with {sequel}")
            }
            (Some(TurnResult::Failed { .. }), Some(Answer::Cut)) => {
                format!("the provider's answer broke off halfway. Continue with {sequel}")
            }
            (Some(TurnResult::Failed { reason }), _) => format!("{agent} gave up: {}", one_line(&reason, 300)),
            (None, _) => {
                let how = match &finished.ending {
                    Ending::Exited(code) => format!("exited with {code}"),
                    Ending::Signalled(signal) => format!("died of signal {signal}"),
                    _ => "could not be started".to_owned(),
                };
                format!(
                    "{agent} {how} before it had a result. It last wrote: {}",
                    one_line(&String::from_utf8_lossy(&heard.errors), 400)
                )
            }
        };
        end(Status::Failed, 1, reason)
    }
}
