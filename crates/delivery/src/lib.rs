//! What happens to a ticket's work after its runs: it is taken, integrated with others, or pruned.

mod error;
pub mod integrate;
mod integration_branch;
mod protected;
pub mod prune;
pub mod take;

pub use error::{Error, Result};
pub use integration_branch::INTEGRATION_BRANCH;
