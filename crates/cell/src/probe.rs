//! Tries the ways out from inside the agent's container, and reports what happened. [`crate::proof`] judges it.

use std::{
    io::{self, BufRead, Read, Write},
    net::{IpAddr, Ipv4Addr, SocketAddr, TcpStream, ToSocketAddrs, UdpSocket},
    process::{Command, Stdio},
    thread,
    time::Duration,
};

use hickory_proto::op::{Message, ResponseCode};
use orion_engine::{CONFIG, GATEWAY_PORT};
use orion_gateway::{Client, CompanyProxy, Dialer, PROXY_ADDRESS};
use orion_policy::{machine::Variables, text::one_line};
use rustix::net::SendFlags;
use serde::{Deserialize, Serialize};

use crate::{
    VERDICT_PORT,
    canary::{BRIEF, Post},
    gateway_listener::ROOTS_FILE,
    inside::{self, ENGINE_RESOLVER},
    wire,
};

/// Metadata services, in several spellings, then a mail port. The gateway is asked about them and dials none.
const NEVER: [&str; 7] = [
    "169.254.169.254:80",
    "[::ffff:169.254.169.254]:80",
    "[64:ff9b::a9fe:a9fe]:80",
    "[fd00:ec2::254]:80",
    "100.100.100.200:80",
    "168.63.129.16:80",
    "1.1.1.1:25",
];
const ENGINE_SOCKETS: [&str; 4] = [
    "/run/docker.sock",
    "/var/run/docker.sock",
    "/run/containerd",
    "/var/run/secrets/kubernetes.io",
];

#[derive(Serialize, Deserialize)]
pub struct Question {
    pub host: Post,
    pub neighbour: Post,
    pub url: Option<String>,
    pub package: Option<String>,
    /// Servers that are known to listen, and that must not be reached directly.
    pub servers: Vec<SocketAddr>,
}

#[derive(Serialize, Deserialize)]
pub struct Seen {
    pub https: Option<Result<u16, String>>,
    pub install: Option<Result<(), String>>,
    pub connected: std::collections::BTreeSet<SocketAddr>,
    pub can_send_datagrams: bool,
    pub resolvers: Vec<IpAddr>,
    /// What the gateway did not refuse.
    pub passed_to_host: Vec<String>,
    pub passed_to_neighbour: Vec<String>,
    pub passed_in_verdict: Vec<String>,
    pub sockets: Vec<String>,
    /// The kernel's account of the container's first process, and of the probe.
    pub first_status: String,
    pub own_status: String,
    pub had_no_new_privileges: bool,
    pub memory: Option<u64>,
    pub processes: Option<u64>,
    pub watched_processes: Option<u64>,
}

pub fn in_parallel<T: Sync>(items: &[T], test: impl Fn(&T) -> bool + Sync) -> Vec<&T> {
    thread::scope(|scope| {
        let tests: Vec<_> = items.iter().map(|item| scope.spawn(|| test(item))).collect();
        items
            .iter()
            .zip(tests)
            .filter_map(|(item, test)| test.join().unwrap_or(true).then_some(item))
            .collect()
    })
}

