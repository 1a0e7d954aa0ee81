//! Where containers run, and the names of what runs there.

use std::{fmt, str::FromStr};

use crate::text::one_line;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Target {
    /// The engine that the operator's `docker` command reaches.
    Local,
    /// `destination` is `[USER@]HOST`, where HOST may be an alias of the operator's ssh configuration.
    Ssh { destination: String, port: Option<u16> },
    /// A context of the operator's kubeconfig, whose name may have slashes.
    Kube { context: String, namespace: ObjectName },
}

crate::word_enum! {
    /// What keeps an agent's pod off the network. Ordered from the narrowest to the widest.
    #[derive(schemars::JsonSchema)]
    Confinement {
        /// A firewall in the pod, which an init container with NET_ADMIN sets up, and the NetworkPolicies.
        Confined = "confined",
        /// The NetworkPolicies alone, which the cluster must enforce.
        NetworkPolicy = "network-policy",
    }
}

impl FromStr for Target {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let bad = || {
            let forms = "local, ssh://USER@HOST[:PORT] or kube://CONTEXT/NAMESPACE";
            format!("`{}` is not a host. Write {forms}", one_line(text, 80))
        };
        let rest = match text.trim().split_once("://") {
            None if text.trim() == "local" => return Ok(Self::Local),
            None => text.trim(),
            Some(("ssh", rest)) => rest.trim_end_matches('/'),
            Some(("kube", rest)) => {
                let parts = rest.trim_end_matches('/').rsplit_once('/');
                let (context, namespace) = parts.filter(|(context, _)| !context.is_empty()).ok_or_else(bad)?;
                return Ok(Self::Kube {
                    context: context.to_owned(),
                    namespace: namespace.parse()?,
                });
            }
            Some(_) => return Err(bad()),
        };
        let (destination, port) = match rest.rsplit_once(':').filter(|_| !rest.ends_with(']')) {
            Some((destination, port)) => (
                destination,
                Some(port.parse().ok().filter(|port| *port > 0).ok_or_else(bad)?),
            ),
            None => (rest, None),
        };
        // A leading dash would make it an option of ssh.
        let is_word = |word: &str| {
            !word.is_empty()
                && !word.starts_with('-')
                && word.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
        };
        let (user, host) = destination.rsplit_once('@').unwrap_or(("user", destination));
        let is_v6 = host
            .strip_prefix('[')
            .and_then(|host| host.strip_suffix(']')?.parse::<std::net::Ipv6Addr>().ok())
            .is_some();
        if is_word(user) && (is_word(host) || is_v6) {
            Ok(Self::Ssh {
                destination: destination.to_owned(),
                port,
            })
        } else {
            Err(bad())
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Local => f.write_str("local"),
            Self::Ssh {
                destination,
                port: None,
            } => write!(f, "ssh://{destination}"),
            Self::Ssh {
                destination,
                port: Some(port),
            } => write!(f, "ssh://{destination}:{port}"),
            Self::Kube { context, namespace } => write!(f, "kube://{context}/{namespace}"),
        }
    }
}

impl Target {
    /// For use in a sentence.
    pub fn describe(&self) -> String {
        if *self == Self::Local {
            "the local engine".to_owned()
        } else {
            self.to_string()
        }
    }
}

/// A mission's name, in lower case. It fits the name of a container and of a Kubernetes object.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Name(String);

impl FromStr for Name {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let fits = (1..=32).contains(&text.len())
            && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
            && text.trim_matches('-') == text;
        fits.then(|| Self(text.to_ascii_lowercase())).ok_or_else(|| {
            format!(
                "`{}` cannot be a mission's name. Use up to 32 letters, digits and inner dashes, such as find-a-venue",
                one_line(text, 60)
            )
        })
    }
}

/// The name of a namespace or a class in a cluster.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct ObjectName(String);

impl FromStr for ObjectName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let is_inner = |c: char| c == '-' || c == '.';
        let fits = (1..=253).contains(&text.len())
            && text
                .chars()
                .all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || is_inner(c))
            && text.trim_matches(is_inner) == text;
        fits.then(|| Self(text.to_owned())).ok_or_else(|| {
            format!(
                "`{}` is not a name in Kubernetes. Use small letters, digits and inner dashes",
                one_line(text, 60)
            )
        })
    }
}

impl fmt::Display for ObjectName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// A container image as an engine names it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct ImageName(String);

impl FromStr for ImageName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let fits = text.starts_with(|c: char| c.is_ascii_alphanumeric())
            && text.chars().all(|c| c.is_ascii_alphanumeric() || "._-/:@".contains(c));
        fits.then(|| Self(text.to_owned())).ok_or_else(|| {
            format!(
                "`{}` is not the name of an image. Write one such as debian:12",
                one_line(text, 80)
            )
        })
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

impl fmt::Display for ImageName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

crate::string_form!(Target);
crate::string_form!(Name);
crate::string_form!(ObjectName);
crate::string_form!(ImageName);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_reads_back_and_cannot_be_an_option_of_ssh() {
        for (text, shown) in [
            ("local", "local"),
            ("vps", "ssh://vps"),
            ("ssh://local", "ssh://local"),
            ("deploy@vps.test:2222", "ssh://deploy@vps.test:2222"),
            ("ssh://root@[2001:db8::1]/", "ssh://root@[2001:db8::1]"),
        ] {
            assert_eq!(text.parse::<Target>().unwrap().to_string(), shown);
        }
        for bad in [
            "",
            "-oProxyCommand=x",
            "ssh://a@-b",
            "tcp://vps",
            "vps:0",
            "a b",
            "ssh://u:secret@vps",
            "vps/path",
        ] {
            assert!(bad.parse::<Target>().is_err(), "{bad}");
        }
    }

    #[test]
    fn a_clusters_context_may_hold_anything_and_its_namespace_may_not() {
        let text = "kube://arn:aws:eks:eu-west-2:1:cluster/prod/agents";
        let (context, namespace) = (
            "arn:aws:eks:eu-west-2:1:cluster/prod".to_owned(),
            "agents".parse().unwrap(),
        );
        assert_eq!(text.parse(), Ok(Target::Kube { context, namespace }));
        assert_eq!(text.parse::<Target>().unwrap().to_string(), text);
        for bad in [
            "kube://prod",
            "kube:///agents",
            "kube://prod/Agents",
            "kube://prod/--all",
            "kube://prod/a b",
        ] {
            assert!(bad.parse::<Target>().is_err(), "{bad}");
        }
    }
}
