//! The init's part under bubblewrap, where it is process 1.

use std::{
    io,
    os::{
        fd::{AsFd, OwnedFd},
        unix::net::UnixStream,
    },
};

use rustix::{
    fs::{Mode, OFlags},
    net::{AddressFamily, SocketFlags, SocketType},
    process::DumpableBehavior,
};

use super::{check, landlock, seccomp};
use crate::{
    channel::Channel,
    protocol::{Report, Setup, SocketKind},
};

/// Adds the second layers and checks the boundary. Returns the sandbox's root, and a channel that makes sockets.
pub fn confine(setup: &Setup) -> io::Result<(Report, Vec<OwnedFd>)> {
    if !rustix::process::getpid().is_init() {
        return Err(io::Error::other("this is internal to `orion run`"));
    }
    // Both layers bind the calling thread and what it starts, so they come before any other thread.
    let landlock =
        landlock::restrict(setup).map_err(|error| io::Error::other(format!("cannot apply Landlock: {error}")))?;
    seccomp::restrict(setup.as_root).map_err(|error| io::Error::other(format!("cannot apply seccomp: {error}")))?;
    let checks = check::all(setup);
    // The command has the same uid. This keeps it out of the init's memory and descriptors.
    rustix::process::set_dumpable_behavior(DumpableBehavior::NotDumpable)?;

    let (ours, theirs) = UnixStream::pair()?;
    let root = rustix::fs::open("/", OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
    std::thread::Builder::new().spawn(move || make_sockets(&ours.into()))?;
    Ok((Report { checks, landlock }, vec![root, theirs.into()]))
}

fn make_sockets(channel: &Channel) -> io::Result<()> {
    loop {
        let (family, kind) = match channel.receive()?.0 {
            SocketKind::Tcp => (AddressFamily::INET, SocketType::STREAM),
            SocketKind::Tcp6 => (AddressFamily::INET6, SocketType::STREAM),
            SocketKind::Udp => (AddressFamily::INET, SocketType::DGRAM),
        };
        match rustix::net::socket_with(family, kind, SocketFlags::CLOEXEC, None) {
            Ok(socket) => channel.send(&"", &[socket.as_fd()])?,
            Err(error) => channel.send(&error.to_string(), &[])?,
        }
    }
}
