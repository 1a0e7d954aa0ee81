//! Decides whether cited receipts show a real reply. It reads only what the gateway stored.

mod judge;
mod quote;
#[cfg(test)]
mod tests;
mod tunnels;
mod verdict;

pub use judge::Judge;
pub use verdict::{Doubt, Objection, Rejection, Support};

/// Shown with all evidence.
pub const MEANING: &str = "A receipt proves which host served these bytes and when. It does not prove who wrote them.";
