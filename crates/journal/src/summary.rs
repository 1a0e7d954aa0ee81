//! Folds over events: what a run did, and which runs a workspace has had.

use std::{
    collections::{BTreeSet, HashMap},
    io,
};

use jiff::Timestamp;
use serde::Serialize;

use crate::{End, Files, Handback, Kind, Network, Reader, Start, State, Tool, Usage, Verdict};

/// Hosts and different refusals that a tally names. More are only counted.
const MAX_NAMED: usize = 1000;

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Tally {
    pub connections: u64,
    pub hosts: BTreeSet<String>,
    pub refused: u64,
    /// Grouped by host and rule, in the order first seen.
    pub refusals: Vec<Network>,
    pub agent: Option<String>,
    pub tool_calls: u64,
    /// Different tool calls that a hook refused.
    pub blocked: Vec<Tool>,
    pub tokens: Usage,
    pub last_words: Option<String>,
    pub handback: Option<Handback>,
}

impl Tally {
    pub fn of_run(files: &Files, run: &str) -> io::Result<Self> {
        let mut tally = Self::default();
        tally.add_run(files, run).map(|()| tally)
    }

    pub fn add_run(&mut self, files: &Files, run: &str) -> io::Result<()> {
        for line in Reader::open(&files.events(run))? {
            line?.event.inspect(|event| self.add(&event.kind));
        }
        Ok(())
    }

    pub fn add(&mut self, kind: &Kind) {
        match kind {
            Kind::Network(event) => self.add_network(event),
            Kind::Tool(call) => {
                self.tool_calls += 1;
                if call.verdict == Verdict::Denied && self.blocked.len() < MAX_NAMED && !self.blocked.contains(call) {
                    self.blocked.push(call.clone());
                }
            }
            Kind::Agent { name, .. } => self.agent = Some(name.clone()),
            Kind::Usage(usage) => self.tokens = self.tokens.combine(*usage, u64::saturating_add),
            Kind::Said { text } => self.last_words = Some(text.clone()),
            Kind::Handback(handback) => self.handback = Some(handback.clone()),
            _ => {}
        }
    }

    fn add_network(&mut self, event: &Network) {
        if event.verdict == Verdict::Allowed {
            self.connections = self.connections.saturating_add(event.count);
            if self.hosts.len() < MAX_NAMED && !self.hosts.contains(&event.host) {
                self.hosts.insert(event.host.clone());
            }
            return;
        }
        self.refused = self.refused.saturating_add(event.count);
        let way_forward = |event: &Network| {
            event.message.as_deref().and_then(|text| text.split_once(". ")).map(|(_, rest)| rest.to_owned())
        };
        let alike = |known: &&mut Network| {
            known.host == event.host && known.rule == event.rule && way_forward(known) == way_forward(event)
        };
        if let Some(known) = self.refusals.iter_mut().find(alike) {
            known.count = known.count.saturating_add(event.count);
        } else if self.refusals.len() < MAX_NAMED {
            self.refusals.push(event.clone());
        }
    }
}

/// A run as the shared file knows it.
#[derive(Debug, Clone, PartialEq)]
pub struct RunRecord {
    pub id: String,
    pub key: String,
    pub started: Timestamp,
    pub start: Start,
    pub state: Option<State>,
    pub end: Option<(Timestamp, End)>,
    /// The hash of the last line of its own file, once it has ended.
    pub final_hash: Option<String>,
}

/// A workspace's runs, oldest first.
pub fn runs(files: &Files) -> io::Result<Vec<RunRecord>> {
    let (mut runs, mut places) = (Vec::<RunRecord>::new(), HashMap::new());
    for line in Reader::open(&files.shared())? {
        let Some(event) = line?.event else { continue };
        match (event.kind, places.get(&event.run).copied()) {
            (Kind::Start(start), None) => {
                places.insert(event.run.clone(), runs.len());
                runs.push(RunRecord {
                    id: event.run,
                    key: event.key,
                    started: event.at,
                    start,
                    state: None,
                    end: None,
                    final_hash: None,
                });
            }
            (Kind::State(state), Some(place)) => runs[place].state = Some(state),
            (Kind::End(end), Some(place)) => {
                (runs[place].end, runs[place].final_hash) = (Some((event.at, end)), event.hash)
            }
            _ => {}
        }
    }
    Ok(runs)
}
