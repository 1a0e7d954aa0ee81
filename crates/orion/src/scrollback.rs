//! A mission's record in words. Each line says whether the gateway saw it or the agent claims it.

use orion_mission::{
    record::{ClaimKind, Entry, MAIN_TASK, OutgoingRequest, Record, TurnEnd, TurnOutcome},
    status::Status,
};
use orion_policy::{text::printable_lines, word_enum};

use crate::output::local_time;

/// Lines of a tool's output that are shown. `--json` has all that was stored.
const OUTPUT_LINES: usize = 8;

word_enum! {
    Source { Gateway = "gateway", Operator = "operator", Agent = "agent" }
}

pub fn describe(entry: &Entry) -> Option<(Source, &'static str, String)> {
    use Source::*;
    let by = |task: &str, text: &str| {
        if task == MAIN_TASK {
            text.to_owned()
        } else {
            format!("({task}) {text}")
        }
    };
    Some(match entry {
        Entry::Created(charter) => (Operator, "goal", charter.goal.clone()),
        Entry::Started { limits, model } => (
            Operator,
            "start",
            format!(
                "{model}, for at most {} and {} tokens",
                limits.timeout, limits.max_tokens
            ),
        ),
        Entry::Stopped => (Operator, "stop", String::new()),
        Entry::Accepted => (Operator, "accept", "the reply was accepted".to_owned()),
        Entry::Message { text } => (Operator, "message", text.clone()),
        Entry::Halted { phase, reason } => (Gateway, "end", format!("{phase}: {reason}")),
        Entry::Concluded(evidence) if evidence.doubts.is_empty() => {
            (Gateway, "end", format!("completed: {}", evidence.citation.quote))
        }
        Entry::Concluded(evidence) => (
            Gateway,
            "end",
            format!("reply unconfirmed: {}", evidence.doubts.join("; ")),
        ),
        Entry::Rejected { reason } => (Gateway, "no reply", reason.clone()),
        Entry::Wake { id, task, until, .. } => (Gateway, "wait", by(task, &format!("{id}: for {}", until.describe()))),
        Entry::Woke { id, cause, .. } => (Gateway, "wake", format!("{id}: {cause}")),
        Entry::Delegated { id, parent, prompt } => (Gateway, "delegate", by(parent, &format!("{id}: {prompt}"))),
        Entry::Request(OutgoingRequest {
            id, task, method, url, ..
        }) => (Gateway, "request", by(task, &format!("{id}: {method} {url}"))),
        Entry::Response { id, served } => (
            Gateway,
            "receipt",
            format!(
                "{id}: {} from {}, {} bytes",
                served.status, served.address, served.body.size
            ),
        ),
        Entry::NoResponse { id, reason } => (Gateway, "receipt", format!("{id}: {reason}")),
        Entry::Recovered { task, reason, .. } => (
            Gateway,
            "recover",
            by(task, &format!("a fresh conversation, as {reason}")),
        ),
        Entry::Notified { channel, failure } => (
            Gateway,
            "notify",
            failure
                .as_ref()
                .map_or_else(|| channel.clone(), |why| format!("{channel} was not told: {why}")),
        ),
        Entry::TurnEnded(TurnEnd {
            outcome: TurnOutcome::Waiting,
            ..
        }) => return None,
        Entry::TurnEnded(TurnEnd {
            task,
            outcome,
            detail,
            pause_until,
            ..
        }) => {
            let again = pause_until
                .map(|time| format!(", going on at {}", local_time(time, "%H:%M:%S")))
                .unwrap_or_default();
            (
                Agent,
                "turn",
                by(task, format!("{outcome}{again}. {detail}").trim_end()),
            )
        }
        Entry::Finished { task, result } => (Agent, "result", by(task, result)),
        Entry::Claim {
            task,
            what: ClaimKind::Output,
            text,
        } => {
            let more = text
                .lines()
                .count()
                .checked_sub(OUTPUT_LINES)
                .filter(|more| *more > 0)
                .map(|more| format!("({more} more)"));
            (
                Agent,
                "output",
                by(
                    task,
                    &text
                        .lines()
                        .take(OUTPUT_LINES)
                        .chain(more.as_deref())
                        .collect::<Vec<_>>()
                        .join("\n"),
                ),
            )
        }
        Entry::Claim { task, what, text } => (Agent, what.as_str(), by(task, text)),
        Entry::TurnBegan { .. } | Entry::Spent(_) | Entry::Unknown => return None,
    })
}

/// Further lines of a text are marked, so that an agent's cannot pass for the gateway's.
pub fn line(record: &Record) -> Option<String> {
    let (source, word, text) = describe(&record.entry)?;
    let head = format!("{} {source:<8} {word:<8} ", local_time(record.at, "%b %d %H:%M:%S"));
    let indent = format!("\n{:>width$}", "| ", width = head.chars().count());
    Some(
        (head + &printable_lines(text.trim_end()).replace('\n', &indent))
            .trim_end()
            .to_owned(),
    )
}

/// What the gateway saw of the receipts that the evidence names, as labels and texts.
pub fn evidence_rows(status: &Status) -> Vec<(&'static str, String)> {
    let Some(evidence) = &status.evidence else {
        return Vec::new();
    };
    let (citation, mut rows) = (&evidence.citation, Vec::new());
    for (label, id) in [
        ("message", citation.message_receipt.as_ref()),
        ("before", evidence.baseline.as_ref()),
        ("reply", Some(&citation.reply_receipt)),
    ] {
        let Some(receipt) = status
            .cited
            .iter()
            .find(|receipt| id.is_some_and(|id| receipt.id == id.trim()))
        else {
            continue;
        };
        let answer = receipt.response.as_ref().map_or("no answer".to_owned(), |served| {
            format!("{} from {}", served.status, served.address)
        });
        rows.push((
            label,
            format!(
                "{}: {} {}, {answer}, {:.0}",
                receipt.id, receipt.method, receipt.url, receipt.sent_at
            ),
        ));
        if let Some(served) = receipt.response.as_ref().filter(|_| label == "reply") {
            rows.push((
                "body",
                format!("{} bytes, SHA-256 {}", served.body.size, served.body.sha256),
            ));
            rows.extend(
                served
                    .certificates
                    .first()
                    .map(|own| ("server", format!("certificate with SHA-256 {}", own.sha256))),
            );
        }
    }
    rows.extend(evidence.doubts.iter().map(|doubt| ("doubt", doubt.clone())));
    rows.extend(
        status
            .record_hash
            .clone()
            .map(|hash| ("record", format!("SHA-256 {hash}"))),
    );
    rows
}
