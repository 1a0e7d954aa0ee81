//! A mission's report. What the gateway saw and what the agent claims have sections of their own.

use std::io;

use maud::html;
use orion_mission::{evidence::MEANING, record::Record, status::Status, store::Store, traffic::Traffic};
use orion_policy::{
    finding::{Finding, Level},
    text::{count, printable, printable_lines, shorten},
    units::elapsed,
};

use crate::{
    live,
    output::local_time,
    scrollback::{self, Source},
};

const MAX_ROWS: usize = 5000;

#[derive(Default)]
struct Timeline {
    rows: Vec<(jiff::Timestamp, Source, &'static str, String)>,
    left_out: u64,
}

impl orion_journal::Fold<Record> for Timeline {
    fn apply(&mut self, record: &Record) {
        let Some((source, word, text)) = scrollback::describe(&record.entry) else {
            return;
        };
        if self.rows.len() < MAX_ROWS {
            self.rows.push((record.at, source, word, shorten(&text, 1000)));
        } else {
            self.left_out += 1;
        }
    }
}

pub fn render(store: &Store, status: &Status, checks: &[Finding]) -> io::Result<String> {
    let mut timeline = Timeline::default();
    store.replay(&mut timeline).map_err(io::Error::other)?;
    let Timeline { rows, left_out } = timeline;
    let Traffic {
        mission: tally, proofs, ..
    } = Traffic::of(&store.journal())?;
    let figures = [
        ("receipts", status.receipts as u64),
        ("connections", tally.connections),
        ("refused", tally.refused),
        ("tokens", status.tokens.counted()),
    ];
    let body = html! {
        h1 { (status.name) " " span class={ "status " (status.status) } { (status.headline()) } }
        p.dim { (printable(&status.model)) " · " (elapsed(std::time::Duration::from_secs(status.seconds_used))) }
        @if let Some(reason) = &status.reason { p { (printable(reason)) } }
        .figures { @for (name, number) in figures { div { b { (number) } (name) } } }
        h2 { "Goal" }
        blockquote { (printable_lines(&status.goal)) }
        @if let Some(evidence) = &status.evidence {
            h2 { "What the gateway saw" }
            blockquote { (printable_lines(&evidence.citation.quote)) }
            table { @for (label, text) in scrollback::evidence_rows(status) { tr { td { (label) } td { (printable(&text)) } } } }
            p.dim { (MEANING) }
        }
        @if let Some(words) = status.evidence.as_ref().map(|evidence| &evidence.citation.summary).or(status.last_words.as_ref()) {
            h2 { "What the agent claims" }
            blockquote { (printable_lines(words)) }
        }
        h2 { "Checks" }
        table { @for check in checks { tr {
            td class=(match check.level { Level::Ok => "added", Level::Warn => "warning", Level::Fail => "denied" }) { (check.level) }
            td { (check.check) } td { (printable(&check.message)) }
        } } }
        h2 { "Hosts and refusals" }
        table {
            @for host in &tally.hosts { tr { td.added { "reached" } td { (printable(host)) } } }
            @for refusal in &tally.refusals { tr { td.denied { "refused" } td { (printable(refusal.message.as_deref().unwrap_or_default())) } } }
        }
        p.dim { "Not counted: " (count(proofs.refused, "refusal")) " that Orion caused itself, to prove the boundary before each start." }
        h2 { "Tokens" }
        p { (live::tokens(&status.tokens)) }
        h2 { "Timeline" }
        p.dim { "Lines in italics are the agent's claims." }
        table { @for (at, source, word, text) in &rows { tr.agent[*source == Source::Agent] {
            td { time { (local_time(*at, "%b %-d %H:%M:%S")) } } td { (source) } td { (word) } td { (printable_lines(text)) }
        } } }
        @if left_out > 0 { p.dim { (count(left_out, "later event")) " left out; see orion mission logs " (status.name) } }
    };
    Ok(super::frame(&format!("{}: {}", status.name, status.headline()), body))
}
