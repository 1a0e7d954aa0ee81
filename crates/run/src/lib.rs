//! A ticket's life: lock, prepare, supervise, hand back.

mod boundary;
mod consent;
mod context;
pub mod doctor;
mod error;
pub mod history;
mod life;
mod scope;
mod session;
mod settings;
mod signals;
mod streams;

pub use consent::Consent;
pub use context::{Context, Talk};
pub use error::{Error, Result};
pub use life::{Outcome, Request, Work, made_up_key, run, settle};
pub use scope::Scope;

/// Orion's exit status when a limit ended the run.
pub const EXIT_LIMIT: u8 = 124;
/// Orion's exit status when it refused or failed.
pub const EXIT_REFUSED: u8 = 125;
