//! Host names, addresses and the patterns that match them, each normalised once.

mod endpoint;
mod error;
mod name;
mod pattern;
#[cfg(test)]
mod tests;

pub use endpoint::Endpoint;
pub use error::BadHost;
pub use name::{Host, Name};
pub use pattern::{HostPattern, WEB_PORTS};
