//! The container engine that `mission.host` or `--host` names.

use std::{fmt, net::Ipv6Addr, num::NonZeroU16, str::FromStr};

use super::names::{BadName, ObjectName};
use crate::{
    string_form::string_form,
    text::{one_line, without_password},
    word_enum,
};

/// How many characters of the refused text an error repeats.
const QUOTED_LENGTH: usize = 80;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Target {
    /// The engine that the operator's `docker` command reaches.
    Local,
    /// `destination` is `[USER@]HOST`, where HOST may be an alias of the operator's ssh configuration.
    Ssh { destination: String, port: Option<u16> },
    /// A context of the operator's kubeconfig, whose name may have slashes.
    Kube { context: String, namespace: ObjectName },
}

word_enum! {
    /// What keeps an agent's pod off the network. Ordered from the narrowest to the widest.
    #[derive(schemars::JsonSchema)]
    Confinement {
        /// A firewall in the pod, which an init container with NET_ADMIN sets up, and the NetworkPolicies.
        Confined = "confined",
        /// The NetworkPolicies alone, which the cluster must enforce.
        NetworkPolicy = "network-policy",
    }
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadTarget {
    #[error("`{text}` is not a host. Write local, ssh://USER@HOST[:PORT] or kube://CONTEXT/NAMESPACE")]
    UnknownForm { text: String },
    #[error(transparent)]
    Namespace(#[from] BadName),
}

impl Target {
    /// The target's name for use in a sentence.
    pub fn describe(&self) -> String {
        match self {
            Self::Local => "the local engine".to_owned(),
            Self::Ssh { .. } | Self::Kube { .. } => self.to_string(),
        }
    }
}

impl FromStr for Target {
    type Err = BadTarget;

    fn from_str(text: &str) -> Result<Self, BadTarget> {
        let trimmed = text.trim();
        let target = match trimmed.split_once("://") {
            None if trimmed == "local" => Some(Self::Local),
            None => parse_ssh(trimmed),
            Some(("ssh", rest)) => parse_ssh(rest.trim_end_matches('/')),
            Some(("kube", rest)) => parse_kube(rest.trim_end_matches('/'))?,
            Some(_) => None,
        };
        target.ok_or_else(|| BadTarget::UnknownForm {
            text: one_line(&without_password(text), QUOTED_LENGTH),
        })
    }
}

/// Reads `CONTEXT/NAMESPACE`. Text of another form gives `None`.
fn parse_kube(text: &str) -> Result<Option<Target>, BadName> {
    match text.rsplit_once('/') {
        None | Some(("", _)) => Ok(None),
        Some((context, namespace)) => Ok(Some(Target::Kube {
            context: context.to_owned(),
            namespace: namespace.parse()?,
        })),
    }
}

/// Reads `[USER@]HOST[:PORT]`.
fn parse_ssh(text: &str) -> Option<Target> {
    let mut destination = text;
    let mut port = None;
    // The colons of an IPv6 address in brackets do not start a port.
    if !text.ends_with(']')
        && let Some((before, digits)) = text.rsplit_once(':')
    {
        destination = before;
        port = Some(digits.parse::<NonZeroU16>().ok()?.get());
    }

    let is_valid = match destination.rsplit_once('@') {
        Some((user, host)) => is_ssh_word(user) && is_ssh_host(host),
        None => is_ssh_host(destination),
    };
    is_valid.then(|| Target::Ssh {
        destination: destination.to_owned(),
        port,
    })
}

fn is_ssh_host(host: &str) -> bool {
    let in_brackets = host.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
    match in_brackets {
        Some(address) => address.parse::<Ipv6Addr>().is_ok(),
        None => is_ssh_word(host),
    }
}

/// Whether ssh reads `word` as a plain user or host name. A leading dash would make it an option.
fn is_ssh_word(word: &str) -> bool {
    !word.is_empty()
        && !word.starts_with('-')
        && word
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || matches!(c, '.' | '_' | '-'))
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Local => f.write_str("local"),
            Self::Ssh { destination, port } => match port {
                Some(port) => write!(f, "ssh://{destination}:{port}"),
                None => write!(f, "ssh://{destination}"),
            },
            Self::Kube { context, namespace } => write!(f, "kube://{context}/{namespace}"),
        }
    }
}

string_form!(Target);
