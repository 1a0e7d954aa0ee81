//! A line that shows, on a terminal, what Orion is waiting for and since when.

use std::{
    io::IsTerminal,
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::{Duration, Instant},
};

use crate::output::{clear_footer, footer};

/// Work that ends sooner shows nothing.
const TICK: Duration = Duration::from_secs(1);

struct Shown(Option<(mpsc::Sender<()>, thread::JoinHandle<()>)>);

impl Drop for Shown {
    fn drop(&mut self) {
        if let Some((working, ticker)) = self.0.take() {
            drop(working);
            let _ = ticker.join();
        }
    }
}

/// It shows until the result is dropped.
pub fn show(doing: &'static str) -> Box<dyn Send> {
    let ((working, done), began) = (mpsc::channel(), Instant::now());
    let tick = move || {
        while done.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) && std::io::stderr().is_terminal() {
            footer(&format!("orion: {doing} ({}s)", began.elapsed().as_secs()));
        }
        clear_footer();
    };
    let ticker = std::io::stderr()
        .is_terminal()
        .then(|| thread::Builder::new().spawn(tick).ok())
        .flatten();
    Box::new(Shown(ticker.map(|ticker| (working, ticker))))
}
