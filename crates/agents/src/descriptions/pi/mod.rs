//! Pi: its command line, its files and its events, for tickets and for missions.

mod command_line;
pub mod config;
mod message;
pub mod rpc;
pub mod session;
mod ticket;

use orion_policy::provider::Api;

use crate::AgentDescription;

pub static DESCRIPTION: AgentDescription = AgentDescription {
    name: command_line::PROGRAM,
    package: "@earendil-works/pi-coding-agent",
    apis: Api::ALL,
    takes_subscriptions: false,
    config_variable: command_line::CONFIG_VARIABLE,
    config_directory: ".pi/agent",
    curated_entries: &["skills"],
    inheritable_entries: &[
        "skills",
        "prompts",
        "extensions",
        "themes",
        config::INSTRUCTIONS_FILE,
        "APPEND_SYSTEM.md",
    ],
    etc_directory: None,
    plan: ticket::plan,
    read_event: ticket::read_event,
};
