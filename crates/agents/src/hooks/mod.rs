//! The gate, the shield and the breaker: one implementation for all agents, run in the supervisor.
//!
//! Hooks guide an agent that means well. A script can do what they refuse; the sandbox is what enforces.

mod breaker;
mod call;
pub mod client;
mod effects;
mod gate;
mod shell;
mod shield;

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

use orion_journal::Stage;
use orion_policy::{Policy, paths::PathRules};

pub use breaker::Counters;
pub use call::{Call, Phase};
pub use shield::is_test;

const MAX_OPEN: usize = 1024;

/// What the hooks need to know of the sandbox at the time of a call.
pub trait SandboxView {
    fn read_link(&self, path: &Path) -> Option<PathBuf>;
    fn current_branch(&self) -> Option<String>;
    /// Uses up the operator's approval of the command with this text, if there is one.
    fn take_approval(&self, command: &str) -> bool;
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Block {
    /// Stable, and starting with the hook's name.
    pub rule: &'static str,
    /// The cause and the way forward, for the agent.
    pub message: String,
}

impl Block {
    fn new(rule: &'static str, message: impl Into<String>) -> Self {
        Self {
            rule,
            message: message.into(),
        }
    }

    /// The gate's refusals are the ones that `orion approve` can lift.
    pub fn can_be_approved(&self) -> bool {
        self.rule.starts_with("gate.")
    }
}

pub struct Setting<'a> {
    pub policy: &'a Policy,
    pub worktree: PathBuf,
    pub home: PathBuf,
    pub stage: Stage,
    /// The project's default branch, and the one that the ticket started from.
    pub default_branches: Vec<String>,
    /// Tests that a fix run may edit, because a merge left conflicts in them.
    pub conflicted: Vec<PathBuf>,
    /// An interactive run has a person watching instead.
    pub with_breaker: bool,
}

pub struct Hooks {
    home: PathBuf,
    gate: gate::Gate,
    shield: shield::Shield,
    breaker: Option<breaker::Breaker>,
    /// The calls that have passed and not ended, with their identities. Claude Code asks about a call again once it
    /// has made its path whole, and reports a failure twice.
    open: HashMap<String, u64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Passed {
    Plainly,
    /// The operator's approval was used up.
    ByApproval,
    /// It has been counted already.
    Again,
}

impl Hooks {
    pub fn new(setting: Setting<'_>) -> Result<Self, globset::Error> {
        let Setting {
            policy,
            worktree,
            home,
            stage,
            default_branches,
            conflicted,
            with_breaker,
        } = setting;
        Ok(Self {
            home,
            gate: gate::Gate::new(policy, default_branches),
            shield: shield::Shield {
                rules: PathRules::new(&policy.filesystem)?,
                worktree,
                guards_tests: stage == Stage::Fix,
                conflicted,
            },
            breaker: with_breaker.then(|| breaker::Breaker::new(policy)),
            open: HashMap::new(),
        })
    }

    /// Judges a call before it runs.
    pub fn before(&mut self, call: &Call, sight: &dyn SandboxView) -> Result<Passed, Block> {
        let asked_before = call
            .id
            .as_ref()
            .and_then(|id| self.open.remove(id))
            .filter(|_| self.tripped().is_none());
        let passed = match asked_before {
            Some(identity) if identity == call.identity => Passed::Again,
            _ => self.judge(call, sight, asked_before.is_some() && call.command.is_none())?,
        };
        self.open.extend(
            call.id
                .clone()
                .filter(|_| self.open.len() < MAX_OPEN)
                .map(|id| (id, call.identity)),
        );
        Ok(passed)
    }

    fn judge(&mut self, call: &Call, sight: &dyn SandboxView, is_counted: bool) -> Result<Passed, Block> {
        let parsed = call.command.as_deref().map(shell::parse).transpose();
        let commands = parsed.as_ref().ok().and_then(Option::as_deref).unwrap_or_default();
        let effects = effects::Effects::of(call, commands, &self.home);
        self.breaker
            .as_mut()
            .filter(|_| !is_counted)
            .map_or(Ok(()), |breaker| breaker.before(call, &effects))?;

        let gated = match (&parsed, call.is_web()) {
            (Err(problem), _) => Err(Block::new(
                "gate.unreadable",
                format!("this command cannot be judged: {problem}. Write it more simply"),
            )),
            (_, true) => Err(Block::new(
                "shield.web",
                "web tools are switched off. Work from the repository and its packages",
            )),
            _ => self
                .shield
                .judge(&effects, sight)
                .and_then(|()| self.gate.judge(commands, sight)),
        };
        match gated {
            Err(block)
                if block.can_be_approved() && sight.take_approval(call.command.as_deref().unwrap_or_default()) =>
            {
                Ok(Passed::ByApproval)
            }
            Err(block) => {
                self.breaker
                    .iter_mut()
                    .for_each(|breaker| breaker.after(call, &effects, true));
                Err(block)
            }
            Ok(()) => Ok(if is_counted { Passed::Again } else { Passed::Plainly }),
        }
    }

    pub fn after(&mut self, call: &Call, failed: bool) {
        match &call.id {
            Some(id) if self.open.remove(id).is_none() => return,
            Some(_) => {}
            // Codex's stream does not say which call has ended.
            None => self.open.retain(|_, identity| *identity != call.identity),
        }
        let commands = call
            .command
            .as_deref()
            .and_then(|command| shell::parse(command).ok())
            .unwrap_or_default();
        let effects = effects::Effects::of(call, &commands, &self.home);
        self.breaker
            .iter_mut()
            .for_each(|breaker| breaker.after(call, &effects, failed));
    }

    /// Why the breaker has tripped, if it has. From then on every call is blocked.
    pub fn tripped(&self) -> Option<&Block> {
        self.breaker.as_ref()?.tripped.as_ref()
    }

    pub fn counters(&self) -> Counters {
        self.breaker
            .as_ref()
            .map(|breaker| breaker.counters)
            .unwrap_or_default()
    }
}

#[cfg(test)]
mod tests;
