//! Where a value of the policy came from, and how one layer of settings is laid over the earlier ones.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::string_form::string_form;

const REGISTRY_PREFIX: &str = "registry of ";

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Origin {
    Default,
    /// The named package manager uses it.
    Registry(String),
    /// The address of the operator's issue tracker.
    Tracker,
    /// The operator's `config.json`.
    Operator,
    /// The project's `orion.json`.
    Project,
    /// `orion allow`.
    Grant,
    /// The command line.
    Flag,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sourced<T> {
    pub value: T,
    pub origin: Origin,
}

impl<T> Sourced<T> {
    pub(crate) fn built_in(value: T) -> Self {
        Origin::Default.of(value)
    }
}

impl Origin {
    /// Marks `value` as coming from here.
    pub(crate) fn of<T>(&self, value: T) -> Sourced<T> {
        Sourced {
            value,
            origin: self.clone(),
        }
    }

    /// Appends the values that `list` lacks. A value that is there already keeps its origin.
    pub(crate) fn merge<T: PartialEq>(&self, list: &mut Vec<Sourced<T>>, values: impl IntoIterator<Item = T>) {
        for value in values {
            if !list.iter().any(|known| known.value == value) {
                list.push(self.of(value));
            }
        }
    }

    /// Replaces `setting` if this layer has a value for it.
    pub(crate) fn replace<T>(&self, setting: &mut Sourced<T>, value: Option<T>) {
        if let Some(value) = value {
            *setting = self.of(value);
        }
    }

    /// Like [`Self::replace`], for a setting that has no default.
    pub(crate) fn replace_optional<T>(&self, setting: &mut Option<Sourced<T>>, value: Option<T>) {
        if let Some(value) = value {
            *setting = Some(self.of(value));
        }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Default => f.write_str("default"),
            Self::Registry(tool) => write!(f, "{REGISTRY_PREFIX}{tool}"),
            Self::Tracker => f.write_str("ORION_JIRA_URL"),
            Self::Operator => f.write_str("config.json"),
            Self::Project => f.write_str("orion.json"),
            Self::Grant => f.write_str("orion allow"),
            Self::Flag => f.write_str("flag"),
        }
    }
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("not the origin of a rule")]
pub struct UnknownOrigin;

impl FromStr for Origin {
    type Err = UnknownOrigin;

    fn from_str(text: &str) -> Result<Self, UnknownOrigin> {
        if let Some(tool) = text.strip_prefix(REGISTRY_PREFIX) {
            return Ok(Self::Registry(tool.to_owned()));
        }
        let others = [
            Self::Default,
            Self::Tracker,
            Self::Operator,
            Self::Project,
            Self::Grant,
            Self::Flag,
        ];
        others
            .into_iter()
            .find(|origin| origin.to_string() == text)
            .ok_or(UnknownOrigin)
    }
}

string_form!(Origin);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_origin_reads_back_from_its_name() {
        for (origin, name) in [
            (Origin::Default, "default"),
            (Origin::Registry("npm".to_owned()), "registry of npm"),
            (Origin::Tracker, "ORION_JIRA_URL"),
            (Origin::Operator, "config.json"),
            (Origin::Project, "orion.json"),
            (Origin::Grant, "orion allow"),
            (Origin::Flag, "flag"),
        ] {
            assert_eq!(origin.to_string(), name);
            assert_eq!(name.parse(), Ok(origin));
        }
    }

    #[test]
    fn another_name_is_no_origin() {
        assert_eq!("elsewhere".parse::<Origin>(), Err(UnknownOrigin));
    }
}
