//! Questions to the operator.

use std::io::{self, IsTerminal, Read, Write};

const MAX_SECRET: u64 = 16 << 10;

pub fn line(question: &str) -> io::Result<String> {
    io::stderr().write_all(question.as_bytes())?;
    let mut answer = String::new();
    io::stdin().read_line(&mut answer).map(|_| answer.trim().to_owned())
}

pub fn confirm(question: &str) -> io::Result<bool> {
    Ok(matches!(line(question)?.to_lowercase().as_str(), "y" | "yes"))
}

/// Without echo at a terminal, and otherwise all of stdin.
pub fn secret(question: &str) -> io::Result<String> {
    let mut typed = Vec::new();
    if !io::stdin().is_terminal() {
        return io::read_to_string(io::stdin().take(MAX_SECRET));
    }
    // In raw mode nothing is echoed, and Ctrl-C arrives as a key, so the terminal is always restored.
    let raw = orion_jail::terminal::Raw::enter()?;
    io::stderr().write_all(question.as_bytes())?;
    for byte in io::stdin().lock().take(MAX_SECRET).bytes() {
        match byte? {
            b'\r' | b'\n' | 4 => break,
            3 => {
                typed.clear();
                break;
            }
            8 | 0x7f => _ = typed.pop(),
            byte => typed.push(byte),
        }
    }
    drop(raw);
    io::stderr()
        .write_all(b"\n")
        .map(|()| String::from_utf8_lossy(&typed).into_owned())
}
