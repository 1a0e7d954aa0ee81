//! A ticket's life: lock, prepare, supervise, hand back.

mod agent;
pub mod away;
mod boundary;
mod consent;
mod context;
pub mod control;
pub mod doctor;
mod ending;
mod error;
pub mod history;
pub mod integrate;
mod life;
mod opening;
pub mod preflight;
mod queue;
mod scope;
mod session;
mod settings;
mod signals;
mod streams;
mod supervisor;
pub mod take;
pub mod team;
pub mod why;
mod work;

pub use agent::Assignment;
pub use consent::Consent;
pub use context::{Context, Talk};
pub use error::{Error, Result};
pub use life::{Outcome, Request, Work, made_up_key, run};
pub use opening::settle;
pub use scope::Scope;
pub use streams::is_interactive;

/// Orion's exit status when a limit ended the run.
pub const EXIT_LIMIT: u8 = 124;
/// Orion's exit status when it refused or failed.
pub const EXIT_REFUSED: u8 = 125;
