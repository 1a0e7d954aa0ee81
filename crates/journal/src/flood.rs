//! Keeps a flood of network events from filling the disk, without losing count of them.

use std::collections::HashMap;

use crate::{Network, Verdict};

/// Like events that get a line each in one window.
const REPEATS: u64 = 16;
/// Different refusals that get a line each in one window. Whatever was allowed is always named.
const DISTINCT_REFUSALS: usize = 32;

/// The host of a line that stands for refusals of many hosts.
pub const MANY_HOSTS: &str = "*";

#[derive(Default)]
pub struct Window {
    seen: HashMap<Network, u64>,
    refusals: usize,
    overflow: Option<Network>,
}

impl Window {
    /// True if `event` needs its own line now. Otherwise it is counted until the window closes.
    pub fn admit(&mut self, event: &Network) -> bool {
        if let Some(seen) = self.seen.get_mut(event) {
            *seen += 1;
            return *seen <= REPEATS;
        }
        if event.verdict == Verdict::Denied {
            if self.refusals == DISTINCT_REFUSALS {
                let message = Some(
                    "more hosts were refused than can be listed; see the first ones in: orion log --denied".to_owned(),
                );
                let many = || Network { host: MANY_HOSTS.to_owned(), port: 0, message, count: 0, ..event.clone() };
                self.overflow.get_or_insert_with(many).count += 1;
                return false;
            }
            self.refusals += 1;
        }
        self.seen.insert(event.clone(), 1);
        true
    }

    /// One line for each kind of event that was only counted.
    pub fn close(&mut self) -> Vec<Network> {
        let Self { seen, overflow, .. } = std::mem::take(self);
        let repeated = seen.into_iter().filter(|(_, seen)| *seen > REPEATS);
        repeated.map(|(event, seen)| Network { count: seen - REPEATS, ..event }).chain(overflow).collect()
    }
}
