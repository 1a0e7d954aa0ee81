//! The operator's requests, as they are carried out on the gateway's side. They work while a mission is stopped too.

pub(crate) mod apply;
pub(crate) mod relay;
mod request;
pub(crate) mod tail;
#[cfg(test)]
mod tests;

pub use request::{MissionRequest, Request};
pub use tail::{LogKind, TailMode};
