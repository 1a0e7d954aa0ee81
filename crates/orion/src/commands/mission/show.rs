//! `orion mission list` and `orion mission status`.

use std::{collections::BTreeSet, time::Duration};

use crate::error::Result;
use jiff::{SignedDuration, Timestamp};
use orion_context::Context;
use orion_host::Operator;
use orion_mission::{
    operator::{Missions, index},
    record::Phase,
    status::Status,
};
use orion_policy::{
    config::MissionConfig,
    target::Target,
    text::{count, one_line},
    units::elapsed,
};
use serde::Serialize;

use crate::{
    cli::{
        Format,
        mission::{List, Show},
    },
    output::{Card, print, print_json, say, table, talk},
};

/// The runner asks for work at least every half minute.
const SILENT: SignedDuration = SignedDuration::from_secs(90);

#[derive(Serialize)]
pub struct Row {
    pub host: Target,
    /// Whether its gateway's container runs.
    pub running: bool,
    pub needs_attention: bool,
    pub next: String,
    #[serde(flatten)]
    pub status: Status,
}

impl Row {
    pub fn new(missions: &Missions<'_>, mut status: Status, running: bool) -> Self {
        let is_silent = status
            .runner_seen
            .is_some_and(|seen| Timestamp::now().duration_since(seen) > SILENT);
        let is_down = status.status == Phase::Running && (!running || is_silent);
        if is_down {
            (status.status, status.working) = (Phase::Stopped, Vec::new());
            status.reason = Some("a container of it is not running, although Orion did not stop it".to_owned());
        }
        let needs_attention = is_down
            || matches!(
                status.status,
                Phase::New | Phase::Parked | Phase::Unfinished | Phase::Unconfirmed
            );
        Self {
            host: missions.engine.target().clone(),
            running,
            needs_attention,
            next: status.next_command(),
            status,
        }
    }

    pub fn card(&self) -> Card {
        let Self { status, host, .. } = self;
        let mut card = Card::new(format!(
            "{} {} (mission on {})",
            status.name,
            status.headline(),
            host.describe()
        ));
        status.reason.iter().for_each(|reason| card.row("reason", reason));
        card.row("goal", one_line(&status.goal, 200));
        card.rows("waits for", status.waiting_for.iter(), 10);
        status
            .evidence
            .iter()
            .for_each(|evidence| card.row("reply", one_line(&evidence.citation.quote, 240)));
        status
            .last_words
            .iter()
            .for_each(|words| card.row("claims", one_line(words, 240)));
        card
    }
}

pub fn one(row: &Row, format: &Format) -> Result<()> {
    if format.json {
        return print_json(row);
    }
    let (mut card, status) = (row.card(), &row.status);
    card.row("model", &status.model);
    if let Some(limits) = status.limits {
        let used = elapsed(Duration::from_secs(status.seconds_used));
        card.row(
            "limits",
            format!(
                "{} and {} tokens; used {used} and {}",
                limits.timeout,
                limits.max_tokens,
                status.tokens.counted()
            ),
        );
    }
    let counts = [
        (status.receipts, "receipt"),
        (status.unread_messages, "unread message"),
        (status.recoveries as usize, "fresh conversation"),
    ];
    let counts: Vec<String> = counts
        .iter()
        .filter(|(number, _)| *number > 0)
        .map(|(number, noun)| count(*number as u64, noun))
        .collect();
    if !counts.is_empty() {
        card.row("record", counts.join(", "));
    }
    card.row("next", &row.next);
    print(card.text())
}

pub fn status(missions: &Missions<'_>, Show { mission, format }: &Show) -> Result<()> {
    let running = missions.get(&mission.name).map_err(super::lift)?.running;
    one(
        &Row::new(missions, missions.status(&mission.name).map_err(super::lift)?, running),
        format,
    )
}

/// One damaged mission must not hide the others.
fn rows(missions: &Missions<'_>) -> Result<Vec<Row>> {
    let row = |found: orion_engine::FoundCell| {
        let unreadable = |error: orion_mission::operator::Error| Status {
            name: found.id.name.to_string(),
            status: Phase::Parked,
            reason: Some(error.to_string()),
            ..Status::default()
        };
        Row::new(
            missions,
            missions.status(&found.id.name).unwrap_or_else(unreadable),
            found.running,
        )
    };
    Ok(missions.all().map_err(super::lift)?.into_iter().map(row).collect())
}

pub fn list(project: Option<&str>, List { place, format }: &List) -> Result<u8> {
    let context = super::load(project, place, MissionConfig::default())?;
    let rows = rows(&super::connect(&context)?)?;
    let line = |Row { status, .. }: &Row| {
        vec![
            status.name.clone(),
            status.headline().to_owned(),
            count(status.tokens.counted(), "token"),
            one_line(&status.goal, 70),
        ]
    };
    match rows[..] {
        _ if format.json => print_json(&rows),
        [] => print("No missions here. Start one with: orion mission start NAME \"GOAL\""),
        _ => print(&table(&rows.iter().map(line).collect::<Vec<_>>(), "")),
    }
    .map(|()| 0)
}

/// The missions of each engine on which this machine has started one.
pub fn everywhere(operator: Operator) -> Vec<Row> {
    let hosts: BTreeSet<Target> = index::all(&operator).into_iter().map(|known| known.host).collect();
    if hosts.is_empty() {
        return Vec::new();
    }
    let context = Context::unconfigured(operator, None, talk());
    let of_host = |host: &Target| {
        let found = context
            .engine(host)
            .map_err(crate::error::Error::from)
            .and_then(|engine| {
                rows(&Missions {
                    engine,
                    operator: &context.operator,
                    say: &say,
                })
            });
        found
            .inspect_err(|error| {
                say(&format!(
                    "warning: the missions on {} are not shown: {error}",
                    host.describe()
                ))
            })
            .unwrap_or_default()
    };
    hosts
        .iter()
        .flat_map(of_host)
        .map(|row| Row {
            next: format!("{} --host {}", row.next, row.host),
            ..row
        })
        .collect()
}
