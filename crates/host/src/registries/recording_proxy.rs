//! An HTTP proxy that refuses every request and only notes where it was meant to go.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::{Ipv4Addr, TcpListener},
    process::Command,
    time::Duration,
};

use orion_policy::Endpoint;

use super::urls::web_url;

const PROXY_VARIABLES: [&str; 4] = ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "CARGO_HTTP_PROXY"];
const REFUSAL: &[u8] = b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\nConnection: close\r\n\r\n";

const READ_TIMEOUT: Duration = Duration::from_secs(2);
const MAX_REQUEST_LINE: u64 = 8192;
const HTTPS_PORT: u16 = 443;

pub struct RecordingProxy {
    listener: TcpListener,
}

impl RecordingProxy {
    /// Listens on loopback, and sets the variables of `command` so that all its requests come here.
    pub fn start_for(command: &mut Command) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        listener.set_nonblocking(true)?;

        let url = format!("http://{}", listener.local_addr()?);
        for name in PROXY_VARIABLES {
            command.env(name, &url);
            command.env(name.to_lowercase(), &url);
        }
        command.env_remove("NO_PROXY").env_remove("no_proxy");
        Ok(Self { listener })
    }

    /// Refuses one request, and returns where it was meant to go. None if no readable request is waiting.
    pub fn refuse_next(&self) -> Option<Endpoint> {
        let (mut client, _address) = self.listener.accept().ok()?;
        client.set_read_timeout(Some(READ_TIMEOUT)).ok()?;
        let mut request_line = String::new();
        let mut reader = BufReader::new((&client).take(MAX_REQUEST_LINE));
        reader.read_line(&mut request_line).ok()?;

        // Ignore write errors: a client that has gone has still said where it wanted to go.
        let _ = client.write_all(REFUSAL);
        destination_of(&request_line)
    }
}

/// Reads `CONNECT HOST:PORT HTTP/1.1` or `GET URL HTTP/1.1`.
fn destination_of(request_line: &str) -> Option<Endpoint> {
    let target = request_line.split(' ').nth(1)?;
    match web_url(target) {
        Some(url) => Endpoint::of_url(&url),
        None => Endpoint::parse(target, HTTPS_PORT).ok(),
    }
}
