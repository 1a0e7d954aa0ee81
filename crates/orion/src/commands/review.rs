//! `orion review` and `orion report`.

use std::io::{self, BufWriter, Write};

use crate::error::Result;
use orion_context::Context;
use orion_journal::{RunRecord, Status, Tally};
use orion_policy::{
    config::Config,
    text::{count, one_line, printable_lines},
};
use orion_ticket::history;
use orion_ticket::recovery::recover_lost_run;
use orion_workspace::{Change, Commit, FileChange, Flag, Ticket};
use serde_json::json;

use super::open;
use crate::{
    cli::{Report, Review},
    live,
    output::{Card, print, print_json, say},
    page, summary,
};

/// Everything that is known of a ticket's work.
pub struct Findings {
    pub ticket: Ticket,
    pub runs: Vec<RunRecord>,
    pub status: Option<Status>,
    /// Over all of its runs.
    pub tally: Tally,
    pub commits: Vec<Commit>,
    pub files: Vec<FileChange>,
    pub flags: Vec<Flag>,
    pub dirt: Option<Vec<Change>>,
}

fn gather(project: Option<&str>, key: &str) -> Result<(Context, Findings)> {
    let key = key.parse()?;
    let (context, scope) = open(project, Some(&key), Config::default())?;
    let ticket = recover_lost_run(&context, scope.ticket(&key)?)?;
    let journal = ticket.project.journal();
    let mut runs = orion_journal::runs(&journal)?;
    // An earlier ticket of this name may have been pruned.
    runs.retain(|run| {
        key.matches(&run.key) && run.started >= ticket.state.created - std::time::Duration::from_millis(1)
    });
    let mut tally = Tally::default();
    runs.iter().try_for_each(|run| tally.add_run(&journal, &run.id))?;
    let range = ticket.range(&context.git)?;
    let (files, flags) = (
        range.files()?,
        range.flags(&context.policy.filesystem)?.into_iter().collect(),
    );
    let dirt = history::uncommitted_changes(&context, &ticket)
        .inspect_err(|error| say(&format!("warning: {error}")))
        .ok();
    let (status, commits) = (
        runs.last().map(|run| history::status(&ticket.project, run)),
        ticket.commits(&context.git)?,
    );
    Ok((
        context,
        Findings {
            ticket,
            runs,
            status,
            tally,
            commits,
            files,
            flags,
            dirt,
        },
    ))
}

pub fn review(project: Option<&str>, arguments: &Review) -> Result<u8> {
    let (
        context,
        Findings {
            ticket,
            status,
            tally,
            commits,
            files,
            flags,
            dirt,
            ..
        },
    ) = gather(project, &arguments.key)?;
    let (key, refusals) = (ticket.key(), summary::refusals(ticket.key(), &tally));
    let patch = arguments
        .diff
        .then(|| ticket.range(&context.git)?.patch())
        .transpose()?;
    if arguments.format.json {
        let patch = patch.map(|lines| lines.map(|line| line + "\n").collect::<String>());
        print_json(&json!({
            "key": key, "branch": key.branch(), "status": status, "commits": commits, "files": files, "flags": flags, "dirt": dirt,
            "kept": ticket.state.stray, "refusals": refusals, "tokens": tally.tokens, "last_words": tally.last_words, "patch": patch,
        }))?;
        return Ok(0);
    }
    let sum = |lines: fn(&FileChange) -> Option<u64>| files.iter().filter_map(lines).sum::<u64>();
    let (changed, state) = (
        count(files.len() as u64, "file"),
        status.map_or("not run", Status::as_str),
    );
    let mut card = Card::new(format!(
        "{key} ({state}): {}, {changed}, +{} -{}",
        count(commits.len() as u64, "commit"),
        sum(|it| it.added),
        sum(|it| it.removed)
    ));
    tally
        .last_words
        .iter()
        .for_each(|words| card.row("said", one_line(words, 300)));
    card.rows(
        "commits",
        commits
            .iter()
            .map(|commit| format!("{} {}", commit.id.short(), commit.subject)),
        30,
    );
    let size = |file: &FileChange| {
        file.added
            .zip(file.removed)
            .map_or("binary".to_owned(), |(added, removed)| format!("+{added} -{removed}"))
    };
    card.rows(
        "files",
        files.iter().map(|file| format!("{:<12} {}", size(file), file.path)),
        40,
    );
    card.rows(
        "flags",
        flags
            .iter()
            .map(|flag| format!("{}: {} {}", flag.risk, flag.path, flag.risk.why())),
        usize::MAX,
    );
    card.rows(
        "dirt",
        dirt.iter()
            .flatten()
            .map(|change| format!("{} {}", change.status, change.path))
            .collect::<Vec<_>>()
            .iter(),
        20,
    );
    card.rows("kept", ticket.state.stray.iter(), 20);
    card.rows("refused", refusals.iter(), 20);
    if tally.tokens.counted() > 0 {
        card.row("tokens", live::tokens(&tally.tokens));
    }
    card.row(
        "next",
        format!(
            "orion take {key}{}",
            project
                .map(|_| format!(" --project {}", ticket.project.name()))
                .unwrap_or_default()
        ),
    );
    print(card.text())?;
    let mut out = BufWriter::new(io::stdout().lock());
    patch
        .into_iter()
        .flatten()
        .try_for_each(|line| writeln!(out, "{}", printable_lines(&line)))?;
    Ok(out.flush().map(|()| 0)?)
}

pub fn report(project: Option<&str>, arguments: &Report) -> Result<u8> {
    let (context, findings) = gather(project, &arguments.key)?;
    let (ticket, html) = (
        &findings.ticket,
        page::ticket::render(&findings, findings.ticket.range(&context.git)?.patch()?)?,
    );
    page::deliver(
        &html,
        arguments,
        ticket
            .project
            .dir()
            .join(format!(".orion/report-{}.html", ticket.key())),
    )
}
