//! The plain-text account of progress that a fresh conversation starts with.
//!
//! It holds no tool output, image or page, as those are what providers reject. If one recovery has not helped, the
//! next leaves out whatever a model wrote too.

use orion_policy::text::one_line;

use crate::{
    record::MAIN,
    state::{Receipt, State},
};

const RECEIPTS: usize = 40;
const MESSAGES: usize = 20;

fn latest<T>(items: &[T], count: usize) -> &[T] {
    &items[items.len().saturating_sub(count)..]
}

fn describe(receipt: &Receipt) -> String {
    let status = receipt
        .served
        .as_ref()
        .map_or("no answer".to_owned(), |served| served.status.to_string());
    format!(
        "{}: {} {} ({status}, {:.0})",
        receipt.id,
        receipt.method,
        one_line(&receipt.url, 200),
        receipt.sent_at
    )
}

/// It names the last request, which a model that never saw the answer would send again.
pub fn of_interruption(state: &State) -> String {
    let last = state
        .receipts
        .last()
        .map(|receipt| format!(" The last request on record is {}.", describe(receipt)));
    "[orion] The session was interrupted. A tool call that has no result may have taken effect.".to_owned()
        + &last.unwrap_or_default()
}

pub fn of(state: &State, id: &str) -> String {
    let Some(task) = state.tasks.get(id) else {
        return String::new();
    };
    let with_words = task.vain_recoveries == 0;
    let mut account = "[orion] This task was begun in an earlier conversation, which cannot be continued. \
                       The workspace is as that left it. This is what is on record."
        .to_owned();
    let mut section = |title: &str, lines: Vec<String>| {
        if !lines.is_empty() {
            account += &format!("\n\n{title}:\n- {}", lines.join("\n- "));
        }
    };
    let is_read = |seq: &u64| id == MAIN && task.inbox.iter().all(|note| note.id != *seq);
    let messages = latest(&state.messages, MESSAGES).iter().filter(|(seq, _)| is_read(seq));
    section(
        "Messages from the operator",
        messages.map(|(_, text)| text.clone()).collect(),
    );
    let receipts = latest(&state.receipts, RECEIPTS).iter().map(describe);
    section("Latest receipts, which fetch can show again", receipts.collect());
    let delegates = state
        .tasks
        .iter()
        .filter(|(_, other)| other.parent.as_deref() == Some(id))
        .map(|(id, delegate)| match &delegate.result {
            Some(result) if with_words => format!("{id} ({}) ended with: {result}", one_line(&delegate.prompt, 200)),
            Some(_) => format!("{id} has ended"),
            None => format!("{id} is still at work"),
        });
    section("Delegates", delegates.collect());
    let wakes = state.wakes.iter().filter(|wake| wake.task == id);
    section(
        "Pending wakes",
        wakes
            .map(|wake| format!("{}: for {}", wake.id, wake.until.describe()))
            .collect(),
    );
    section(
        "Last words of the earlier conversation",
        task.said
            .iter()
            .filter(|_| with_words)
            .map(|said| one_line(said, 1000))
            .collect(),
    );
    account
}
