//! The verdict on one host or path, with its rule and where that comes from.

use std::path::{Path, PathBuf};

use orion_host::locate;
use orion_policy::{
    Endpoint, Host, Origin,
    mounts::{Source, View},
    network::{Permit, Refusal},
    paths::PathRules,
};
use serde::Serialize;

use crate::{Context, Result, Scope};

#[derive(Debug, Serialize)]
pub struct Explanation {
    pub subject: String,
    /// `allowed` or `denied` for a host; `writable`, `read-only`, `protected` or `hidden` for a path.
    pub verdict: &'static str,
    pub rule: String,
    pub origin: String,
    pub message: String,
}

/// No name is looked up, so the addresses that one resolves to are judged only when a run connects.
pub fn host(context: &Context, to: &Endpoint) -> Explanation {
    let network = &context.policy.network;
    let verdict = network.judge(&to.host, to.port).and_then(|permit| match to.host {
        Host::Ip(ip) => network.judge_address(&permit, ip, to.port, &[]).map(|()| permit),
        Host::Name(_) => Ok(permit),
    });
    let let_in = network
        .host_ports
        .iter()
        .find(|port| port.value == to.port && verdict == Err(Refusal::Loopback));
    let origin = match &verdict {
        Ok(Permit::Listed(entry)) | Err(Refusal::Denied(entry)) => &entry.origin,
        Ok(Permit::PublicMode) | Err(Refusal::Off(_) | Refusal::NotListed) => &network.mode.origin,
        Err(_) => let_in.map_or(&Origin::Default, |port| &port.origin),
    };
    let (verdict, rule, message) = match &verdict {
        _ if let_in.is_some() => ("allowed", "host-port", format!("{to} is let in by network.host_ports")),
        Ok(permit) => (
            "allowed",
            permit.code(),
            format!("{to} is allowed because {}", permit.explain()),
        ),
        Err(refusal) => ("denied", refusal.code(), refusal.explain(&to.host, Some(to.port))),
    };
    Explanation {
        subject: to.to_string(),
        verdict,
        rule: rule.to_owned(),
        origin: origin.to_string(),
        message,
    }
}

/// `path` is absolute.
pub fn path(context: &Context, scope: Option<&Scope>, path: &Path) -> Result<Explanation> {
    let real: PathBuf = path
        .ancestors()
        .find_map(|known| Some(known.canonicalize().ok()?.join(path.strip_prefix(known).ok()?)))
        .unwrap_or_default();
    let explain = |verdict, rule: &dyn ToString, origin: &dyn ToString, message: &str| {
        let (subject, rule, origin) = (path.display().to_string(), rule.to_string(), origin.to_string());
        Ok(Explanation {
            message: format!("{subject} {message}"),
            subject,
            verdict,
            rule,
            origin,
        })
    };
    let in_checkout = scope.and_then(|scope| {
        real.strip_prefix(&scope.checkout.as_ref()?.root)
            .ok()
            .map(Path::to_owned)
    });
    let in_worktree = || {
        scope.and_then(|scope| {
            Some(
                real.strip_prefix(scope.project.worktrees())
                    .ok()?
                    .iter()
                    .skip(1)
                    .collect(),
            )
        })
    };
    if let Some(inner) = in_worktree().or(in_checkout) {
        let rules = PathRules::new(&context.policy.filesystem).map_err(std::io::Error::other)?;
        return match (rules.secret(&inner), rules.protected(&inner)) {
            (Some(rule), _) => explain(
                "hidden",
                &rule.value,
                &rule.origin,
                "is a secret, left out of every worktree. To bring it back, add it to filesystem.reveal",
            ),
            (_, Some(rule)) => explain(
                "protected",
                &rule.value,
                &rule.origin,
                "is protected: agents are refused edits, and taking a change to it needs --accept-protected",
            ),
            _ => explain(
                "writable",
                &"worktree",
                &Origin::Default,
                "is the ticket's own copy in its worktree, if it is committed or named in .worktreeinclude",
            ),
        };
    }
    let view = View::of_host(&context.machine, &context.policy.filesystem, &locate)?;
    let guarded = view
        .hidden
        .iter()
        .any(|hidden| real.starts_with(hidden) && *hidden != context.machine.home)
        || real == context.machine.home;
    match view.covering(&real).map(|mount| (&mount.source, mount)) {
        Some((Source::ReadOnly(_), mount)) => explain(
            "read-only",
            &mount.at.display(),
            &mount.reason,
            "is shown read-only. To let runs change it, add it to filesystem.write",
        ),
        Some((Source::Writable(_), mount)) => {
            explain("writable", &mount.at.display(), &mount.reason, "is shown writable")
        }
        _ if guarded => explain(
            "hidden",
            &"guarded",
            &Origin::Default,
            "holds credentials, Orion's state or a path in filesystem.hide, and no setting shows it",
        ),
        _ if orion_policy::mounts::is_reserved(&real) => explain(
            "hidden",
            &"reserved",
            &Origin::Default,
            "is the host's. The sandbox has its own",
        ),
        _ => explain(
            "hidden",
            &"not-shown",
            &Origin::Default,
            "is not in the sandbox. To show it, add it to filesystem.read",
        ),
    }
}
