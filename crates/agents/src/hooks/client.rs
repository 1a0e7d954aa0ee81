//! The hook command inside the sandbox. It decides nothing: it asks the supervisor, and blocks unless told otherwise.

use std::{
    io::{self, Read, Write},
    net::{Ipv4Addr, Shutdown, SocketAddrV4, TcpStream},
    process::ExitCode,
    time::Duration,
};

/// The argument that makes the `orion` binary act as the hook.
pub const ARGUMENT: &str = "__hook";
/// Holds the supervisor's port on loopback, a colon, and the run's secret, if it has one. The secret is sent first.
pub const VARIABLE: &str = "ORION_HOOK";
pub const MAX_PAYLOAD: u64 = 8 << 20;
/// The supervisor's whole answer when a call may run. Anything else is the reason why not.
pub const ALLOW: &str = "allow";

const PATIENCE: Duration = Duration::from_secs(10);
/// The status by which a hook blocks a call.
const BLOCK: u8 = 2;

pub fn main() -> ExitCode {
    let reason = match ask() {
        Ok(answer) if answer == ALLOW => return ExitCode::SUCCESS,
        Ok(answer) if !answer.is_empty() => answer,
        Ok(_) => "the supervisor gave no answer, so the call is blocked. Try it again".to_owned(),
        Err(error) => {
            format!("the call could not be checked ({error}), so it is blocked. Try it again, or in smaller steps")
        }
    };
    let _ = writeln!(io::stderr(), "orion: {reason}");
    ExitCode::from(BLOCK)
}

fn ask() -> io::Result<String> {
    let mut payload = Vec::new();
    if io::stdin().take(MAX_PAYLOAD + 1).read_to_end(&mut payload)? as u64 > MAX_PAYLOAD {
        // An agent whose write fails might take that for a broken hook rather than a refusal.
        io::copy(&mut io::stdin(), &mut io::sink())?;
        return Err(io::Error::other("it is larger than 8 MiB"));
    }
    let setting = std::env::var(VARIABLE).unwrap_or_default();
    let (port, secret) = setting
        .split_once(':')
        .and_then(|(port, secret)| Some((port.parse().ok()?, secret)))
        .ok_or_else(|| io::Error::other(format!("{VARIABLE} is not set")))?;
    let mut supervisor = TcpStream::connect_timeout(&SocketAddrV4::new(Ipv4Addr::LOCALHOST, port).into(), PATIENCE)?;
    supervisor.set_write_timeout(Some(PATIENCE))?;
    supervisor.set_read_timeout(Some(PATIENCE))?;
    supervisor
        .write_all(secret.as_bytes())
        .and_then(|()| supervisor.write_all(&payload))?;
    supervisor.shutdown(Shutdown::Write)?;
    let mut answer = String::new();
    supervisor.take(1 << 16).read_to_string(&mut answer).map(|_| answer)
}
