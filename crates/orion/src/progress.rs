//! A line that shows, on a terminal, what Orion is waiting for and since when.

use std::{
    io::{self, IsTerminal},
    sync::mpsc::{self, Receiver, RecvTimeoutError, Sender},
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use crate::output::{clear_footer, show_footer};

/// Work that ends sooner shows nothing.
const TICK: Duration = Duration::from_secs(1);

/// The line shows until the result is dropped.
pub fn show(activity: &'static str) -> Box<dyn Send> {
    if !io::stderr().is_terminal() {
        return Box::new(());
    }

    let began = Instant::now();
    let (stop, stopped) = mpsc::channel();
    // Without a thread, the work goes on without its line.
    let thread = thread::Builder::new()
        .spawn(move || tick_until_stopped(activity, began, &stopped))
        .ok();
    Box::new(Ticker { stop, thread })
}

fn tick_until_stopped(activity: &str, began: Instant, stopped: &Receiver<()>) {
    // Stderr stops being a terminal when a run detaches.
    while stopped.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) && io::stderr().is_terminal() {
        show_footer(&format!("orion: {activity} ({}s)", began.elapsed().as_secs()));
    }
    clear_footer();
}

struct Ticker {
    stop: Sender<()>,
    thread: Option<JoinHandle<()>>,
}

impl Drop for Ticker {
    /// Waits until the line is cleared. Either step fails only if the thread has already ended.
    fn drop(&mut self) {
        let _ = self.stop.send(());
        if let Some(thread) = self.thread.take() {
            let _ = thread.join();
        }
    }
}
