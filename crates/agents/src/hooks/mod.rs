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

use std::path::{Path, PathBuf};

use orion_journal::Stage;
use orion_policy::{Policy, paths::PathRules};

pub use breaker::Counters;
pub use call::{Call, Phase};

/// What the hooks need to know of the sandbox at the time of a call.
pub trait Sight {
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
        Self { rule, message: message.into() }
    }

    /// The gate's refusals are the ones that `orion approve` can lift.
    pub fn can_be_approved(&self) -> bool {
        self.rule.starts_with("gate.")
    }
}

pub struct Setting<'a> {
    pub policy: &'a Policy,
    pub worktree: PathBuf,
    pub stage: Stage,
    /// The project's default branch, and the one that the ticket started from.
    pub default_branches: Vec<String>,
    /// Tests that a fix run may edit, because a merge left conflicts in them.
    pub conflicted: Vec<PathBuf>,
    /// An interactive run has a person watching instead.
    pub with_breaker: bool,
}

pub struct Hooks {
    gate: gate::Gate,
    shield: shield::Shield,
    breaker: Option<breaker::Breaker>,
}

impl Hooks {
    pub fn new(setting: Setting<'_>) -> Result<Self, globset::Error> {
        let Setting { policy, worktree, stage, default_branches, conflicted, with_breaker } = setting;
        Ok(Self {
            gate: gate::Gate::new(policy, default_branches),
            shield: shield::Shield {
                rules: PathRules::new(&policy.filesystem)?,
                worktree,
                guards_tests: stage == Stage::Fix,
                conflicted,
            },
            breaker: with_breaker.then(|| breaker::Breaker::new(policy)),
        })
    }

    /// Judges a call before it runs. `Ok(true)` means that an approval was used up.
    pub fn before(&mut self, call: &Call, sight: &dyn Sight) -> Result<bool, Block> {
        let parsed = call.command.as_deref().map(shell::parse).transpose();
        let commands = parsed.as_ref().ok().and_then(Option::as_deref).unwrap_or_default();
        let effects = effects::Effects::of(call, commands);
        self.breaker.as_mut().map_or(Ok(()), |breaker| breaker.before(call, &effects))?;

        let gated = match (&parsed, call.is_web()) {
            (Err(problem), _) => Err(Block::new(
                "gate.unreadable",
                format!("this command cannot be judged: {problem}. Write it more simply"),
            )),
            (_, true) => {
                Err(Block::new("shield.web", "web tools are switched off. Work from the repository and its packages"))
            }
            _ => self.shield.judge(&effects, sight).and_then(|()| self.gate.judge(commands, sight)),
        };
        match gated {
            Err(block)
                if block.can_be_approved() && sight.take_approval(call.command.as_deref().unwrap_or_default()) =>
            {
                Ok(true)
            }
            Err(block) => {
                self.breaker.iter_mut().for_each(|breaker| breaker.after(call, &effects, true));
                Err(block)
            }
            Ok(()) => Ok(false),
        }
    }

    pub fn after(&mut self, call: &Call, failed: bool) {
        let commands = call.command.as_deref().and_then(|command| shell::parse(command).ok()).unwrap_or_default();
        self.breaker.iter_mut().for_each(|breaker| breaker.after(call, &effects::Effects::of(call, &commands), failed));
    }

    /// Why the breaker has tripped, if it has. From then on every call is blocked.
    pub fn tripped(&self) -> Option<&Block> {
        self.breaker.as_ref()?.tripped.as_ref()
    }

    pub fn counters(&self) -> Counters {
        self.breaker.as_ref().map(|breaker| breaker.counters).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests;
