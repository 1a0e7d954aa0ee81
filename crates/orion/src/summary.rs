//! What a run did, in a few lines.

use orion_journal::{Status, Tally};
use orion_policy::{
    TicketKey,
    text::{count, one_line},
    units::elapsed,
};
use orion_ticket::Outcome;

use crate::{live, output::Card};

const MAX_ROWS: usize = 5;

pub fn of_outcome(outcome: &Outcome) -> Card {
    let Outcome { ticket, end, tally, .. } = outcome;
    let (key, took) = (ticket.key(), elapsed(outcome.elapsed));
    let mut card = Card::new(match end.status {
        Status::Done => format!("{key} finished in {took}"),
        Status::Tripped => format!("{key} was stopped at a limit after {took}"),
        Status::Interrupted => format!("{key} was interrupted after {took}"),
        _ => format!("{key} failed with status {} after {took}", end.exit.unwrap_or_default()),
    });
    end.reason.iter().for_each(|reason| card.row("reason", reason));

    let handback = tally.handback.clone().unwrap_or_default();
    let commits = if handback.commits == 0 {
        "no new commits".to_owned()
    } else {
        count(handback.commits, "new commit")
    };
    card.row("branch", format!("{}, {commits}", key.branch()));
    card.rows("kept", handback.kept.iter(), MAX_ROWS);
    let dirt = outcome.uncommitted_changes.as_ref().map_or(0, Vec::len);
    if dirt > 0 {
        card.row(
            "worktree",
            format!("{}, kept for the next run", count(dirt as u64, "uncommitted change")),
        );
    }
    if tally.tool_calls + tally.tokens.counted() > 0 {
        card.row(
            "tools",
            format!("{}, {} blocked", count(tally.tool_calls, "call"), tally.blocked.len()),
        );
        card.row("tokens", live::tokens(&tally.tokens));
    }
    if tally.connections + tally.refused > 0 {
        let hosts = count(tally.hosts.len() as u64, "host");
        card.row(
            "network",
            format!(
                "{} to {hosts}, {} refused",
                count(tally.connections, "connection"),
                tally.refused
            ),
        );
    }
    let refusals = refusals(key, tally);
    card.rows("refused", refusals.iter(), MAX_ROWS);
    if outcome.on_hold {
        card.row("next", format!("orion reset {key}"));
    } else if refusals.len() > MAX_ROWS {
        card.row("next", format!("orion log {key} --denied"));
    } else if handback.commits > 0 || dirt > 0 || !handback.kept.is_empty() {
        card.row("next", format!("orion review {key}"));
    }
    card
}

/// Each different refusal, with the command that would permit it.
pub fn refusals(key: &TicketKey, tally: &Tally) -> Vec<String> {
    let tools = tally.blocked.iter().map(|call| {
        let rule = call.rule.as_deref().unwrap_or_default();
        match &call.approval {
            Some(id) => {
                format!(
                    "`{}` by {rule}. To permit it once: orion approve {key} {id}",
                    one_line(&call.subject, 80)
                )
            }
            None => format!(
                "{} by {rule}: {}",
                call.tool,
                call.message.as_deref().unwrap_or_default()
            ),
        }
    });
    let times = |count: u64| {
        if count > 1 {
            format!("({count} times) ")
        } else {
            String::new()
        }
    };
    tools
        .chain(
            tally
                .refusals
                .iter()
                .map(|it| format!("{}{}", times(it.count), it.message.as_deref().unwrap_or(&it.rule))),
        )
        .collect()
}
