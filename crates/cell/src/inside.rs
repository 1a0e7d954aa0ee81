//! The start of an agent's container, for a first process that reaps its children itself.

use std::{io, net::SocketAddr};

/// The same as [`crate::init::ContainerInit::start`], without the reaper.
pub fn start(on_too_many_processes: fn(), on_leak: fn(SocketAddr)) -> io::Result<()> {
    Ok(crate::init::start_without_reaper(on_too_many_processes, on_leak)?)
}
