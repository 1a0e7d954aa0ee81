//! `orion run`.

use orion_journal::Status;
use orion_policy::{
    config::{Config, LimitsConfig, NetworkConfig},
    text::count,
    units::elapsed,
};
use orion_run::{Outcome, Request, Result, Work, made_up_key};

use super::{open, parse_key};
use crate::{
    cli::{Overrides, Run},
    output::{Card, say},
};

pub fn command(project: Option<&str>, arguments: Run) -> Result<u8> {
    let key = parse_key(arguments.key.as_deref())?;
    let (context, scope) = open(project, key.as_ref(), arguments.overrides.into())?;
    let key = key.map_or_else(|| made_up_key().inspect(|key| say(&format!("new ticket {key}"))), Ok)?;
    let request =
        Request { key, work: Work::Command(arguments.command), stage: arguments.stage, actor: arguments.actor };
    Ok(report(&orion_run::run(context, &scope, request)?))
}

impl From<Overrides> for Config {
    fn from(Overrides { allow, timeout, publish, host_port }: Overrides) -> Self {
        Self {
            network: NetworkConfig { allow, publish, host_ports: host_port, ..NetworkConfig::default() },
            limits: LimitsConfig { timeout, ..LimitsConfig::default() },
            ..Self::default()
        }
    }
}

/// Says what happened, and returns the exit status.
pub fn report(outcome: &Outcome) -> u8 {
    let Outcome { ticket, end, tally, .. } = outcome;
    let (key, took, exit) = (ticket.key(), elapsed(outcome.elapsed), end.exit.unwrap_or(orion_run::EXIT_REFUSED));
    let mut card = Card::new(match end.status {
        Status::Done => format!("{key} finished in {took}"),
        Status::Tripped => format!("{key} was stopped at a limit after {took}"),
        Status::Interrupted => format!("{key} was interrupted after {took}"),
        _ => format!("{key} failed with status {exit} after {took}"),
    });
    end.reason.iter().for_each(|reason| card.row("reason", reason));

    let handback = tally.handback.clone().unwrap_or_default();
    let commits =
        if handback.commits == 0 { "no new commits".to_owned() } else { count(handback.commits, "new commit") };
    card.row("branch", format!("{}, {commits}", key.branch()));
    card.rows("kept", handback.kept.iter().map(|kept| format!("commits on {}, as {}", kept.found, kept.reference)), 5);
    let dirt = outcome.dirt.as_ref().map_or(0, Vec::len);
    if dirt > 0 {
        card.row("worktree", format!("{}, kept for the next run", count(dirt as u64, "uncommitted change")));
    }
    if tally.connections + tally.refused > 0 {
        let hosts = count(tally.hosts.len() as u64, "host");
        card.row(
            "network",
            format!("{} to {hosts}, {} refused", count(tally.connections, "connection"), tally.refused),
        );
    }
    let times = |count: u64| if count > 1 { format!("({count} times) ") } else { String::new() };
    card.rows(
        "refused",
        tally.refusals.iter().map(|it| format!("{}{}", times(it.count), it.message.as_deref().unwrap_or(&it.rule))),
        5,
    );
    if tally.refusals.len() > 5 {
        card.row("next", format!("orion log {key} --denied"));
    } else if handback.commits > 0 || dirt > 0 || !handback.kept.is_empty() {
        card.row("next", format!("orion sandbox {key}"));
    }
    say(card.text());
    exit
}
