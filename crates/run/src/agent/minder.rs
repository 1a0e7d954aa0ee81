//! Watches an agent from the supervisor: answers its hooks, counts its tokens and listens to its stream.

use std::{
    io,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use jiff::Timestamp;
use orion_agents::{
    Agent, StreamEvent, StreamReader, TurnResult,
    hooks::{Call, Counters, Hooks, Passed, Phase, SandboxView, client},
};
use orion_gateway::{
    AccessToken, LoopbackPorts,
    model::{Account, Answer},
};
use orion_journal::{Journal, Kind, Tool, Usage, Verdict};
use orion_policy::{Policy, TicketKey, text::shorten, units::Span};
use orion_workspace::Ticket;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    task::JoinSet,
};

use crate::{
    boundary::{Enclosure, Files},
    control::Approvals,
    session::Cut,
    streams::Wiring,
};

const MAX_HOOKS_AT_ONCE: usize = 8;
const HOOK_PATIENCE: Duration = Duration::from_secs(10);
/// How long an agent that has a result may stay silent while its background jobs keep it alive.
const LINGER: Duration = Duration::from_secs(120);
/// Time for an agent to save its conversation after a usage limit, before it is ended.
const SETTLE: Duration = Duration::from_secs(1);
const MAX_WORDS: usize = 8000;
const ERRORS_KEPT: usize = 400;

/// What was heard from one process of the agent.
#[derive(Default)]
pub struct Turn {
    pub ended: Option<TurnResult>,
    pub last_answer: Option<Answer>,
    pub limited_until: Option<Timestamp>,
    /// The end of its stderr.
    pub errors: Vec<u8>,
    /// It has called a tool since its last result, so another may follow.
    works_on: bool,
    limited_at: Option<Instant>,
    /// A file, and what to write to it when the model first answers.
    mark: Option<(PathBuf, String)>,
}

struct State {
    hooks: Hooks,
    tokens: Usage,
    out_of_tokens: bool,
    answered: bool,
    last_sign_of_life: Instant,
    turn: Turn,
}

pub struct Minder {
    state: Mutex<State>,
    journal: Journal,
    approvals: Approvals,
    key: TicketKey,
    head_file: PathBuf,
    max_tokens: u64,
    silence: Span,
    unattended: bool,
}

struct View<'a> {
    minder: &'a Minder,
    root: &'a dyn Files,
}

impl SandboxView for View<'_> {
    fn read_link(&self, path: &Path) -> Option<PathBuf> {
        self.root.read_link(path)
    }

    fn current_branch(&self) -> Option<String> {
        self.root
            .read_start(&self.minder.head_file)?
            .trim_end()
            .strip_prefix("ref: refs/heads/")
            .map(str::to_owned)
    }

    fn take_approval(&self, command: &str) -> bool {
        self.minder.approvals.take(command)
    }
}

impl Minder {
    pub fn new(hooks: Hooks, policy: &Policy, ticket: &Ticket, journal: Journal, unattended: bool) -> Arc<Self> {
        let state = State {
            hooks,
            tokens: Usage::default(),
            out_of_tokens: false,
            answered: false,
            last_sign_of_life: Instant::now(),
            turn: Turn::default(),
        };
        Arc::new(Self {
            state: Mutex::new(state),
            approvals: Approvals::of(ticket),
            key: ticket.key().clone(),
            head_file: ticket.git_dir_inside().join("HEAD"),
            max_tokens: policy.limits.max_tokens.value.get(),
            silence: policy.breaker.silence.value,
            journal,
            unattended,
        })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The state, at a moment when the agent has shown that it is alive.
    fn stirred(&self) -> MutexGuard<'_, State> {
        let mut state = self.state();
        state.last_sign_of_life = Instant::now();
        state
    }

    pub fn is_unattended(&self) -> bool {
        self.unattended
    }

    pub fn has_been_answered(&self) -> bool {
        self.state().answered
    }

    pub fn counters(&self) -> Counters {
        self.state().hooks.counters()
    }

    pub fn begin_turn(&self, mark: PathBuf, conversation: String) {
        self.stirred().turn = Turn {
            mark: Some((mark, conversation)),
            ..Turn::default()
        };
    }

    pub fn take_turn(&self) -> Turn {
        std::mem::take(&mut self.state().turn)
    }

    fn token_limit(&self) -> String {
        format!(
            "the agent used its {} tokens (limits.max_tokens). Raise that to give it more",
            self.max_tokens
        )
    }

    /// Why the breaker has tripped, if it has.
    pub fn trip(&self) -> Option<String> {
        let state = self.state();
        state
            .hooks
            .tripped()
            .map(|block| block.message.clone())
            .or_else(|| state.out_of_tokens.then(|| self.token_limit()))
    }

    /// Why the agent should be ended now, if it should.
    pub fn verdict(&self) -> Option<Cut> {
        let tripped = self.trip();
        let state = self.state();
        let quiet = state.last_sign_of_life.elapsed();
        match (tripped, state.turn.limited_until.zip(state.turn.limited_at)) {
            _ if !self.unattended => None,
            (Some(reason), _) => Some(Cut::Tripped(reason)),
            (_, Some((lifts, since))) if since.elapsed() > SETTLE => Some(Cut::Limited(lifts)),
            _ if state.turn.ended == Some(TurnResult::Succeeded)
                && !state.turn.works_on
                && quiet > LINGER.min(self.silence.0) =>
            {
                Some(Cut::Lingering)
            }
            _ => (quiet > self.silence.0)
                .then(|| Cut::Tripped(format!("the agent was silent for {} (breaker.silence)", self.silence))),
        }
    }

