//! The Claude Code, Pi and Codex adapters, and the hooks that judge their tool calls.
//!
//! To add an agent, give it a variant of [`Agent`] and a module in `adapters` that starts it and reads its stream.

mod adapters;
pub mod hooks;
pub mod toolkit;

pub use adapters::{Agent, Heard, Launch, Listener, Plan, Provider, Turn, claude::managed_settings};
