//! The breaker: stops an agent that goes round in circles or runs away. The supervisor adds the limits on time and tokens.

use std::{
    collections::{HashMap, HashSet},
    path::PathBuf,
};

use orion_policy::Policy;
use serde::{Deserialize, Serialize};

use super::{Block, Call, call::hash, effects::Effects};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counters {
    pub tool_calls: u64,
    pub failures_in_a_row: u64,
    pub edits_without_check: u64,
    pub files_touched: u64,
}

/// What is known of one call since something last changed.
#[derive(Default)]
struct Repeats {
    calls: u64,
    failures: u64,
    output: Option<u64>,
}

pub struct Breaker {
    limits: orion_policy::Breaker,
    max_tool_calls: u64,
    repeats: HashMap<u64, Repeats>,
    /// Calls that may have changed something. The same one again is taken to change nothing.
    tried: HashSet<u64>,
    files: HashSet<PathBuf>,
    pub counters: Counters,
    pub tripped: Option<Block>,
}

impl Breaker {
    pub fn new(policy: &Policy) -> Self {
        let (limits, max_tool_calls) = (policy.breaker.clone(), policy.limits.max_tool_calls.value.get());
        Self {
            limits,
            max_tool_calls,
            repeats: HashMap::new(),
            tried: HashSet::new(),
            files: HashSet::new(),
            counters: Counters::default(),
            tripped: None,
        }
    }

    fn trip(&mut self, when: bool, rule: &'static str, what: impl FnOnce() -> String) {
        if when && self.tripped.is_none() {
            self.tripped = Some(Block::new(rule, what()));
        }
    }

    pub fn before(&mut self, call: &Call, effects: &Effects) -> Result<(), Block> {
        self.tripped.clone().map_or(Ok(()), Err)?;
        self.counters.tool_calls += 1;
        let limit = self.max_tool_calls;
        self.trip(self.counters.tool_calls > limit, "breaker.tool-calls", || {
            format!("the agent made {limit} tool calls (limits.max_tool_calls)")
        });

        let repeats = self.repeats.entry(call.identity).or_default();
        repeats.calls += u64::from(!effects.waits);
        let calls = repeats.calls;
        self.trip(calls >= self.limits.identical_calls.value.get(), "breaker.identical-calls", || {
            format!(
                "the agent made the same call {calls} times with nothing changed between them (breaker.identical_calls)"
            )
        });

        self.files.extend(call.writes.iter().map(|path| call.cwd.join(path)));
        self.counters.files_touched = self.files.len() as u64;
        let limit = self.limits.files_touched.value.get();
        self.trip(self.counters.files_touched > limit, "breaker.files-touched", || {
            format!("the agent edited {limit} files (breaker.files_touched)")
        });
        self.tripped.clone().map_or(Ok(()), Err)?;

        let edits = self.counters.edits_without_check;
        let reminds = !call.writes.is_empty() && edits >= self.limits.edits_without_check.value.get();
        self.counters.edits_without_check = if effects.checks || reminds {
            0
        } else {
            edits + u64::from(!call.writes.is_empty())
        };
        if reminds {
            return Err(Block::new(
                "breaker.reminder",
                format!("that makes {edits} edits without a test or build. Run one, then repeat this edit"),
            ));
        }
        Ok(())
    }

    pub fn after(&mut self, call: &Call, effects: &Effects, failed: bool) {
        if effects.waits && !effects.checks {
            return;
        }
        let mut repeats = self.repeats.remove(&call.identity).unwrap_or_default();
        // A test prints other timings every time.
        let output = call.output.as_ref().map(|text| {
            if effects.checks {
                hash(text.replace(|c: char| c.is_ascii_digit(), ""))
            } else {
                hash(text)
            }
        });
        if repeats.output.is_some() && output != repeats.output {
            repeats.calls = repeats.calls.min(1);
        }
        repeats.output = output;
        repeats.failures = if failed && call.command.is_some() {
            repeats.failures + 1
        } else {
            0
        };
        self.counters.failures_in_a_row = if failed { self.counters.failures_in_a_row + 1 } else { 0 };

        let (failures, in_a_row) = (repeats.failures, self.counters.failures_in_a_row);
        self.trip(
            failures >= self.limits.command_failures.value.get(),
            "breaker.command-failures",
            || format!("one command failed {failures} times with no edit between them (breaker.command_failures)"),
        );
        self.trip(
            in_a_row >= self.limits.failures_in_a_row.value.get(),
            "breaker.failures-in-a-row",
            || format!("{in_a_row} tool calls failed in a row (breaker.failures_in_a_row)"),
        );

        // A script that edits and then tests may have made its edit although it failed.
        let may_have_changed =
            (effects.is_opaque && !failed) || (!effects.writes.is_empty() && (!failed || call.command.is_some()));
        if may_have_changed && self.tried.insert(call.identity) {
            self.repeats.clear();
            self.tried
                .retain(|tried| call.writes.is_empty() || *tried == call.identity);
        }
        self.repeats.insert(call.identity, repeats);
    }
}
