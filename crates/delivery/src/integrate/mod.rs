//! `orion integrate`: merges tickets onto the user's base, verifies the whole, and has an agent fix what fails.
//!
//! The work happens in an ordinary ticket, so the sandbox, the hooks and the record are those of any run.

mod changed_tests;
mod check_log;
mod integration;
mod merge_loop;
mod pull_request;
mod request;
mod stop;

pub use integration::{Integration, integrate};
pub use request::IntegrationRequest;
pub use stop::StopReason;
