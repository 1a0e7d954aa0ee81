//! What a command knows before it acts: who the operator is, which project is meant, and under which policy.

mod consent;
mod context;
mod error;
mod scope;
mod settings;

pub use consent::Consent;
pub use context::{Context, Say, block_on};
pub use error::{Error, Result};
pub use scope::Scope;
