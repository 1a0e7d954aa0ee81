//! What Orion knows of each agent, and the hooks that judge an agent's tool calls.
//!
//! To add an agent, write an [`AgentDescription`] in a file of its own under `descriptions`, and list it there.

mod agent;
mod descriptions;
pub mod hooks;
mod launch;
mod stream;
pub mod toolkit;

pub use agent::{Agent, UnknownAgent};
pub use descriptions::{claude::managed_settings, pi};
pub use launch::{AgentDescription, ConversationId, Launch, LaunchPlan, ModelAccess};
pub use stream::{StreamEvent, StreamReader, TurnResult};
