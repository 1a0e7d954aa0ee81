//! A cell's boundary: what Orion runs in its two containers, and the proof that it holds.
//!
//! In the agent's container Orion is the first process. It listens on loopback, as a ticket's gateway does, and passes
//! each connection to the gateway's container, whose *door* serves only those that show the cell's pass.

mod canary;
mod error;
#[cfg(target_os = "linux")]
mod firewall;
pub mod gateway_listener;
pub mod init;
pub mod inside;
mod install;
pub mod pack;
pub mod plan;
mod pod;
mod probe;
pub mod proof;
pub mod throwaway;
pub mod wire;

use std::io;

pub use error::{Error, Result};

/// Where the running gateway says what it would do with an address.
const VERDICT_PORT: u16 = 61077;

/// Plays one of the roles that every kind of cell has. None if `role` is not among them.
pub fn play(role: &str, arguments: &[String]) -> Option<io::Result<()>> {
    Some(match (role, arguments) {
        ("install", []) => install::main(),
        ("furnish", options) => pod::furnish(!options.is_empty()),
        ("idle", []) => pod::idle(),
        ("canary", []) => canary::main(),
        ("probe", []) => probe::main(),
        ("twin", []) => probe::twin(),
        ("pack", [dir, name]) => pack::main(dir.as_ref(), name.as_ref()),
        _ => return None,
    })
}

pub fn runtime() -> io::Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .max_blocking_threads(16)
        .build()
}

/// Hexadecimal text that nobody can guess.
pub fn random(bytes: usize) -> io::Result<String> {
    let mut random = vec![0; bytes];
    getrandom::fill(&mut random).map_err(|error| io::Error::other(error.to_string()))?;
    Ok(hex::encode(random))
}

fn own_addresses() -> io::Result<Vec<std::net::IpAddr>> {
    Ok(if_addrs::get_if_addrs()?.iter().map(if_addrs::Interface::ip).collect())
}
