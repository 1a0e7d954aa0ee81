//! `orion trust` and `orion allow`.

use std::io::{self, IsTerminal};

use crate::error::Error;
use crate::error::Result;
use orion_context::Consent;
use orion_policy::{Origin, config::Config};

use super::open;
use crate::{
    cli::{Allow, Trust},
    output::{print, table},
};

pub fn trust(project: Option<&str>, arguments: &Trust) -> Result<u8> {
    let (context, scope) = open(project, None, Config::default())?;
    let file = scope.config_file();
    context.ensure_workspace(&scope)?;
    if arguments.revoke {
        Consent::update(&scope.project, |consent| consent.trusted = None)?;
        return print(&format!("{} is no longer trusted.", file.display())).map(|()| 0);
    }
    if context.widening.is_empty() {
        let state = if file.exists() {
            "widens nothing"
        } else {
            "does not exist"
        };
        return print(&format!("{} {state}, so there is nothing to trust.", file.display())).map(|()| 0);
    }
    let rows: Vec<Vec<String>> = context
        .widening
        .settings()
        .map(|setting| vec![setting.key.to_owned(), setting.value.clone()])
        .collect();
    print(&format!(
        "{} gives runs more than your own settings do:\n{}",
        file.display(),
        table(&rows, "  ")
    ))?;
    if !context.trusted && !arguments.yes && io::stdin().is_terminal() && !crate::ask::confirm("Trust these? [y/N] ")? {
        return print("Not trusted. Runs go on without them.").map(|()| 1);
    }
    Consent::update(&scope.project, |consent| {
        consent.trusted = Some(context.widening.hash())
    })?;
    print("Trusted, until one of these values changes.").map(|()| 0)
}

pub fn allow(project: Option<&str>, arguments: &Allow) -> Result<u8> {
    let (mut context, scope) = open(project, None, Config::default())?;
    let name = scope.project.name();
    if !arguments.remove {
        // A grant that could never take effect is refused with the rule that stands in its way.
        let network = &mut context.policy.network;
        network.allow(arguments.hosts.iter().cloned(), &Origin::Grant);
        for (pattern, host) in arguments.hosts.iter().map(|pattern| (pattern, pattern.sample_host())) {
            let verdicts: Vec<_> = pattern
                .allowed_ports()
                .iter()
                .map(|port| network.judge(&host, *port).map_err(|it| it.explain(&host, Some(*port))))
                .collect();
            if let (false, Some(Err(why))) = (verdicts.iter().any(Result::is_ok), verdicts.last()) {
                return Err(Error::Refused(format!(
                    "a grant for {pattern} would have no effect: {why}"
                )));
            }
        }
    }
    context.ensure_workspace(&scope)?;
    for host in &arguments.hosts {
        let was_granted = Consent::update(&scope.project, |consent| {
            let before = consent.grants.len();
            consent.grants.retain(|granted| granted != host);
            let was_granted = consent.grants.len() < before;
            consent.grants.extend((!arguments.remove).then(|| host.clone()));
            was_granted
        })?;
        if !arguments.remove {
            orion_ticket::steering::announce_grants(&context, &scope.project, std::slice::from_ref(host))?;
        }
        print(&match (arguments.remove, was_granted) {
            (false, _) => format!("Allowed {host} for {name}, also in tickets that are running."),
            (true, true) => format!("Took back the grant for {host} in {name}, from the next run on."),
            (true, false) => {
                return Err(Error::Refused(format!(
                    "{host} was never granted in {name}. See each host's origin with: orion policy"
                )));
            }
        })?;
    }
    Ok(0)
}
