//! Events in words, and the live view of an agent's run.

use std::{
    io::{self, IsTerminal, Write},
    sync::{Arc, Mutex, PoisonError, Weak},
    time::{Duration, Instant},
};

use orion_journal::{Event, Kind, Observer, Usage, Verdict, Via};
use orion_policy::{
    text::{count, one_line, printable},
    units::elapsed,
};

use crate::output::{self, terminal_safe_json};

/// Prints each event's own line on stdout.
pub fn json_lines() -> Observer {
    Arc::new(|_, line| {
        drop(writeln!(
            io::stdout(),
            "{}",
            terminal_safe_json(&String::from_utf8_lossy(line))
        ))
    })
}

#[derive(Default)]
struct Totals {
    calls: u64,
    tokens: Usage,
    ended: bool,
}

/// Prints a line on stderr for each step of an agent. On a terminal, the totals stay below them.
pub fn steps() -> Observer {
    let (began, totals) = (Instant::now(), Arc::new(Mutex::new(Totals::default())));
    if io::stderr().is_terminal() {
        let watched = Arc::downgrade(&totals);
        std::thread::spawn(move || keep_totals_fresh(&watched, began));
    }
    Arc::new(move |event, _| {
        let mut totals = totals.lock().unwrap_or_else(PoisonError::into_inner);
        match &event.kind {
            Kind::Usage(usage) => return totals.tokens = totals.tokens.combine(*usage, u64::saturating_add),
            Kind::End(_) => totals.ended = true,
            Kind::Tool(_) => totals.calls += 1,
            _ => {}
        }
        if matches!(
            event.kind,
            Kind::Agent { .. } | Kind::Tool(_) | Kind::Said { .. } | Kind::State(_)
        ) {
            let ((word, text), seconds) = (describe(event), began.elapsed().as_secs());
            output::line(&printable(&format!(
                "{:3}:{:02} {:>7} {word:<8} {text}",
                seconds / 60,
                seconds % 60,
                totals.tokens.counted()
            )));
        }
    })
}

fn keep_totals_fresh(totals: &Weak<Mutex<Totals>>, began: Instant) {
    while let Some(totals) = totals.upgrade() {
        match &*totals.lock().unwrap_or_else(PoisonError::into_inner) {
            Totals { ended: true, .. } => return,
            Totals { calls, tokens, .. } => {
                let took = elapsed(Duration::from_secs(began.elapsed().as_secs()));
                output::footer(&format!(
                    "working for {took}, {}, {}",
                    count(*calls, "tool call"),
                    count(tokens.counted(), "token")
                ));
            }
        }
        std::thread::sleep(Duration::from_millis(250));
    }
}

pub fn tokens(usage: &Usage) -> String {
    let Usage {
        input,
        output,
        cache_write,
        cache_read,
    } = usage;
    format!(
        "{} ({input} in, {output} out, {cache_write} to the cache), and {cache_read} from the cache",
        usage.counted()
    )
}

/// An event as a word and a line.
pub fn describe(event: &Event) -> (&'static str, String) {
    match &event.kind {
        Kind::Start(start) => {
            let command = shlex::try_join(start.command.iter().map(String::as_str)).unwrap_or_default();
            let host = start
                .host
                .as_ref()
                .map(|host| format!(", host {host}"))
                .unwrap_or_default();
            (
                "start",
                format!(
                    "{} ({}, {}, run {}{host})",
                    one_line(&command, 200),
                    start.stage,
                    start.actor,
                    event.run
                ),
            )
        }
        Kind::OptIn { what } => ("opt-in", what.clone()),
        Kind::Warning { message } => ("warning", message.clone()),
        Kind::Boundary(found) if !found.failed.is_empty() => {
            ("boundary", format!("FAILED: {}", found.failed.join(", ")))
        }
        Kind::Boundary(found) => {
            let landlock = if found.landlock { "Landlock on" } else { "no Landlock" };
            let checks = count(found.passed.len() as u64, "check");
            (
                "boundary",
                format!(
                    "{checks} passed, {landlock}, memory by {}, processes by {}",
                    found.memory, found.processes
                ),
            )
        }
        Kind::Network(request) => {
            let target = if request.via == Via::Dns {
                request.host.clone()
            } else {
                format!("{}:{}", request.host, request.port)
            };
            let times = if request.count > 1 {
                format!(", {} times", request.count)
            } else {
                String::new()
            };
            let message = request
                .message
                .as_ref()
                .map(|message| format!(": {message}"))
                .unwrap_or_default();
            (
                request.verdict.as_str(),
                format!("{target} ({}, rule {}{times}){message}", request.via, request.rule),
            )
        }
        Kind::Agent { name, credential } => ("agent", format!("{name}, with {credential}")),
        Kind::Tool(call) if call.verdict == Verdict::Denied => {
            let (rule, message) = (
                call.rule.as_deref().unwrap_or_default(),
                call.message.as_deref().unwrap_or_default(),
            );
            (
                "blocked",
                format!("{} {} (rule {rule}): {message}", call.tool, one_line(&call.subject, 80)),
            )
        }
        Kind::Tool(call) => ("tool", format!("{} {}", call.tool, one_line(&call.subject, 160))),
        Kind::Usage(usage) => ("tokens", tokens(usage)),
        Kind::Said { text } => ("said", one_line(text, 300)),
        Kind::State(state) => (state.status.as_str(), state.reason.clone()),
        Kind::Grant { host } => ("granted", host.to_string()),
        Kind::Approval { question } => ("approved", format!("the command of question {question}, once")),
        Kind::Handback(back) => {
            let kept: String = back
                .kept
                .iter()
                .map(|kept| format!("; kept {} as {}", kept.found, kept.reference))
                .collect();
            (
                "handback",
                format!("{}, now at {:.12}{kept}", count(back.commits, "new commit"), back.tip),
            )
        }
        Kind::End(end) => {
            let exit = end.exit.map(|exit| format!(", exit status {exit}")).unwrap_or_default();
            (
                "end",
                format!(
                    "{}{exit}{}",
                    end.status,
                    end.reason
                        .as_ref()
                        .map(|reason| format!(": {reason}"))
                        .unwrap_or_default()
                ),
            )
        }
        Kind::Unknown => ("other", "an event of a later Orion; see it with --json".to_owned()),
    }
}