    pub fn wiring(self: &Arc<Self>, agent: Agent, prompt: String) -> Wiring {
        let (minder, mut listener) = (self.clone(), StreamReader::new(agent.read_event));
        let output = move |bytes: &[u8]| {
            let heard = listener.read(bytes);
            let mut state = minder.stirred();
            for heard in heard {
                match heard {
                    // A journal that fails stops the run by itself.
                    StreamEvent::Said(text) => drop(minder.journal.record(Kind::Said {
                        text: shorten(&text, MAX_WORDS),
                    })),
                    StreamEvent::Ran {
                        command,
                        failed,
                        output,
                    } => state.hooks.after(
                        &Call {
                            output: Some(output),
                            ..Call::of_command(&command)
                        },
                        failed,
                    ),
                    StreamEvent::Ended(ended) => (state.turn.ended, state.turn.works_on) = (Some(ended), false),
                }
            }
            Ok(())
        };
        let minder = self.clone();
        let errors = move |bytes: &[u8]| {
            let errors = &mut minder.state().turn.errors;
            errors.extend(bytes);
            errors.drain(..errors.len().saturating_sub(ERRORS_KEPT));
            Ok(())
        };
        Wiring::Agent {
            prompt,
            output: Box::new(output),
            errors: Box::new(errors),
        }
    }

    /// Answers the sandbox's hooks until the result is dropped.
    pub fn serve_hooks(self: &Arc<Self>, entrance: &LoopbackPorts, sandbox: &dyn Enclosure) -> io::Result<JoinSet<()>> {
        let listener = Arc::new(entrance.listen(sandbox.network().as_deref(), entrance.hooks())?);
        let serve = |_| {
            let (minder, listener, root, secret) =
                (self.clone(), listener.clone(), sandbox.files(), entrance.secret.clone());
            async move {
                loop {
                    match listener.accept().await {
                        Ok((hook, _)) => drop(
                            tokio::time::timeout(HOOK_PATIENCE, minder.answer(hook, secret.as_ref(), &*root)).await,
                        ),
                        Err(_) => tokio::time::sleep(Duration::from_millis(50)).await,
                    }
                }
            }
        };
        Ok((0..MAX_HOOKS_AT_ONCE).map(serve).collect())
    }

    async fn answer(&self, mut hook: TcpStream, secret: Option<&AccessToken>, root: &dyn Files) -> io::Result<()> {
        if let Some(secret) = secret {
            let mut shown = vec![0; secret.as_str().len()];
            if !hook.read_exact(&mut shown).await.is_ok_and(|_| secret.is(&shown)) {
                return Ok(());
            }
        }
        let mut payload = Vec::with_capacity(4096);
        (&mut hook).take(client::MAX_PAYLOAD).read_to_end(&mut payload).await?;
        let answer = self
            .judge(&payload, root)
            .map_or_else(|reason| reason, |()| client::ALLOW.to_owned());
        hook.write_all(answer.as_bytes()).await
    }

    fn judge(&self, payload: &[u8], root: &dyn Files) -> Result<(), String> {
        let mut state = self.stirred();
        let (phase, call) = Call::parse(payload)
            .map_err(|problem| format!("the call is blocked, because the hook's payload cannot be read: {problem}"))?;
        if let Phase::After { failed } = phase {
            state.hooks.after(&call, failed);
            return Ok(());
        }
        state.turn.works_on = true;
        let verdict = state.hooks.before(&call, &View { minder: self, root });
        if verdict == Ok(Passed::Again) {
            return Ok(());
        }
        let block = verdict.as_ref().err();
        let approval = block
            .filter(|block| block.can_be_approved())
            .and(call.command.as_deref())
            .map(Approvals::id);
        let event = Tool {
            tool: call.tool.clone(),
            subject: call.subject(),
            verdict: if block.is_some() {
                Verdict::Denied
            } else {
                Verdict::Allowed
            },
            rule: block
                .map(|block| block.rule)
                .or((verdict == Ok(Passed::ByApproval)).then_some("approved"))
                .map(str::to_owned),
            message: block.map(|block| block.message.clone()),
            approval: approval.clone(),
        };
        self.journal
            .record(Kind::Tool(event))
            .map_err(|_| "the call is blocked, because it could not be recorded")?;
        let consent = approval
            .map(|id| format!(". The operator can permit it once: orion approve {} {id}", self.key))
            .unwrap_or_default();
        verdict
            .map(drop)
            .map_err(|block| format!("blocked by {}: {}{consent}", block.rule, block.message))
    }
}

impl Account for Minder {
    fn exhausted(&self) -> Option<String> {
        let mut state = self.stirred();
        state.out_of_tokens = state.tokens.counted() >= self.max_tokens;
        state.out_of_tokens.then(|| self.token_limit())
    }

    fn spend(&self, usage: Usage) {
        let mut state = self.stirred();
        if usage != Usage::default() {
            state.tokens = state.tokens.combine(usage, u64::saturating_add);
            drop(self.journal.record(Kind::Usage(usage)));
        }
    }

    fn answered(&self, answer: Answer) {
        let mut state = self.stirred();
        match &answer {
            Answer::Limited(lifts) => {
                (state.turn.limited_until, state.turn.limited_at) =
                    (Some(*lifts), state.turn.limited_at.or(Some(Instant::now())))
            }
            Answer::Whole => {
                state.answered = true;
                // Without the mark, `--resume` starts the conversation again from its first prompt.
                drop(
                    state
                        .turn
                        .mark
                        .take()
                        .map(|(path, conversation)| std::fs::write(path, conversation)),
                );
            }
            Answer::Cut | Answer::Error { .. } => {}
        }
        state.turn.last_answer = Some(answer);
    }
}