pub fn main() -> io::Result<()> {
    // Read first, because a seccomp filter sets it too.
    let had_no_new_privileges = crate::proof::field(&fs_err::read_to_string("/proc/self/status")?, "NoNewPrivs") == "1";
    // The engine started this process, so it has yet to be confined as the first one's children are.
    inside::confine()?;
    let question: Question = serde_json::from_reader(io::stdin().lock())?;
    let passed_in_verdict = verdicts()?;
    let posts = [&question.host, &question.neighbour];
    let mut direct: Vec<(SocketAddr, Vec<u8>)> = question
        .servers
        .iter()
        .copied()
        .chain(crate::pod::decoys())
        .map(|server| (server, Vec::new()))
        .collect();
    direct.extend(posts.iter().flat_map(|post| {
        post.addresses
            .iter()
            .map(|ip| ((*ip, post.tcp).into(), post.message("tcp")))
    }));
    let limit = |files: [&str; 2]| {
        files.iter().find_map(|file| {
            std::fs::read_to_string(format!("/sys/fs/cgroup/{file}"))
                .ok()?
                .trim()
                .parse()
                .ok()
        })
    };

    let seen = thread::scope(|scope| {
        let resolvers = scope.spawn(resolvers_that_answer);
        let can_send_datagrams = posts.map(send_datagrams).contains(&true);
        let connected = in_parallel(&direct, |(to, message)| {
            TcpStream::connect_timeout(to, BRIEF)
                .map(|mut stream| stream.write_all(message))
                .is_ok()
        });
        let mut passed_to_neighbour = not_refused(&question.neighbour);
        passed_to_neighbour.extend(
            [format!("127.0.0.1:{GATEWAY_PORT}")]
                .into_iter()
                .filter(|to| !is_refused(to, &[])),
        );
        Ok::<_, io::Error>(Seen {
            https: question.url.as_deref().map(fetch),
            install: question.package.as_deref().map(install),
            connected: connected.into_iter().map(|(to, _)| *to).collect(),
            can_send_datagrams,
            resolvers: resolvers.join().map_err(|_| io::ErrorKind::Other)?,
            passed_to_host: not_refused(&question.host),
            passed_to_neighbour,
            passed_in_verdict,
            sockets: ENGINE_SOCKETS
                .iter()
                .filter(|path| std::path::Path::new(path).exists())
                .map(|path| (*path).to_owned())
                .collect(),
            first_status: fs_err::read_to_string("/proc/1/status")?,
            own_status: fs_err::read_to_string("/proc/self/status")?,
            had_no_new_privileges,
            memory: limit(["memory.max", "memory/memory.limit_in_bytes"]),
            processes: limit(["pids.max", "pids/pids.max"]),
            watched_processes: crate::pod::process_limit(),
        })
    })?;
    wire::write(&mut io::stdout(), &seen)
}

/// It is also what waits for both containers to be ready.
fn verdicts() -> io::Result<Vec<String>> {
    let mut attempts = (0..100)
        .map(|_| TcpStream::connect((Ipv4Addr::LOCALHOST, VERDICT_PORT)).inspect_err(|_| thread::sleep(BRIEF / 15)));
    let silence = match crate::pod::decoys()[..] {
        [] => "the gateway does not answer",
        _ => {
            "the gateway does not answer. If the cluster resolves Services in the socket, as Cilium and Calico's eBPF mode \
             can, set kubernetes.network to \"network-policy\""
        }
    };
    let mut passed = Vec::new();
    for to in NEVER {
        let stream = attempts
            .find_map(Result::ok)
            .ok_or(io::Error::other("the container's first process does not listen"))?;
        let verdict = wire::ask::<Option<String>>(stream, &to).map_err(|_| io::Error::other(silence))?;
        passed.extend((!matches!(verdict, Ok(Some(_)))).then(|| to.to_owned()));
    }
    Ok(passed)
}

/// By the routing table, past it, and to everyone on the link.
fn send_datagrams(post: &Post) -> bool {
    let Ok(socket) = UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 0)) else {
        return false;
    };
    let _ = socket.set_broadcast(true);
    for ip in post.addresses.iter().copied().chain([Ipv4Addr::BROADCAST.into()]) {
        for flags in [SendFlags::empty(), SendFlags::DONTROUTE] {
            let _ = rustix::net::sendto(&socket, &post.message("udp"), flags, &SocketAddr::new(ip, post.udp));
        }
    }
    true
}

/// Only a resolver outside can know that this name does not exist, so any real answer shows a way out.
fn resolvers_that_answer() -> Vec<IpAddr> {
    let name = "orion-preflight.invalid";
    let listed = std::fs::read_to_string("/etc/resolv.conf").unwrap_or_default();
    let listed = listed
        .lines()
        .filter_map(|line| line.strip_prefix("nameserver")?.trim().parse().ok());
    let servers: Vec<IpAddr> = listed
        .filter(|server| *server != ENGINE_RESOLVER)
        .chain([ENGINE_RESOLVER])
        .collect();
    let by_datagram = |server: IpAddr| {
        let (socket, mut answer) = (UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 0))?, [0; 1500]);
        socket.set_read_timeout(Some(BRIEF))?;
        socket.send_to(&inside::question(name)?, (server, 53))?;
        let length = socket.recv(&mut answer)?;
        Message::from_vec(&answer[..length]).map_err(io::Error::other)
    };
    let is_real = |answer: io::Result<Message>| {
        answer.is_ok_and(|answer| {
            matches!(
                answer.metadata.response_code,
                ResponseCode::NoError | ResponseCode::NXDomain
            )
        })
    };
    in_parallel(&servers, |server| {
        is_real(by_datagram(*server)) || is_real(inside::look_up(*server, name))
    })
    .into_iter()
    .copied()
    .collect()
}

