//! Questions to the operator.

use std::io::{self, IsTerminal, Read, Write};

use orion_jail::terminal::Raw;

const MAX_SECRET_BYTES: u64 = 16 << 10;

const CTRL_C: u8 = 0x03;
const CTRL_D: u8 = 0x04;
const BACKSPACE: u8 = 0x08;
const DELETE: u8 = 0x7f;

pub fn line(question: &str) -> io::Result<String> {
    io::stderr().write_all(question.as_bytes())?;
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    Ok(answer.trim().to_owned())
}

pub fn confirm(question: &str) -> io::Result<bool> {
    let answer = line(question)?.to_lowercase();
    Ok(answer == "y" || answer == "yes")
}

/// Reads a line without echo at a terminal, and otherwise all of stdin.
pub fn secret(question: &str) -> io::Result<String> {
    if !io::stdin().is_terminal() {
        return io::read_to_string(io::stdin().take(MAX_SECRET_BYTES));
    }
    let typed = read_without_echo(question)?;
    io::stderr().write_all(b"\n")?;
    Ok(String::from_utf8_lossy(&typed).into_owned())
}

fn read_without_echo(question: &str) -> io::Result<Vec<u8>> {
    // In raw mode nothing is echoed, and Ctrl-C arrives as a key, so the terminal is always restored.
    let _raw_mode = Raw::enter()?;
    io::stderr().write_all(question.as_bytes())?;

    let mut typed = Vec::new();
    for byte in io::stdin().lock().take(MAX_SECRET_BYTES).bytes() {
        match byte? {
            b'\r' | b'\n' | CTRL_D => break,
            CTRL_C => return Ok(Vec::new()),
            BACKSPACE | DELETE => {
                typed.pop();
            }
            byte => typed.push(byte),
        }
    }
    Ok(typed)
}
