//! An agent, by its name.

use std::{fmt, ops::Deref, str::FromStr};

use orion_policy::provider::CredentialKind;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{AgentDescription, descriptions::AGENTS};

/// One of the agents that Orion has a description of. In JSON and on the command line it is its name.
#[derive(Clone, Copy)]
pub struct Agent(&'static AgentDescription);

impl Agent {
    pub fn all() -> impl Iterator<Item = Self> {
        AGENTS.iter().copied().map(Self)
    }

    /// The credentials with which it can use `model`, the preferred one first.
    pub fn credentials(self, model: Option<&str>) -> Vec<CredentialKind> {
        let mut usable: Vec<CredentialKind> = CredentialKind::all().collect();
        usable.retain(|kind| self.apis.contains(&kind.provider().api));
        usable.retain(|kind| self.takes_subscriptions || !kind.is_subscription);

        let has_the_model = |kind: &CredentialKind| model.is_some_and(|model| kind.provider().has_model(model));
        if usable.iter().any(has_the_model) {
            usable.retain(has_the_model);
        }
        usable
    }
}

impl Deref for Agent {
    type Target = AgentDescription;

    fn deref(&self) -> &AgentDescription {
        self.0
    }
}

impl PartialEq for Agent {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl fmt::Display for Agent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name)
    }
}

impl fmt::Debug for Agent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name)
    }
}

#[derive(Debug, thiserror::Error)]
#[error("use one of: {}", Agent::all().map(|agent| agent.name).collect::<Vec<_>>().join(", "))]
pub struct UnknownAgent;

impl FromStr for Agent {
    type Err = UnknownAgent;

    fn from_str(name: &str) -> Result<Self, UnknownAgent> {
        Self::all().find(|agent| agent.name == name).ok_or(UnknownAgent)
    }
}

impl Serialize for Agent {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name)
    }
}

impl<'de> Deserialize<'de> for Agent {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let name = String::deserialize(deserializer)?;
        name.parse().map_err(serde::de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_agent_is_offered_the_credentials_that_it_can_use_for_the_model() {
        let cases: [(&str, Option<&str>, &[&str]); 6] = [
            ("claude", None, &["anthropic", "claude-subscription"]),
            ("claude", Some("gpt-5"), &["anthropic", "claude-subscription"]),
            ("codex", None, &["openai"]),
            ("pi", Some("unheard-of"), &["anthropic", "openai"]),
            ("pi", Some("gpt-5"), &["openai"]),
            ("pi", Some("anthropic/claude-sonnet-5"), &["anthropic"]),
        ];
        for (agent, model, expected) in cases {
            let credentials = agent.parse::<Agent>().unwrap().credentials(model);

            let names: Vec<&str> = credentials.iter().map(|kind| kind.name).collect();
            assert!(names.starts_with(expected), "{agent} with {model:?}: {names:?}");
            assert_eq!(names.contains(&"claude-subscription"), agent == "claude");
            assert_eq!(names.contains(&"openai"), expected.contains(&"openai"));
            assert_eq!(names.contains(&"anthropic"), expected.contains(&"anthropic"));
        }
    }
}
