//! The signals that Orion catches while a command runs, in order to pass them on.

use std::{future::poll_fn, io, task::Poll};

use rustix::process::Signal;
use tokio::signal::unix::{self, SignalKind};

const FORWARDED: [Signal; 8] = [
    Signal::HUP,
    Signal::INT,
    Signal::QUIT,
    Signal::TERM,
    Signal::USR1,
    Signal::USR2,
    Signal::WINCH,
    Signal::CONT,
];

pub struct Signals(Vec<(Signal, unix::Signal)>);

impl Signals {
    /// Call it inside the runtime. From then on these signals no longer end Orion.
    ///
    /// With `stops`, SIGTSTP is caught too, so that the sandbox can be stopped with Orion. On a pty the key goes inside instead.
    pub fn catch(stops: bool) -> io::Result<Self> {
        let wanted = FORWARDED.into_iter().chain(stops.then_some(Signal::TSTP));
        // Under `nohup`, a hang-up stays ignored.
        let wanted = wanted.filter(|signal| *signal != Signal::HUP || !orion_jail::signal_is_ignored(*signal));
        wanted
            .map(|signal| Ok((signal, unix::signal(SignalKind::from_raw(signal.as_raw()))?)))
            .collect::<io::Result<_>>()
            .map(Self)
    }

    pub async fn next(&mut self) -> Signal {
        poll_fn(|cx| {
            let caught = self
                .0
                .iter_mut()
                .find_map(|(signal, stream)| stream.poll_recv(cx).is_ready().then_some(*signal));
            caught.map_or(Poll::Pending, Poll::Ready)
        })
        .await
    }
}

/// True for the signals by which people and supervisors ask a program to end.
pub fn asks_to_end(signal: Signal) -> bool {
    [Signal::HUP, Signal::INT, Signal::QUIT, Signal::TERM].contains(&signal)
}
