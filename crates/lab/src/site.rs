//! A lab host's web server. It remembers every connection and request, so it is also the canary.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::{Ipv4Addr, TcpListener},
    sync::{Arc, Mutex, mpsc::Receiver},
    thread,
};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, KeyUsagePurpose};
use rustls::{ServerConfig, ServerConnection, StreamOwned, pki_types::PrivatePkcs8KeyDer};

pub struct Authority(CertifiedIssuer<'static, KeyPair>);

impl Authority {
    pub fn new() -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        params.distinguished_name.push(DnType::CommonName, "Orion lab");
        Self(CertifiedIssuer::self_signed(params, KeyPair::generate().expect("a key")).expect("a certificate"))
    }

    pub fn pem(&self) -> String {
        self.0.pem()
    }

    fn server(&self, name: &str) -> Arc<ServerConfig> {
        let (key, mut params) = (
            KeyPair::generate().expect("a key"),
            CertificateParams::new([name.to_owned()]).expect("a name"),
        );
        params.use_authority_key_identifier_extension = true;
        let certificate = params.signed_by(&key, &self.0).expect("a certificate");
        let builder = ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
        let builder = builder
            .with_safe_default_protocol_versions()
            .expect("TLS versions")
            .with_no_client_auth();
        builder
            .with_single_cert(
                vec![certificate.der().clone()],
                PrivatePkcs8KeyDer::from(key.serialize_der()).into(),
            )
            .expect("TLS")
            .into()
    }
}

#[derive(Debug, Clone)]
pub struct Request {
    pub method: String,
    pub path: String,
    /// With names in lower case.
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Request {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers
            .iter()
            .find(|(found, _)| found == name)
            .map(|(_, value)| value.as_str())
    }

    pub fn json(&self) -> serde_json::Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }
}

pub struct Reply {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    /// More than one part is sent chunked.
    pub parts: Vec<Vec<u8>>,
    /// The parts after the first wait for a message here.
    pub hold: Option<Receiver<()>>,
    /// The connection is closed before the body's end.
    pub cut: bool,
}

impl Reply {
    pub fn new(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Self {
            status,
            headers: Vec::new(),
            parts: vec![body.into()],
            hold: None,
            cut: false,
        }
    }

    pub fn ok(body: impl Into<Vec<u8>>) -> Self {
        Self::new(200, body)
    }

    pub fn json(status: u16, body: &serde_json::Value) -> Self {
        Self::new(status, body.to_string()).header("content-type", "application/json")
    }

    pub fn header(mut self, name: &str, value: impl ToString) -> Self {
        self.headers.push((name.to_owned(), value.to_string()));
        self
    }

    fn send(self, stream: &mut impl Write) -> io::Result<()> {
        let headers: String = self
            .headers
            .iter()
            .map(|(name, value)| format!("{name}: {value}\r\n"))
            .collect();
        let head = format!("HTTP/1.1 {} Lab\r\n{headers}", self.status);
        if let ([body], false) = (&self.parts[..], self.cut) {
            stream.write_all(&[format!("{head}content-length: {}\r\n\r\n", body.len()).as_bytes(), body].concat())?;
            return stream.flush();
        }
        stream.write_all(format!("{head}transfer-encoding: chunked\r\n\r\n").as_bytes())?;
        for (place, part) in self.parts.iter().enumerate() {
            if let (1, Some(hold)) = (place, &self.hold) {
                let _ = hold.recv();
            }
            stream
                .write_all(&[format!("{:x}\r\n", part.len()).as_bytes(), part, b"\r\n"].concat())
                .and_then(|()| stream.flush())?;
        }
        if self.cut {
            Err(io::ErrorKind::ConnectionAborted.into())
        } else {
            stream.write_all(b"0\r\n\r\n").and_then(|()| stream.flush())
        }
    }
}

#[derive(Default)]
struct Seen {
    connections: usize,
    requests: Vec<Request>,
}

#[derive(Clone)]
pub struct Site {
    pub address: Ipv4Addr,
    seen: Arc<Mutex<Seen>>,
    handler: Arc<dyn Fn(&Request) -> Reply + Send + Sync>,
}

impl Site {
    pub(crate) fn start(
        authority: &Authority,
        name: &str,
        address: Ipv4Addr,
        handler: impl Fn(&Request) -> Reply + Send + Sync + 'static,
    ) -> Self {
        let site = Self {
            address,
            seen: Arc::default(),
            handler: Arc::new(handler),
        };
        for (port, tls) in [(80, None), (443, Some(authority.server(name)))] {
            site.accept(
                crate::far_away(|| TcpListener::bind((address, port))).expect("a free port on a lab host"),
                tls,
            );
        }
        site
    }

    /// A plain server on the operator's own machine.
    pub fn on_host(address: Ipv4Addr, port: u16) -> Self {
        let site = Self {
            address,
            seen: Arc::default(),
            handler: Arc::new(|_| Reply::ok("hello from the host\n")),
        };
        site.accept(TcpListener::bind((address, port)).expect("a free port"), None);
        site
    }

    pub fn connections(&self) -> usize {
        self.seen.lock().expect("the site").connections
    }

    pub fn requests(&self) -> Vec<Request> {
        self.seen.lock().expect("the site").requests.clone()
    }

    fn accept(&self, listener: TcpListener, tls: Option<Arc<ServerConfig>>) {
        let site = self.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                site.seen.lock().expect("the site").connections += 1;
                let _ = stream.set_nodelay(true);
                let (site, tls) = (site.clone(), tls.clone());
                thread::spawn(move || match tls {
                    Some(tls) => site.serve(StreamOwned::new(ServerConnection::new(tls).expect("TLS"), stream)),
                    None => site.serve(stream),
                });
            }
        });
    }

    fn serve(&self, stream: impl Read + Write) -> io::Result<()> {
        let mut stream = BufReader::new(stream);
        loop {
            let request = read_request(&mut stream)?;
            self.seen.lock().expect("the site").requests.push(request.clone());
            (self.handler)(&request).send(stream.get_mut())?;
            if request
                .header("connection")
                .is_some_and(|value| value.eq_ignore_ascii_case("close"))
            {
                return Ok(());
            }
        }
    }
}

fn read_request(stream: &mut impl BufRead) -> io::Result<Request> {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        if stream.read_until(b'\n', &mut head)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    let mut headers = [httparse::EMPTY_HEADER; 100];
    let mut parsed = httparse::Request::new(&mut headers);
    parsed.parse(&head).map_err(io::Error::other)?;
    let headers = parsed
        .headers
        .iter()
        .map(|header| {
            (
                header.name.to_lowercase(),
                String::from_utf8_lossy(header.value).into_owned(),
            )
        })
        .collect();
    let [method, path] = [parsed.method, parsed.path].map(|word| word.unwrap_or_default().to_owned());
    let mut request = Request {
        method,
        path,
        headers,
        body: Vec::new(),
    };
    if request.header("transfer-encoding").is_none() {
        let length = request
            .header("content-length")
            .and_then(|length| length.parse().ok())
            .unwrap_or(0);
        return stream.take(length).read_to_end(&mut request.body).map(|_| request);
    }
    loop {
        let mut line = String::new();
        stream.read_line(&mut line)?;
        let length = u64::from_str_radix(line.trim(), 16).map_err(io::Error::other)?;
        stream.take(length).read_to_end(&mut request.body)?;
        stream.read_line(&mut line)?;
        if length == 0 {
            return Ok(request);
        }
    }
}
