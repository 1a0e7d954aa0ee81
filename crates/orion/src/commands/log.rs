//! `orion log`.

use std::{
    io::{self, BufWriter, Write},
    time::Duration,
};

use crate::error::Result;
use orion_context::Scope;
use orion_host::Operator;
use orion_journal::{Event, Kind, Reader};
use orion_policy::{
    TicketKey,
    text::{count, printable},
};
use orion_workspace::{Lock, Project};

use super::parse_key;
use crate::{
    cli::Log,
    live::describe,
    output::{local_time, print, print_json, say, terminal_safe_json},
};

const POLL: Duration = Duration::from_millis(100);

pub fn command(project: Option<&str>, arguments: &Log) -> Result<u8> {
    let key = parse_key(arguments.key.as_deref())?;
    let scope = Scope::find(&Operator::current()?, project, key.as_ref())?;
    let wanted = |name: &str| key.as_ref().is_none_or(|key| key.matches(name));
    // A pruned ticket still has its record, and one that is being made has none yet.
    if let Some(key) = &key
        && Lock::holder(&scope.project, key).is_none()
        && !orion_journal::runs(&scope.project.journal())?
            .iter()
            .any(|run| wanted(&run.key))
    {
        scope.ticket(key)?;
    }
    if arguments.verify {
        verify(&scope.project, wanted, arguments.format.json)
    } else {
        show(&scope.project, key.as_ref(), arguments)
    }
}

fn verify(project: &Project, wanted: impl Fn(&str) -> bool, json: bool) -> Result<u8> {
    let findings = if project.exists() {
        orion_journal::verify(&project.journal(), wanted)?
    } else {
        Vec::new()
    };
    let damaged: Vec<_> = findings
        .iter()
        .filter_map(|finding| Some((finding, finding.damage.as_ref()?)))
        .collect();
    if json {
        print_json(&serde_json::json!({"intact": damaged.is_empty(), "runs": findings}))?;
    } else if damaged.is_empty() {
        let events = findings.iter().map(|finding| finding.events).sum();
        print(&format!(
            "The record is intact: {} in {}.",
            count(events, "event"),
            count(findings.len() as u64, "run")
        ))?;
    } else {
        for (finding, damage) in &damaged {
            print(&format!(
                "DAMAGED {} {}: {damage}",
                finding.key,
                project.journal().events(&finding.run).display()
            ))?;
        }
    }
    Ok(u8::from(!damaged.is_empty()))
}

/// A run whose file may still grow.
struct Open {
    id: String,
    key: Option<TicketKey>,
    reader: Reader,
}

fn show(project: &Project, key: Option<&TicketKey>, arguments: &Log) -> Result<u8> {
    let files = project.journal();
    let (mut shared, mut open, mut shown) = (Reader::open(&files.shared())?, Vec::<Open>::new(), 0u64);
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    // Prints what a run has written since last time, and returns whether more can come.
    let mut catch_up = |run: &mut Open, out: &mut dyn Write| -> io::Result<bool> {
        let holder = run
            .key
            .as_ref()
            .filter(|_| arguments.follow)
            .and_then(|key| Lock::holder(project, key));
        for line in run.reader.by_ref() {
            let line = line?;
            let Some(event) = line.record.filter(|event| !arguments.denied || event.kind.is_refusal()) else {
                continue;
            };
            shown += 1;
            let text = if arguments.format.json {
                terminal_safe_json(&String::from_utf8_lossy(&line.raw))
            } else {
                render(&event)
            };
            writeln!(out, "{text}")?;
        }
        Ok(holder.is_some_and(|holder| holder.run.as_ref() == Some(&run.id)))
    };
    loop {
        let was_busy = key.is_some_and(|key| Lock::holder(project, key).is_some());
        for mut run in std::mem::take(&mut open) {
            open.extend(catch_up(&mut run, &mut out)?.then_some(run));
        }
        for line in shared.by_ref() {
            if let Some(event) = line?
                .record
                .filter(|event| matches!(event.kind, Kind::Start(_)) && key.is_none_or(|key| key.matches(&event.key)))
            {
                let mut run = Open {
                    reader: Reader::open(&files.events(&event.run))?,
                    key: event.key.parse().ok(),
                    id: event.run,
                };
                open.extend(catch_up(&mut run, &mut out)?.then_some(run));
            }
        }
        out.flush()?;
        if !arguments.follow || (key.is_some() && !was_busy && open.is_empty()) {
            break;
        }
        std::thread::sleep(POLL);
    }
    if shown == 0 && !arguments.format.json {
        say(if arguments.denied {
            "nothing was refused"
        } else {
            "nothing has run here yet"
        });
    }
    Ok(0)
}

fn render(event: &Event) -> String {
    let (word, text) = describe(event);
    printable(&format!(
        "{} {} {word:<8} {text}",
        local_time(event.at, "%Y-%m-%d %H:%M:%S"),
        event.key
    ))
}
