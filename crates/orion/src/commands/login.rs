//! `orion login`.

use std::io::{self, IsTerminal, Read, Write};

use orion_host::{Operator, logins};
use orion_run::{Error, Result};
use secrecy::SecretString;

use crate::{
    cli::Login,
    output::{print, say},
};

const MAX_SECRET: u64 = 16 << 10;

pub fn command(arguments: &Login) -> Result<u8> {
    let operator = Operator::current()?;
    if let Some(kind) = arguments.kind.filter(|_| arguments.remove) {
        logins::store(&operator, kind, None)?;
        return print(&format!("No {} is stored now.", kind.describe())).map(|()| 0);
    }
    let secret = SecretString::from(read_secret()?.trim());
    let kind = logins::Kind::of(&secret, arguments.kind).map_err(|problem| Error::Refused(problem.to_owned()))?;
    logins::store(&operator, kind, Some(&secret))?;
    if operator.text(kind.variable()).is_some() {
        say(&format!("warning: {} is set, and runs prefer it", kind.variable()));
    }
    print(&format!(
        "Stored the {} in {}, which no sandbox can see.",
        kind.describe(),
        logins::file(&operator).display()
    ))
    .map(|()| 0)
}

fn read_secret() -> io::Result<String> {
    let mut typed = Vec::new();
    if !io::stdin().is_terminal() {
        return io::read_to_string(io::stdin().take(MAX_SECRET));
    }
    // In raw mode nothing is echoed, and Ctrl-C arrives as a key, so the terminal is always restored.
    let raw = orion_jail::terminal::Raw::enter()?;
    io::stderr().write_all(b"Paste an API key, or the token that `claude setup-token` prints: ")?;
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
    io::stderr().write_all(b"\n").map(|()| String::from_utf8_lossy(&typed).into_owned())
}
