//! A command's answer.
//!
//! A reader may leave early, as in `orion log | head`. That is no error here: the rest of the output is dropped, and
//! the command goes on to its own exit status. So a broken pipe that does reach `main` is some other pipe, and is an
//! ordinary failure. Any other write error, such as a full disk, is returned.

use std::io::{self, BufWriter, ErrorKind, Write};

use orion_policy::text::{printable, printable_lines};
use serde::Serialize;

use super::stderr::clear_footer;
use crate::error::Result;

const BUFFER_SIZE: usize = 64 << 10;
const DELETE: u8 = 0x7f;

/// Buffered stdout, for commands that print a stream. They stop once it [is closed](Self::is_closed).
pub struct Stdout {
    writer: BufWriter<io::Stdout>,
    is_closed: bool,
}

impl Stdout {
    pub fn open() -> Self {
        Self {
            writer: BufWriter::with_capacity(BUFFER_SIZE, io::stdout()),
            is_closed: false,
        }
    }

    /// Whether a write has found that the reader has left.
    pub fn is_closed(&self) -> bool {
        self.is_closed
    }

    /// The caller has made `line` safe for a terminal.
    pub fn write_line(&mut self, line: &str) -> Result<()> {
        self.unless_closed(|writer| writeln!(writer, "{line}"))
    }

    pub fn flush(&mut self) -> Result<()> {
        self.unless_closed(Write::flush)
    }

    fn unless_closed(&mut self, write: impl FnOnce(&mut BufWriter<io::Stdout>) -> io::Result<()>) -> Result<()> {
        if self.is_closed {
            return Ok(());
        }
        match write(&mut self.writer) {
            Ok(()) => {}
            Err(error) if error.kind() == ErrorKind::BrokenPipe => self.is_closed = true,
            Err(error) => return Err(error.into()),
        }
        Ok(())
    }
}

/// Prints the bytes as they are, with nothing escaped.
pub fn print_bytes(bytes: &[u8]) -> Result<()> {
    clear_footer();
    let mut stdout = Stdout::open();
    stdout.unless_closed(|writer| writer.write_all(bytes))?;
    stdout.flush()
}

/// Prints text with its control characters escaped, and one line feed at its end.
pub fn print(text: &str) -> Result<()> {
    let lines = printable_lines(text.trim_end());
    print_bytes(format!("{lines}\n").as_bytes())
}

pub fn print_json(value: &impl Serialize) -> Result<()> {
    let json = serde_json::to_string_pretty(value).map_err(io::Error::from)?;
    print_bytes(format!("{}\n", terminal_safe_json(&json)).as_bytes())
}

/// JSON escapes the C0 controls, but not the other characters that a terminal obeys. This escapes those too.
pub fn terminal_safe_json(json: &str) -> String {
    if json.bytes().all(|byte| byte < DELETE) {
        return json.to_owned();
    }

    let mut safe = String::with_capacity(json.len());
    for character in json.chars() {
        if character >= char::from(DELETE) && is_unprintable(character) {
            safe += &format!("\\u{:04x}", u32::from(character));
        } else {
            safe.push(character);
        }
    }
    safe
}

fn is_unprintable(character: char) -> bool {
    printable(&character.to_string()).starts_with('\\')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn json_keeps_its_letters_and_loses_its_controls() {
        assert_eq!(terminal_safe_json("\"é\u{9b}\u{7f}\""), r#""é\u009b\u007f""#);
    }
}
