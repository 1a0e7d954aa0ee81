//! Detects damage to the record. It cannot detect a rewrite by someone who can write all of it.

use std::{
    collections::{BTreeMap, HashMap},
    io,
};

use serde::Serialize;

use crate::{End, Event, Files, Kind, Reader, Status, hash};

/// The verdict on one run's record.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Finding {
    pub run: String,
    pub key: String,
    pub events: u64,
    pub damage: Option<String>,
}

/// Checks every run that either file knows of and whose key is `wanted`.
pub fn verify(files: &Files, wanted: impl Fn(&str) -> bool) -> io::Result<Vec<Finding>> {
    // The run files are listed first and read last, so that a run in progress is never ahead in the shared file.
    let mut runs: BTreeMap<String, HashMap<u64, Event>> = BTreeMap::new();
    for entry in std::fs::read_dir(files.logs())? {
        if let Some(run) = entry?.file_name().to_str().and_then(|name| name.strip_suffix(".jsonl")) {
            runs.entry(run.to_owned()).or_default();
        }
    }
    for line in Reader::open(&files.shared())? {
        if let Some(event) = line?.event {
            runs.entry(event.run.clone()).or_default().insert(event.seq, event);
        }
    }
    let mut findings = Vec::new();
    for (run, copies) in runs {
        if copies.values().next().is_none_or(|copy| wanted(&copy.key)) {
            let key = copies.values().next().map(|copy| copy.key.clone()).unwrap_or_default();
            let mut finding = Finding { run, key, events: 0, damage: None };
            finding.damage = check(files, &mut finding, copies)?;
            if (finding.events > 0 || finding.damage.is_some()) && wanted(&finding.key) {
                findings.push(finding);
            }
        }
    }
    Ok(findings)
}

fn check(files: &Files, finding: &mut Finding, mut copies: HashMap<u64, Event>) -> io::Result<Option<String>> {
    let mut reader = Reader::open(&files.events(&finding.run))?;
    let sealed = copies.values().any(|copy| copy.hash.is_some());
    let (mut prev, mut torn, mut ended, mut uncopied) = (None, None, false, None);
    for line in reader.by_ref() {
        let line = line?;
        if ended {
            return Ok(Some(format!("line {} follows the run's end", line.number)));
        }
        let Some(mut event) = line.event else {
            torn = torn.or(Some(line.number));
            continue;
        };
        // A crash may tear one line. The next thing written is then the end that a later command adds.
        let after_a_crash = matches!(event.kind, Kind::End(End { status: Status::Interrupted, .. }));
        if let Some(number) = torn.take().filter(|_| !after_a_crash) {
            return Ok(Some(format!("line {number} is not an event")));
        }
        if event.run != finding.run || event.seq != finding.events || event.prev != prev {
            return Ok(Some(format!("line {} does not follow from the line before it", line.number)));
        }
        if let Some(number) = uncopied.take().filter(|_| sealed && !after_a_crash) {
            return Ok(Some(format!("line {number} is missing from events.jsonl")));
        }
        (finding.events, finding.key, prev) = (finding.events + 1, event.key.clone(), Some(hash(&line.raw)));
        ended = matches!(event.kind, Kind::End(_));
        event.hash = prev.clone().filter(|_| ended);
        match copies.remove(&event.seq) {
            Some(copy) if copy != event => {
                return Ok(Some(format!("line {} differs from its copy in events.jsonl", line.number)));
            }
            None if event.kind.is_shared() => uncopied = Some(line.number),
            _ => {}
        }
    }
    Ok(match () {
        () if !copies.is_empty() => Some("events that events.jsonl lists are missing from the run's file".to_owned()),
        () if ended && reader.is_torn() => Some("text follows the run's end".to_owned()),
        () if ended && !sealed && !is_sealed_now(files, &finding.run)? => {
            Some("the run's end is missing from events.jsonl".to_owned())
        }
        () => None,
    })
}

/// A run may have ended since the shared file was read.
fn is_sealed_now(files: &Files, run: &str) -> io::Result<bool> {
    Ok(Reader::open(&files.shared())?
        .flatten()
        .filter_map(|line| line.event)
        .any(|event| event.run == run && event.hash.is_some()))
}
