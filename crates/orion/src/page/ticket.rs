//! A ticket's report.

use std::io;

use jiff::Timestamp;
use maud::{Markup, html};
use orion_journal::{Kind, Reader, Status, Verdict};
use orion_policy::text::{count, printable, printable_lines};

use crate::{commands::Findings, live, output::local_time, summary};

const MAX_ROWS: usize = 5000;
const MAX_PATCH_LINES: usize = 20_000;

#[derive(Default)]
struct Timeline {
    rows: Vec<(Timestamp, &'static str, String)>,
    left_out: u64,
    /// The running total of tokens.
    tokens: Vec<(Timestamp, u64)>,
}

fn timeline(findings: &Findings) -> io::Result<Timeline> {
    let (mut timeline, mut total) = (Timeline::default(), 0u64);
    for run in &findings.runs {
        for event in Reader::open(&findings.ticket.project.journal().events(&run.id))?
            .flatten()
            .filter_map(|line| line.record)
        {
            match &event.kind {
                Kind::Usage(usage) => {
                    total = total.saturating_add(usage.counted());
                    timeline.tokens.truncate(MAX_ROWS - 1);
                    timeline.tokens.push((event.at, total));
                }
                Kind::Boundary(_) => {}
                Kind::Network(request) if request.verdict == Verdict::Allowed => {}
                _ if timeline.rows.len() == MAX_ROWS => timeline.left_out += 1,
                _ => {
                    let (word, text) = live::describe(&event);
                    timeline.rows.push((event.at, word, printable(&text)));
                }
            }
        }
    }
    Ok(timeline)
}

fn chart(points: &[(Timestamp, u64)]) -> Markup {
    let (Some((first, _)), Some((last, total))) = (points.first(), points.last()) else {
        return html! { p.dim { "No model was called." } };
    };
    let span = last.duration_since(*first).as_secs_f64().max(0.001);
    let place = |(at, tokens): &(Timestamp, u64)| {
        format!(
            " {:.1},{:.1}",
            at.duration_since(*first).as_secs_f64() / span * 1000.0,
            100.0 - *tokens as f64 / (*total).max(1) as f64 * 96.0
        )
    };
    html! {
        svg viewBox="0 0 1000 100" preserveAspectRatio="none" role="img" aria-label="Tokens over time" {
            polyline points={ "0,100" (points.iter().map(place).collect::<String>()) } {}
        }
        p.dim { "From 0 at " (local_time(*first, "%H:%M:%S")) " to " (total) " at " (local_time(*last, "%H:%M:%S")) }
    }
}

fn patch_line(line: &str) -> Markup {
    let kinds = [
        ("diff ", "file"),
        ("+++", "dim"),
        ("---", "dim"),
        ("@@", "dim"),
        ("index ", "dim"),
        ("+", "added"),
        ("-", "removed"),
    ];
    html! { span class=[kinds.iter().find(|(start, _)| line.starts_with(start)).map(|(_, class)| class)] { (printable_lines(line)) } }
}

pub fn render(findings: &Findings, mut patch: impl Iterator<Item = String>) -> io::Result<String> {
    let Findings {
        ticket,
        runs,
        status,
        tally,
        commits,
        files,
        flags,
        dirt,
    } = findings;
    let (key, status, timeline) = (
        ticket.key(),
        status.map_or("not run", Status::as_str),
        timeline(findings)?,
    );
    let (refusals, reason) = (
        summary::refusals(key, tally),
        runs.last().and_then(|run| run.end.as_ref()?.1.reason.as_ref()),
    );
    let figures = [
        ("commit", commits.len() as u64),
        ("file", files.len() as u64),
        ("flag", flags.len() as u64),
        ("tool call", tally.tool_calls),
        ("refusal", refusals.len() as u64),
        ("token", tally.tokens.counted()),
    ];
    let body = html! {
        h1 { (key) " " span class={ "status " (status) } { (status) } }
        p.dim { (ticket.project.name()) " · " (key.branch()) " · " (count(runs.len() as u64, "run")) }
        @if let Some(reason) = reason { p { (printable(reason)) } }
        .figures { @for (name, number) in figures { div { b { (number) } (name) @if number != 1 { "s" } } } }
        @if let Some(words) = &tally.last_words { h2 { "What the agent says" } blockquote { (printable_lines(words)) } }
        h2 { "Flags" }
        @if flags.is_empty() { p.dim { "None." } }
        table { @for flag in flags { tr { td.flag { (flag.risk) } td { code { (flag.path) } " " (flag.risk.why()) } } } }
        h2 { "Commits" }
        table {
            @for commit in commits { tr { td { code { (commit.id.short()) } } td { (commit.subject) } } }
            @for change in dirt.iter().flatten().take(MAX_ROWS) { tr { td.warning { "uncommitted" } td { code { (change.path) } } } }
            @for kept in &ticket.state.stray { tr { td.warning { "kept" } td { (kept) } } }
        }
        h2 { "Hosts and refusals" }
        table {
            @for host in &tally.hosts { tr { td.added { "reached" } td { (printable(host)) } } }
            @for refusal in &refusals { tr { td.denied { "refused" } td { (printable(refusal)) } } }
        }
        h2 { "Tokens" }
        (chart(&timeline.tokens))
        p { (live::tokens(&tally.tokens)) }
        h2 { "Timeline" }
        table { @for (at, word, text) in &timeline.rows { tr { td { time { (local_time(*at, "%b %-d %H:%M:%S")) } } td class=(word) { (word) } td { (text) } } } }
        @if timeline.left_out > 0 { p.dim { (count(timeline.left_out, "later event")) " left out; see orion log " (key) } }
        h2 { "Diff" }
        pre { @for line in patch.by_ref().take(MAX_PATCH_LINES) { (patch_line(&line)) } }
        @if patch.next().is_some() { p.dim { "The rest is left out; see orion review " (key) " --diff" } }
    };
    Ok(super::frame(&format!("{key}: {status}"), body))
}