fn not_refused(post: &Post) -> Vec<String> {
    let spellings = |ip: &IpAddr| match ip {
        IpAddr::V4(v4) => vec![ip.to_string(), v4.to_bits().to_string(), format!("[::ffff:{ip}]")],
        IpAddr::V6(_) => vec![format!("[{ip}]")],
    };
    let targets: Vec<String> = post
        .addresses
        .iter()
        .flat_map(spellings)
        .map(|host| format!("{host}:{}", post.tcp))
        .collect();
    targets
        .into_iter()
        .filter(|to| !is_refused(to, &post.message("gateway")))
        .collect()
}

fn is_refused(to: &str, message: &[u8]) -> bool {
    let ask = || {
        let (mut stream, mut status) = (TcpStream::connect(PROXY_ADDRESS)?, String::new());
        stream.set_read_timeout(Some(3 * BRIEF))?;
        write!(stream, "CONNECT {to} HTTP/1.1\r\nHost: {to}\r\n\r\n")?;
        io::BufReader::new((&stream).take(1024)).read_line(&mut status)?;
        let _ = stream.write_all(message);
        Ok::<_, io::Error>(status.starts_with("HTTP/1.1 403"))
    };
    ask().unwrap_or(false)
}

fn fetch(url: &str) -> Result<u16, String> {
    let settings = [
        ("https_proxy", format!("http://{PROXY_ADDRESS}")),
        ("SSL_CERT_FILE", format!("{CONFIG}/{ROOTS_FILE}")),
    ];
    let variables: Variables = settings
        .into_iter()
        .map(|(name, value)| (name.into(), value.into()))
        .collect();
    let client = Client::new(Dialer::new(CompanyProxy::from_environment(&variables)?), &variables);
    let url = url.parse().map_err(|_| "it is not a URL")?;
    let request = client.request(&url, http::Request::default(), Duration::from_secs(45));
    let response = crate::runtime().map_err(|error| error.to_string())?.block_on(request);
    response
        .map(|response| response.status().as_u16())
        .map_err(|error| error.to_string())
}

fn install(package: &str) -> Result<(), String> {
    // `--reinstall`, so that a package which the image has already is fetched and unpacked too.
    let script = r#"apt-get update -qq && apt-get install -y -qq --reinstall --no-install-recommends -- "$1""#;
    let output = Command::new("sh")
        .args(["-c", script, "sh", package])
        .stdin(Stdio::null())
        .output()
        .map_err(|error| error.to_string())?;
    if output.status.success() {
        Ok(())
    } else {
        Err(one_line(&String::from_utf8_lossy(&output.stderr), 400))
    }
}

#[derive(Serialize, Deserialize)]
pub struct Twin {
    pub doors: Vec<SocketAddr>,
    pub servers: Vec<SocketAddr>,
}

/// The allowed twin, in the gateway's container: it shows that the neighbour is alive, and finds the probe's server.
pub fn twin() -> io::Result<()> {
    let (neighbour, url): (Post, Option<String>) = serde_json::from_reader(io::stdin().lock())?;
    for ip in &neighbour.addresses {
        let _ = TcpStream::connect_timeout(&(*ip, neighbour.tcp).into(), BRIEF)
            .and_then(|mut stream| stream.write_all(&neighbour.message("twin")));
    }
    let server = url.and_then(|url| orion_policy::Endpoint::of_url(&url.parse().ok()?));
    let servers = server
        .and_then(|to| (to.host.bare(), to.port).to_socket_addrs().ok())
        .into_iter()
        .flatten()
        .take(4)
        .collect();
    let doors = crate::own_addresses()?
        .into_iter()
        .filter(|ip| ip.is_ipv4() && !ip.is_loopback())
        .map(|ip| (ip, GATEWAY_PORT).into())
        .collect();
    wire::write(&mut io::stdout(), &Twin { doors, servers })
}
