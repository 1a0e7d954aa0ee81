//! Orion's own messages. Write errors are ignored here: there is nowhere left to report them.

use std::{
    fmt::Display,
    io::{self, Write},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use orion_context::Say;
use orion_policy::text::printable_lines;
use rustix::termios::{OutputModes, tcgetattr};

const CLEAR_LINE: &str = "\r\x1b[K";

/// True while the terminal's last line is a footer, which the next line replaces. It changes under stderr's lock.
static HAS_FOOTER: AtomicBool = AtomicBool::new(false);

/// Control characters are escaped, so that text from a run cannot steer the terminal.
pub fn say(message: &str) {
    say_without_prefix(&format!("orion: {message}"));
}

pub fn warn(message: impl Display) {
    say(&format!("warning: {message}"));
}

/// [`say`], in the form that the other crates take.
pub fn shared_say() -> Say {
    Arc::new(say)
}

pub fn say_without_prefix(message: &str) {
    let mut stderr = io::stderr().lock();
    let mut text = format!("{}\n", printable_lines(message));
    if HAS_FOOTER.swap(false, Ordering::Relaxed) {
        text.insert_str(0, CLEAR_LINE);
    }
    if is_raw_terminal() {
        text = text.replace('\n', "\r\n");
    }
    let _ = stderr.write_all(text.as_bytes());
}

/// A terminal in raw mode does not return to the left margin at a line feed.
fn is_raw_terminal() -> bool {
    tcgetattr(io::stderr()).is_ok_and(|modes| !modes.output_modes.contains(OutputModes::OPOST))
}

/// Shows a last line that stays only until the next one is written.
pub fn show_footer(text: &str) {
    let can_clear_lines = std::env::var_os("TERM").is_some_and(|term| term != "dumb");
    if !can_clear_lines || !orion_jail::terminal::in_foreground() {
        return;
    }
    let mut stderr = io::stderr().lock();
    HAS_FOOTER.store(true, Ordering::Relaxed);
    let _ = write!(stderr, "{CLEAR_LINE}{text}");
}

pub fn clear_footer() {
    let mut stderr = io::stderr().lock();
    if HAS_FOOTER.swap(false, Ordering::Relaxed) {
        let _ = stderr.write_all(CLEAR_LINE.as_bytes());
    }
}
