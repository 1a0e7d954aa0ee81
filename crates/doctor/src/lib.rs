//! Checks and explains a machine and its policy, without changing a project: `orion doctor`, `preflight` and `why`.

mod error;
mod machine;
mod preflight;
pub mod why;

pub use error::{Error, Result};
pub use machine::examine_machine;
pub use preflight::prove_promises;
