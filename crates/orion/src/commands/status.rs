//! `orion status`.

use crate::error::Result;
use orion_context::Context;
use orion_context::Scope;
use orion_host::Operator;
use orion_journal::{RunRecord, Status, Usage, questions::Questions};
use orion_mission::record::Phase;
use orion_policy::{
    TicketKey,
    text::{count, one_line},
};
use orion_run::Hold;
use orion_ticket::history;
use orion_ticket::recovery::recover_lost_run;
use orion_workspace::{Project, Ticket};
use serde::Serialize;

use super::mission;
use crate::{
    cli::Format,
    output::{Card, local_time, print, print_json, say, talk},
    summary,
};

#[derive(Serialize)]
struct Row {
    kind: &'static str,
    /// A mission has its engine here.
    project: String,
    key: TicketKey,
    status: Status,
    needs_attention: bool,
    actor: String,
    /// When the run ended, or else when it started.
    at: jiff::Timestamp,
    reason: Option<String>,
    last_words: Option<String>,
    commits: usize,
    tokens: Usage,
    refusals: Vec<String>,
    next: String,
    /// What the latest run has asked of the operator.
    questions: Questions,
    /// Where a live run takes requests, while a process on this machine has it.
    control_socket: Option<String>,
    /// What `orion mission status --json` prints.
    #[serde(skip_serializing_if = "Option::is_none")]
    mission: Option<mission::Row>,
}

pub fn command(project: Option<&str>, format: &Format) -> Result<u8> {
    let operator = Operator::current()?;
    let here = Scope::chosen(&operator, project)?.map(|scope| scope.project);
    let projects = Project::all(&operator.orion_home)?
        .into_iter()
        .filter(|it| project.is_none() || here.as_ref() == Some(it));
    let mut rows = Vec::new();
    for project in projects {
        // One damaged project must not hide the others.
        match rows_of(&project, here.as_ref() == Some(&project)) {
            Ok(found) => rows.extend(found),
            Err(error) => say(&format!("warning: {}: {error}", project.name())),
        }
    }
    rows.extend(
        project
            .is_none()
            .then(|| mission::everywhere(operator))
            .into_iter()
            .flatten()
            .filter_map(of_mission),
    );
    rows.sort_by_key(|row| {
        (
            !row.needs_attention,
            row.status == Status::Done,
            std::cmp::Reverse(row.at),
        )
    });
    if format.json {
        return print_json(&rows).map(|()| 0);
    }
    if rows.is_empty() {
        print("No tickets yet. Start one with: orion run KEY --agent claude \"PROMPT\"")?;
    }
    for row in &rows {
        if let Some(mut card) = row.mission.as_ref().map(mission::Row::card) {
            card.row("next", &row.next);
            print(card.text())?;
            continue;
        }
        let (commits, when) = (count(row.commits as u64, "commit"), local_time(row.at, "%b %-d %H:%M"));
        let mut card = Card::new(format!(
            "{} {}, {commits} ({}, {}, {when})",
            row.key, row.status, row.project, row.actor
        ));
        row.reason.iter().for_each(|reason| card.row("reason", reason));
        row.last_words
            .iter()
            .for_each(|words| card.row("said", one_line(words, 240)));
        card.rows("refused", row.refusals.iter(), 3);
        card.row("next", &row.next);
        print(card.text())?;
    }
    Ok(0)
}

fn rows_of(project: &Project, is_here: bool) -> Result<Vec<Row>> {
    let scope = Scope::of(project.clone())?;
    let context = Context::load(Operator::current()?, Some(&scope), Default::default(), talk());
    let context = context
        .or_else(|_| Operator::current().map(|operator| Context::unconfigured(operator, Some(&scope), talk())))?;
    let tickets: Vec<Ticket> = project
        .tickets()?
        .into_iter()
        .filter_map(|ticket| match recover_lost_run(&context, ticket.clone()) {
            Ok(recovered) => Some(recovered),
            Err(orion_ticket::Error::Pruned { .. }) => None,
            Err(_) => Some(ticket),
        })
        .collect();
    let mut runs = history::latest_runs(project)?;
    tickets
        .iter()
        .filter_map(|ticket| Some(row(&context, ticket, runs.remove(&ticket.key().folded())?, is_here)))
        .collect()
}

fn row(context: &Context, ticket: &Ticket, run: RunRecord, is_here: bool) -> Result<Row> {
    let (project, key) = (&ticket.project, ticket.key());
    let (status, tally) = (history::status(project, &run), history::tally(project, &run)?);
    let (on_hold, refusals) = (Hold::of(ticket)?.is_some(), summary::refusals(key, &tally));
    let next = match (status, &tally.agent) {
        _ if on_hold => format!("reset {key}"),
        _ if status.is_live() => format!("log {key} --follow"),
        (Status::Done, _) => format!("review {key}"),
        (_, Some(agent)) if history::can_resume(&run) => format!("run {key} --agent {agent} --resume"),
        _ => format!("log {key}"),
    };
    let waiting_for = run
        .state
        .filter(|_| matches!(status, Status::Queued | Status::Waiting))
        .map(|state| state.reason);
    let mut control_socket = None;
    if history::is_supervised_here(project, key, &run.id) {
        let path = orion_run::control_socket_path(&context.operator.orion_home, &run.id);
        control_socket = Some(path.to_string_lossy().into_owned());
    }
    Ok(Row {
        kind: "ticket",
        control_socket,
        questions: tally.questions,
        mission: None,
        next: if is_here {
            format!("orion {next}")
        } else {
            format!("orion {next} --project {}", project.name())
        },
        project: project.name(),
        key: key.clone(),
        needs_attention: on_hold || !(status.is_live() || status == Status::Done) || !refusals.is_empty(),
        actor: run.start.actor,
        at: run.end.as_ref().map_or(run.started, |(at, _)| *at),
        reason: run.end.and_then(|(_, end)| end.reason).or(waiting_for),
        last_words: tally.last_words,
        commits: ticket.commits(&context.git)?.len(),
        tokens: tally.tokens,
        status,
        refusals,
    })
}

/// In a ticket's terms, so that what reads the list need not know of missions.
fn of_mission(row: mission::Row) -> Option<Row> {
    let mission = &row.status;
    Some(Row {
        kind: "mission",
        control_socket: None,
        questions: Questions::default(),
        project: row.host.to_string(),
        key: mission.name.parse().ok()?,
        status: match mission.status {
            Phase::Running if !mission.working.is_empty() => Status::Running,
            Phase::Running | Phase::Unconfirmed => Status::Waiting,
            Phase::New | Phase::Stopped => Status::Interrupted,
            Phase::Parked | Phase::Unfinished => Status::Failed,
            Phase::Completed => Status::Done,
        },
        needs_attention: row.needs_attention,
        actor: "pi".to_owned(),
        at: mission.created.unwrap_or_default(),
        reason: mission.reason.clone(),
        last_words: mission.last_words.clone(),
        commits: 0,
        tokens: mission.tokens,
        refusals: Vec::new(),
        next: row.next.clone(),
        mission: Some(row),
    })
}
