//! The load: a server on a lab host, and the client that each contender runs.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::{SocketAddr, TcpListener, TcpStream, ToSocketAddrs},
    process::ExitCode,
    time::{Duration, Instant},
};

use base64::Engine;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::contenders::HOST;

pub const DOWNLOAD: u64 = 1 << 30;
pub const TUNNELS: usize = 1000;
const CONNECTING: Duration = Duration::from_secs(2);

pub fn raise_descriptor_limit() {
    let maximum = getrlimit(Resource::Nofile).maximum;
    setrlimit(
        Resource::Nofile,
        Rlimit {
            current: maximum,
            maximum,
        },
    )
    .expect("setrlimit");
}

fn read_head(stream: &TcpStream) -> io::Result<String> {
    let (mut head, mut reader) = (String::new(), BufReader::with_capacity(1024, stream));
    while !head.ends_with("\r\n\r\n") {
        if reader.read_line(&mut head)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    Ok(head)
}

/// Answers `GET /COUNT` with that many bytes. A count of 1 closes this and all earlier connections. Others stay open,
/// since sandbox-runtime can lose the end of a download when the server closes.
pub fn serve(listener: TcpListener) {
    let (block, mut held) = (vec![b'x'; 1 << 20], Vec::new());
    for mut stream in listener.incoming().flatten() {
        let head = stream
            .set_read_timeout(Some(Duration::from_secs(2)))
            .and_then(|()| read_head(&stream))
            .unwrap_or_default();
        let count: usize = head
            .split(['/', ' '])
            .nth(2)
            .and_then(|count| count.parse().ok())
            .unwrap_or(0);
        let _ = (0..count)
            .step_by(block.len())
            .try_for_each(|sent| stream.write_all(&block[..block.len().min(count - sent)]));
        match count {
            2.. => held.push(stream),
            _ => held.clear(),
        }
    }
}

struct Client {
    first_hop: SocketAddr,
    greeting: Option<String>,
}

impl Client {
    fn new() -> Self {
        let proxy: Option<url::Url> = std::env::var("HTTPS_PROXY").ok().map(|url| url.parse().expect("a URL"));
        let first_hop = proxy.as_ref().map_or((HOST, 443), |proxy| {
            (proxy.host_str().expect("a host"), proxy.port().unwrap_or(80))
        });
        let greeting = proxy.as_ref().map(|proxy| {
            let decoded = |text| percent_encoding::percent_decode_str(text).decode_utf8_lossy();
            let login = proxy.password().map(|password| {
                base64::prelude::BASE64_STANDARD.encode(format!("{}:{}", decoded(proxy.username()), decoded(password)))
            });
            let login = login
                .map(|login| format!("Proxy-Authorization: Basic {login}\r\n"))
                .unwrap_or_default();
            format!("CONNECT {HOST}:443 HTTP/1.1\r\nHost: {HOST}:443\r\n{login}\r\n")
        });
        Self {
            first_hop: first_hop
                .to_socket_addrs()
                .expect("an address")
                .find(SocketAddr::is_ipv4)
                .expect("an address"),
            greeting,
        }
    }

    fn get(&self, count: u64, buffer: &mut [u8]) -> io::Result<TcpStream> {
        let mut stream = TcpStream::connect(self.first_hop)?;
        stream
            .set_nodelay(true)
            .and_then(|()| stream.set_read_timeout(Some(Duration::from_secs(3))))?;
        if let Some(greeting) = &self.greeting {
            stream.write_all(greeting.as_bytes())?;
            let head = read_head(&stream)?;
            head.contains(" 200")
                .then_some(())
                .ok_or_else(|| io::Error::other(head))?;
        }
        stream.write_all(format!("GET /{count} HTTP/1.1\r\nHost: {HOST}\r\n\r\n").as_bytes())?;
        let mut left = count;
        while left > 0 {
            left -= Some(stream.read(buffer)?)
                .filter(|length| *length > 0)
                .ok_or(io::ErrorKind::UnexpectedEof)? as u64;
        }
        Ok(stream)
    }
}

/// Prints its figures on one line, and stays until stdin closes, so that the contender's memory can be read.
pub fn main() -> ExitCode {
    raise_descriptor_limit();
    let (client, mut buffer, mut held) = (Client::new(), vec![0; 1 << 20], Vec::new());
    client.get(1, &mut buffer).expect("a first connection");
    let began = Instant::now();
    match std::env::args().nth(2).as_deref() {
        Some("download") => {
            client.get(DOWNLOAD, &mut buffer).expect("the download");
            println!("{}", 1.0 / began.elapsed().as_secs_f64());
        }
        Some("connect") => {
            let mut times = Vec::new();
            while began.elapsed() < CONNECTING {
                let began = Instant::now();
                client.get(1, &mut buffer).expect("a connection");
                times.push(began.elapsed());
            }
            times.sort();
            println!(
                "{} {}",
                times.len() as f64 / began.elapsed().as_secs_f64(),
                times[times.len() * 99 / 100].as_secs_f64() * 1000.0
            );
        }
        _ => {
            held.extend((0..TUNNELS).map_while(|_| client.get(2, &mut buffer).ok()));
            println!("{}", held.len());
        }
    }
    io::copy(&mut io::stdin(), &mut io::sink()).expect("stdin");
    ExitCode::SUCCESS
}
