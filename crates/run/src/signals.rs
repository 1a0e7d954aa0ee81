//! The signals that Orion catches while a command runs, in order to pass them on.

use std::{future::poll_fn, io, task::Poll};

use rustix::process::Signal;
use tokio::signal::unix::{self, SignalKind};

use crate::streams::is_interactive;

/// The signals by which people and service managers ask a program to end.
const ASK_TO_END: [Signal; 4] = [Signal::HUP, Signal::INT, Signal::QUIT, Signal::TERM];
const ALSO_FORWARDED: [Signal; 4] = [Signal::USR1, Signal::USR2, Signal::WINCH, Signal::CONT];

pub struct Signals(Vec<(Signal, unix::Signal)>);

impl Signals {
    /// Call it inside the runtime. From then on these signals do not end Orion.
    pub fn catch() -> io::Result<Self> {
        let mut wanted = [ASK_TO_END, ALSO_FORWARDED].concat();
        // On a terminal, Ctrl-Z goes inside as a key. Elsewhere Orion has to suspend the sandbox with itself.
        if !is_interactive() {
            wanted.push(Signal::TSTP);
        }
        // Under `nohup`, a hang-up stays ignored.
        if orion_jail::signal_is_ignored(Signal::HUP) {
            wanted.retain(|signal| *signal != Signal::HUP);
        }

        let mut streams = Vec::new();
        for signal in wanted {
            streams.push((signal, unix::signal(SignalKind::from_raw(signal.as_raw()))?));
        }
        Ok(Self(streams))
    }

    pub async fn next(&mut self) -> Signal {
        poll_fn(|task| {
            for (signal, stream) in &mut self.0 {
                if stream.poll_recv(task).is_ready() {
                    return Poll::Ready(*signal);
                }
            }
            Poll::Pending
        })
        .await
    }

    /// Skips every signal that does not ask Orion to end.
    pub async fn next_request_to_end(&mut self) -> Signal {
        loop {
            let signal = self.next().await;
            if asks_to_end(signal) {
                return signal;
            }
        }
    }
}

pub fn asks_to_end(signal: Signal) -> bool {
    ASK_TO_END.contains(&signal)
}
