//! `orion mission logs`.

use orion_journal::{Event, Kind};
use orion_mission::{
    control::{LogKind, TailMode},
    operator::Missions,
    record::{Entry, Phase, Record},
};
use orion_policy::{target::Name, text::printable};

use crate::{
    cli::mission::Logs,
    error::Result,
    event_text::{self, EventText},
    output::{Stdout, local_time, terminal_safe_json},
    scrollback,
};

pub fn command(missions: &Missions<'_>, name: &Name, arguments: &Logs) -> Result<()> {
    let kind = if arguments.network {
        LogKind::Network
    } else {
        LogKind::Record
    };

    // Only a running mission is followed. Its record may hold the ends of earlier starts, which end nothing here.
    let mut mode = TailMode::Once;
    let mut first_new_seq = u64::MAX;
    if arguments.follow {
        let status = missions.status(name)?;
        if status.status == Phase::Running {
            mode = TailMode::Follow;
            first_new_seq = status.records;
        }
    }

    let mut tail = missions.tail(name, kind, mode)?;
    let mut stdout = Stdout::open();
    while let Some(line) = tail.next_line()? {
        let record: Option<Record> = match kind {
            LogKind::Record => serde_json::from_slice(&line).ok(),
            LogKind::Network => None,
        };
        let shown = match &record {
            _ if arguments.format.json => Some(terminal_safe_json(&String::from_utf8_lossy(&line))),
            Some(record) => scrollback::line(record),
            None => connection_line(&line),
        };
        if let Some(shown) = shown {
            stdout.write_line(&shown)?;
            stdout.flush()?;
        }
        if stdout.is_closed() {
            return Ok(());
        }
        if record.is_some_and(|record| record.seq >= first_new_seq && ends_the_mission(&record.entry)) {
            break;
        }
    }
    Ok(tail.finish()?)
}

fn ends_the_mission(entry: &Entry) -> bool {
    matches!(entry, Entry::Stopped | Entry::Halted { .. } | Entry::Concluded(_))
}

/// Of the journal, only the connections are shown, and the marks around a proof of the boundary.
fn connection_line(line: &[u8]) -> Option<String> {
    let event: Event = serde_json::from_slice(line).ok()?;
    if !matches!(event.kind, Kind::Network(_) | Kind::State(_)) {
        return None;
    }
    let time = local_time(event.at, scrollback::TIME_FORMAT);
    let EventText { label, text } = event_text::describe(&event);
    Some(printable(&format!("{time} {label:<8} {text}")))
}
