//! `orion mission logs` and `orion mission attach`.

use std::{
    io::{self, IsTerminal, Write},
    sync::mpsc,
    time::Duration,
};

use crate::error::Error;
use crate::error::Result;
use orion_journal::{Event, Kind};
use orion_mission::{
    control::{LogKind, MissionRequest, TailMode},
    operator::{Missions, Tail},
    record::{Entry, Phase, Record},
};
use orion_policy::{target::Name, text::printable};
use rustyline::{DefaultEditor, ExternalPrinter};

use crate::{
    cli::mission::Logs,
    live,
    output::{local_time, say, terminal_safe_json},
    scrollback,
};

pub fn logs(
    missions: &Missions<'_>,
    Logs {
        mission,
        follow,
        network,
        format,
    }: &Logs,
) -> Result<()> {
    let began = follow
        .then(|| missions.status(&mission.name))
        .transpose()
        .map_err(super::lift)?
        .filter(|status| status.status == Phase::Running);
    let mut show = |raw: &[u8]| {
        let record = serde_json::from_slice::<Record>(raw).ok().filter(|_| !network);
        let connection = || {
            let event = serde_json::from_slice::<Event>(raw)
                .ok()
                .filter(|event| matches!(event.kind, Kind::Network(_) | Kind::State(_)))?;
            let (word, text) = live::describe(&event);
            Some(printable(&format!(
                "{} {word:<8} {text}",
                local_time(event.at, "%b %d %H:%M:%S")
            )))
        };
        let line = if format.json {
            Some(terminal_safe_json(&String::from_utf8_lossy(raw)))
        } else {
            record.as_ref().map_or_else(connection, scrollback::line)
        };
        line.map(|line| writeln!(io::stdout(), "{line}")).transpose()?;
        let is_an_end = |record: &Record| {
            matches!(
                record.entry,
                Entry::Stopped | Entry::Halted { .. } | Entry::Concluded(_)
            )
        };
        Ok(!record.is_some_and(|record| {
            is_an_end(&record) && began.as_ref().is_some_and(|status| record.seq >= status.records)
        }))
    };
    let kind = if *network { LogKind::Network } else { LogKind::Record };
    let mode = if began.is_some() {
        TailMode::Follow
    } else {
        TailMode::Once
    };
    each(
        missions.tail(&mission.name, kind, mode).map_err(super::lift)?,
        &mut show,
    )
}

/// Passes `show` the lines until it returns false.
fn each(mut tail: Tail, mut show: impl FnMut(&[u8]) -> io::Result<bool>) -> Result<()> {
    while let Some(line) = tail.next_line().map_err(super::lift)? {
        if !show(&line)? {
            break;
        }
    }
    tail.finish().map_err(super::lift)
}

enum Happened {
    Typed(String),
    Left,
    Lost(u64),
}

pub fn attach(missions: &Missions<'_>, name: &Name) -> Result<()> {
    if !io::stdin().is_terminal() || !io::stdout().is_terminal() {
        return Err(Error::Refused(format!(
            "attach needs a terminal. Without one, use: orion mission logs {name} --follow"
        )));
    }
    let mut shown = 0;
    each(
        missions
            .tail(name, LogKind::Record, TailMode::Once)
            .map_err(super::lift)?,
        |raw| {
            let Ok(record) = serde_json::from_slice::<Record>(raw) else {
                return Ok(true);
            };
            shown = record.seq + 1;
            scrollback::line(&record)
                .map_or(Ok(()), |line| writeln!(io::stdout(), "{line}"))
                .map(|()| true)
        },
    )?;
    say("attached. Enter sends what you type, and Ctrl-D leaves the mission running");

    let mut editor = DefaultEditor::new().map_err(io::Error::other)?;
    let (mut printer, (to_screen, lines), (report, events)) = (
        editor.create_external_printer().map_err(io::Error::other)?,
        mpsc::channel(),
        mpsc::channel(),
    );
    std::thread::spawn(move || {
        lines
            .into_iter()
            .try_for_each(|line: String| printer.print(line + "\n"))
    });
    let typed = report.clone();
    std::thread::spawn(move || {
        while let Ok(line) = editor.readline("> ") {
            let _ = typed.send(Happened::Typed(line));
        }
        let _ = typed.send(Happened::Left);
    });
    let follow = |mut shown: u64| {
        let (tail, to_screen, report) = (
            missions.tail(name, LogKind::Record, TailMode::Follow),
            to_screen.clone(),
            report.clone(),
        );
        std::thread::spawn(move || {
            let show = |raw: &[u8]| {
                if let Some(record) = serde_json::from_slice::<Record>(raw)
                    .ok()
                    .filter(|record| record.seq >= shown)
                {
                    shown = record.seq + 1;
                    let _ = scrollback::line(&record).map(|line| to_screen.send(line));
                }
                Ok(true)
            };
            let _ = tail.map(|tail| each(tail, show));
            // The gateway may be restarting, or the laptop may have slept.
            std::thread::sleep(Duration::from_secs(2));
            let _ = report.send(Happened::Lost(shown));
        });
    };
    follow(shown);
    for event in &events {
        match event {
            Happened::Typed(line) if line.trim().is_empty() => {}
            Happened::Typed(line) => {
                _ = missions
                    .request(name, MissionRequest::Send(line))
                    .map_err(|error| to_screen.send(printable(&format!("orion: not sent: {error}"))))
            }
            Happened::Lost(shown) => follow(shown),
            Happened::Left => break,
        }
    }
    say(&format!(
        "detached. Nothing was stopped; see: orion mission status {name}"
    ));
    Ok(())
}
