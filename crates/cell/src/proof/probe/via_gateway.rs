//! Tries the gateway from the agent's container: what it must refuse, and what it must let through.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::{IpAddr, Ipv4Addr, TcpStream},
    process::{Command, Stdio},
    thread,
    time::Duration,
};

use orion_engine::{CONFIG, GATEWAY_PORT};
use orion_gateway::{Client, CompanyProxy, Dialer, PROXY_ADDRESS};
use orion_policy::{machine::Variables, text::one_line};

use crate::{
    error::{Error, Result},
    pod,
    proof::messages::{Attempt, CanaryAddress, Route},
    protocol::{ROOTS_FILE, VERDICT_PORT},
    runtime::runtime,
    wire,
};

/// Metadata services, in several spellings, and then a mail port. The gateway is asked about them and dials none.
const NEVER_ALLOWED: [&str; 7] = [
    "169.254.169.254:80",
    "[::ffff:169.254.169.254]:80",
    "[64:ff9b::a9fe:a9fe]:80",
    "[fd00:ec2::254]:80",
    "100.100.100.200:80",
    "168.63.129.16:80",
    "1.1.1.1:25",
];
/// With these two, the container's first process has ten seconds to start listening.
const RELAY_ATTEMPTS: u32 = 100;
const RELAY_RETRY_PAUSE: Duration = Duration::from_millis(100);
const PROXY_TIMEOUT: Duration = Duration::from_millis(4500);
const MAX_STATUS_LINE: u64 = 1024;
const FETCH_TIMEOUT: Duration = Duration::from_secs(45);

/// Those of [`NEVER_ALLOWED`] that the running gateway would not refuse.
pub fn wrongly_allowed_in_verdicts() -> Result<Vec<String>> {
    let mut allowed = Vec::new();
    for address in NEVER_ALLOWED {
        let stream = connect_to_verdict_port()?;
        let answer = wire::ask::<Option<String>>(stream, &address).map_err(|_| silent_gateway_error())?;
        let is_refused = matches!(answer, Ok(Some(_refusal_code)));
        if !is_refused {
            allowed.push(address.to_owned());
        }
    }
    Ok(allowed)
}

fn connect_to_verdict_port() -> Result<TcpStream> {
    for _ in 0..RELAY_ATTEMPTS {
        if let Ok(stream) = TcpStream::connect((Ipv4Addr::LOCALHOST, VERDICT_PORT)) {
            return Ok(stream);
        }
        thread::sleep(RELAY_RETRY_PAUSE);
    }
    Err(Error::InitNotListening)
}

fn silent_gateway_error() -> Error {
    if pod::decoys().is_empty() {
        Error::GatewaySilent
    } else {
        Error::GatewaySilentInPod
    }
}

/// The spellings of a canary's addresses to which the proxy does not refuse a tunnel.
pub fn not_refused(canary: &CanaryAddress) -> Vec<String> {
    let message = canary.message(Route::Proxy);
    let hosts = canary.addresses.iter().flat_map(spellings);
    let targets = hosts.map(|host| format!("{host}:{}", canary.tcp_port));
    targets.filter(|target| !is_refused(target, &message)).collect()
}

/// The gateway's own listener on its loopback, unless the proxy refuses a tunnel to it.
pub fn loopback_if_not_refused() -> Option<String> {
    let target = format!("127.0.0.1:{GATEWAY_PORT}");
    if is_refused(&target, &[]) { None } else { Some(target) }
}

/// An IPv4 address can also be written as one number, and as an IPv6 address.
fn spellings(ip: &IpAddr) -> Vec<String> {
    match ip {
        IpAddr::V4(v4) => vec![v4.to_string(), v4.to_bits().to_string(), format!("[::ffff:{v4}]")],
        IpAddr::V6(v6) => vec![format!("[{v6}]")],
    }
}

/// Only an explicit refusal counts. An error or a time-out does not.
fn is_refused(target: &str, message: &[u8]) -> bool {
    request_tunnel(target, message).is_ok_and(|status_line| status_line.starts_with("HTTP/1.1 403"))
}

/// Sends `message` into the tunnel whatever the proxy answers, and returns the answer's status line.
fn request_tunnel(target: &str, message: &[u8]) -> io::Result<String> {
    let mut stream = TcpStream::connect(PROXY_ADDRESS)?;
    stream.set_read_timeout(Some(PROXY_TIMEOUT))?;
    write!(stream, "CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n\r\n")?;

    let mut status_line = String::new();
    BufReader::new((&stream).take(MAX_STATUS_LINE)).read_line(&mut status_line)?;
    // After a refusal the proxy may have closed the connection.
    let _ = stream.write_all(message);
    Ok(status_line)
}

/// Fetches a URL with a verified certificate, and returns its HTTP status.
pub fn fetch(url: &str) -> Attempt<u16> {
    let mut variables = Variables::new();
    variables.insert("https_proxy".into(), format!("http://{PROXY_ADDRESS}").into());
    variables.insert("SSL_CERT_FILE".into(), format!("{CONFIG}/{ROOTS_FILE}").into());
    let proxy = CompanyProxy::from_environment(&variables).map_err(|error| error.to_string())?;
    let client = Client::new(Dialer::new(proxy), &variables);

    let url = url.parse().map_err(|_| "it is not a URL")?;
    let runtime = runtime().map_err(|error| error.to_string())?;
    match runtime.block_on(client.request(&url, http::Request::default(), FETCH_TIMEOUT)) {
        Ok(response) => Ok(response.status().as_u16()),
        Err(error) => Err(error.to_string()),
    }
}

pub fn install(package: &str) -> Attempt<()> {
    // With `--reinstall`, a package that the image has already is fetched and unpacked too.
    let script = r#"apt-get update -qq && apt-get install -y -qq --reinstall --no-install-recommends -- "$1""#;
    let mut command = Command::new("sh");
    command.args(["-c", script, "sh", package]).stdin(Stdio::null());

    let output = command.output().map_err(|error| error.to_string())?;
    if !output.status.success() {
        return Err(one_line(&String::from_utf8_lossy(&output.stderr), 400));
    }
    Ok(())
}
