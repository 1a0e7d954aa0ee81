//! How Orion prints. Its own talk goes to stderr; stdout is the answer, or the command's.

use std::{
    io::{self, Write},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use crate::error::Result;
use jiff::{Timestamp, tz::TimeZone};
use orion_context::Say;
use orion_policy::text::{printable, printable_lines};
use rustix::termios::{OutputModes, tcgetattr};

/// Says something on stderr. Whatever a run put into it cannot steer the terminal.
pub fn say(message: &str) {
    line(&format!("orion: {message}"));
}

/// True while the terminal's last line is a footer, which the next line replaces.
static HAS_FOOTER: AtomicBool = AtomicBool::new(false);
const CLEAR_LINE: &str = "\r\x1b[K";

pub fn footer(text: &str) {
    if orion_jail::terminal::in_foreground() && std::env::var_os("TERM").is_some_and(|term| term != "dumb") {
        let mut stderr = io::stderr().lock();
        HAS_FOOTER.store(true, Ordering::Relaxed);
        let _ = write!(stderr, "{CLEAR_LINE}{text}");
    }
}

pub fn clear_footer() {
    let mut stderr = io::stderr().lock();
    if HAS_FOOTER.swap(false, Ordering::Relaxed) {
        let _ = stderr.write_all(CLEAR_LINE.as_bytes());
    }
}

pub fn line(message: &str) {
    let mut stderr = io::stderr().lock();
    let clear = if HAS_FOOTER.swap(false, Ordering::Relaxed) {
        CLEAR_LINE
    } else {
        ""
    };
    let is_raw = tcgetattr(io::stderr()).is_ok_and(|modes| !modes.output_modes.contains(OutputModes::OPOST));
    let text = format!("{clear}{}\n", printable_lines(message));
    let _ = stderr.write_all(if is_raw { text.replace('\n', "\r\n") } else { text }.as_bytes());
}

pub fn talk() -> Say {
    Arc::new(say)
}

pub fn print(text: &str) -> Result<()> {
    clear_footer();
    Ok(writeln!(io::stdout(), "{}", printable_lines(text.trim_end()))?)
}

pub fn print_json(value: &impl serde::Serialize) -> Result<()> {
    clear_footer();
    let text = serde_json::to_string_pretty(value).map_err(io::Error::from)?;
    Ok(writeln!(io::stdout(), "{}", terminal_safe_json(&text))?)
}

/// JSON escapes the C0 controls but not the others that a terminal obeys.
pub fn terminal_safe_json(text: &str) -> String {
    let escape = |c: char| {
        if c > '~' && printable(c.encode_utf8(&mut [0; 4])).starts_with('\\') {
            format!("\\u{:04x}", c as u32)
        } else {
            c.into()
        }
    };
    if text.bytes().all(|byte| byte < 0x7f) {
        text.to_owned()
    } else {
        text.chars().map(escape).collect()
    }
}

/// A heading with labelled lines below it.
pub struct Card(String);

impl Card {
    pub fn new(heading: impl Into<String>) -> Self {
        Self(heading.into())
    }

    pub fn row(&mut self, label: &str, text: impl std::fmt::Display) {
        self.0
            .push_str(&format!("\n  {label:<9} {}", printable(&text.to_string())));
    }

    /// The label stands on the first line only. Beyond `limit` lines, the rest is counted.
    pub fn rows(&mut self, label: &str, texts: impl ExactSizeIterator<Item = impl std::fmt::Display>, limit: usize) {
        let more = texts.len().saturating_sub(limit);
        for (place, text) in texts.take(limit).enumerate() {
            self.row(if place == 0 { label } else { "" }, text);
        }
        if more > 0 {
            self.row("", format!("and {more} more"));
        }
    }

    pub fn text(&self) -> &str {
        &self.0
    }
}

/// Aligns all columns but the last.
pub fn table(rows: &[Vec<String>], indent: &str) -> String {
    let width = |column: usize| {
        rows.iter()
            .filter_map(|row| row.get(column))
            .map(|cell| cell.chars().count())
            .max()
            .unwrap_or(0)
    };
    let widths: Vec<usize> = (0..rows.iter().map(Vec::len).max().unwrap_or(0)).map(width).collect();
    let line = |row: &Vec<String>| {
        let cells: Vec<String> = row
            .iter()
            .zip(&widths)
            .map(|(cell, width)| format!("{:<width$}", printable(cell)))
            .collect();
        format!("{indent}{}\n", cells.join("  ").trim_end())
    };
    rows.iter().map(line).collect()
}

pub fn local_time(at: Timestamp, format: &str) -> String {
    static ZONE: std::sync::LazyLock<TimeZone> = std::sync::LazyLock::new(TimeZone::system);
    at.to_zoned_datetime(ZONE.clone()).strftime(format).to_string()
}
