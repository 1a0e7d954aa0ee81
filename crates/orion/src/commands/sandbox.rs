//! `orion sandbox`.

use std::{io::Write, os::unix::ffi::OsStrExt, path::Path};

use crate::error::Error;
use crate::error::Result;
use orion_context::Context;
use orion_context::Scope;
use orion_host::{Operator, which};
use orion_policy::text::count;
use orion_ticket::RunKind;
use orion_ticket::RunRequest;
use orion_ticket::history;
use orion_ticket::recovery::recover_lost_run;
use orion_workspace::{Origin, Project, Ticket};
use serde_json::{Value, json};

use super::{open, parse_key, run::conclude};
use crate::{
    cli::Sandbox,
    output::{Card, local_time, print, print_json, say, table, talk},
};

pub fn command(project: Option<&str>, arguments: Sandbox) -> Result<u8> {
    let key = parse_key(arguments.key.as_deref())?;
    if arguments.path {
        let scope = Scope::find(&Operator::current()?, project, key.as_ref())?;
        let path = key.map_or_else(
            || Ok(scope.project.repo()),
            |key| scope.ticket(&key).map(|ticket| ticket.worktree()),
        )?;
        Context::unconfigured(Operator::current()?, Some(&scope), talk()).ensure_workspace(&scope)?;
        std::io::stdout().write_all(&[path.as_os_str().as_bytes(), b"\n"].concat())?;
        return Ok(0);
    }
    let Some(key) = key else {
        return list(project, arguments.json);
    };
    let (mut context, scope) = open(project, Some(&key), arguments.overrides.into())?;
    let ticket = scope.ticket(&key)?;
    if arguments.shell {
        let request = RunRequest {
            actor: Some("shell".to_owned()),
            ..RunRequest::new(key, RunKind::Shell)
        };
        return Ok(conclude(&orion_ticket::run(&mut context, &scope, request)?));
    }
    let ticket = recover_lost_run(&context, ticket.clone()).unwrap_or_else(|error| {
        say(&format!("warning: {error}"));
        ticket
    });
    if arguments.code {
        open_editor(&context, &ticket.worktree())
    } else {
        show(&context, &ticket, arguments.json)
    }
}

fn list(project: Option<&str>, json: bool) -> Result<u8> {
    let operator = Operator::current()?;
    let projects = match Scope::chosen(&operator, project)? {
        Some(scope) => Some(scope.project).into_iter().filter(Project::exists).collect(),
        None => Project::all(&operator.orion_home)?,
    };
    let described: Vec<Value> = projects.iter().map(describe).collect::<Result<_>>()?;
    if json {
        return print_json(&described).map(|()| 0);
    }
    if described.is_empty() {
        print("No tickets yet. Start one with: orion run KEY -- COMMAND")?;
    }
    for project in &described {
        let text = |value: &Value| value.as_str().unwrap_or("-").to_owned();
        let mut card = Card::new(text(&project["project"]));
        for (label, field) in [("idea", "idea"), ("from", "origin"), ("clone", "repo")] {
            project[field]
                .as_str()
                .into_iter()
                .for_each(|value| card.row(label, value));
        }
        let tickets = project["tickets"].as_array().into_iter().flatten();
        let rows: Vec<Vec<String>> = tickets
            .map(|ticket| ["key", "status", "worktree"].map(|field| text(&ticket[field])).into())
            .collect();
        print(&format!("{}\n{}", card.text(), table(&rows, "    ")))?;
    }
    Ok(0)
}

fn describe(project: &Project) -> Result<Value> {
    let (task, runs) = (project.task()?, history::latest_runs(project)?);
    let origin = match task.origin {
        Origin::Checkout { path } => Some(path.to_string_lossy().into_owned()),
        Origin::Url { url } => Some(url),
        Origin::New => None,
    };
    let ticket = |ticket: &Ticket| {
        let status = runs
            .get(&ticket.key().folded())
            .map(|run| history::status(project, run));
        json!({"key": ticket.key(), "branch": ticket.key().branch(), "status": status, "worktree": ticket.worktree().to_string_lossy()})
    };
    let tickets: Vec<Value> = project.tickets()?.iter().map(ticket).collect();
    Ok(
        json!({"project": project.name(), "idea": task.idea, "origin": origin, "repo": project.repo().to_string_lossy(), "tickets": tickets}),
    )
}

fn show(context: &Context, ticket: &Ticket, json: bool) -> Result<u8> {
    let (key, state) = (ticket.key(), &ticket.state);
    let run = history::latest_runs(&ticket.project)?.remove(&key.folded());
    let status = run.as_ref().map(|run| history::status(&ticket.project, run));
    let (commits, dirt) = (
        ticket.commits(&context.git)?,
        history::uncommitted_changes(context, ticket),
    );
    if json {
        print_json(&json!({
            "project": ticket.project.name(), "key": key, "status": status, "branch": key.branch(), "base": state.base,
            "base_branch": state.base_branch, "worktree": ticket.worktree().to_string_lossy(), "commits": commits,
            "dirt": dirt.inspect_err(|error| say(&format!("warning: {error}"))).ok(), "kept": state.stray, "checked_out": state.checked_out,
        }))?;
        return Ok(0);
    }
    let mut card = Card::new(format!("{key} in {}", ticket.project.name()));
    if let (Some(run), Some(status)) = (run, status) {
        card.row(
            "last run",
            format!(
                "{status}: {} at {}",
                run.start.actor,
                local_time(run.started, "%Y-%m-%d %H:%M")
            ),
        );
    }
    card.row("worktree", ticket.worktree().display());
    let from = state.base_branch.as_deref().unwrap_or(state.base.short());
    card.row(
        "branch",
        format!(
            "{}, {} since {from}",
            key.branch(),
            count(commits.len() as u64, "commit")
        ),
    );
    ticket.elsewhere().iter().for_each(|note| card.row("note", note));
    card.rows(
        "commits",
        commits
            .iter()
            .map(|commit| format!("{} {}", commit.id.short(), commit.subject)),
        20,
    );
    card.rows("kept", state.stray.iter(), 20);
    match dirt {
        Ok(dirt) if dirt.is_empty() => card.row("dirt", "none"),
        Ok(dirt) => card.rows(
            "dirt",
            dirt.iter().map(|change| format!("{} {}", change.status, change.path)),
            20,
        ),
        Err(error) => card.row("dirt", format!("unknown: {error}")),
    }
    print(card.text()).map(|()| 0)
}

fn open_editor(context: &Context, worktree: &Path) -> Result<u8> {
    let missing = || {
        Error::Refused(format!(
            "VS Code (`code`) is not on your PATH. Open this folder in your editor: {}",
            worktree.display()
        ))
    };
    let editor = ["code", "code-insiders", "codium"]
        .iter()
        .find_map(|name| which(&context.machine, name))
        .ok_or_else(missing)?;
    say("a run wrote these files. Open them in Restricted Mode: a trusted folder can start its own tasks");
    let path = std::env::join_paths(&context.machine.path).unwrap_or_default();
    let status = std::process::Command::new(editor)
        .arg(worktree)
        .current_dir("/")
        .env("PATH", path)
        .status()?;
    if status.success() {
        Ok(0)
    } else {
        Err(Error::Refused(format!(
            "VS Code ended with {status}. Open {} by hand",
            worktree.display()
        )))
    }
}
