//! The first process of the agent's container: it confines it, and relays its loopback ports to the gateway.

use std::{
    io::{self, Read, Write},
    net::{IpAddr, Ipv4Addr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use hickory_proto::{
    op::{Message, Query},
    rr::{Name, RData, RecordType},
};
use orion_engine::{CONFIG, GATEWAY_PORT, GATEWAY_VARIABLE};
use serde::{Deserialize, Serialize};
use tokio::{
    io::AsyncWriteExt,
    net::{TcpListener, TcpStream},
    signal::unix::{SignalKind, signal},
    sync::Mutex,
};

pub(crate) const RELAY_FILE: &str = "relay.json";
const BRIEF: Duration = Duration::from_secs(1);
/// How long a connection waits for a gateway that is restarting.
const PATIENCE: u32 = 120;

#[derive(Serialize, Deserialize)]
pub(crate) struct Relay {
    pub pass: String,
    pub ports: Vec<u16>,
}

/// Applies to this process and all that it starts. Call it before any thread exists.
pub fn confine() -> io::Result<()> {
    #[cfg(target_os = "linux")]
    let applied = orion_jail::init::seccomp::restrict_to_streams();
    #[cfg(not(target_os = "linux"))]
    let applied = Err("this is not Linux");
    applied.map_err(|error| io::Error::other(format!("cannot apply seccomp: {error}")))
}

/// Confines the container, and starts the relay in a thread. The process exits when the engine asks it to.
///
/// `on_excess` must end the other processes. It is called where the engine cannot bound them. `on_leak` is called
/// with an address that a pod reaches and must not, and this does not return while there is one.
pub fn start(on_excess: impl Fn() + Send + 'static, on_leak: impl Fn(SocketAddr)) -> io::Result<()> {
    confine()?;
    let Relay { pass, ports } = crate::wire::read_file(CONFIG, RELAY_FILE)?;
    let name = std::env::var(GATEWAY_VARIABLE).map_err(io::Error::other)?;
    let (gateway, runtime) = (
        Arc::new(Gateway {
            name,
            pass,
            address: Mutex::default(),
        }),
        crate::runtime()?,
    );
    let mut asked_to_end = runtime.block_on(async {
        for port in ports {
            tokio::spawn(
                gateway
                    .clone()
                    .relay(TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?, port),
            );
        }
        signal(SignalKind::terminate())
    })?;
    std::thread::spawn(move || {
        runtime.block_on(asked_to_end.recv());
        std::process::exit(0)
    });
    crate::pod::watch_processes(on_excess);
    crate::pod::await_confinement(on_leak)
}

struct Gateway {
    name: String,
    pass: String,
    /// Its address can change when it restarts.
    address: Mutex<Option<IpAddr>>,
}

impl Gateway {
    async fn relay(self: Arc<Self>, listener: TcpListener, port: u16) {
        loop {
            let Ok((client, _)) = listener.accept().await else {
                tokio::time::sleep(Duration::from_millis(50)).await;
                continue;
            };
            let gateway = self.clone();
            tokio::spawn(async move {
                for _ in 0..PATIENCE {
                    match gateway.connect(port).await {
                        Ok(server) => {
                            let _ = client.set_nodelay(true);
                            return orion_gateway::relay::both_ways(&client, &server).await;
                        }
                        Err(_) => *gateway.address.lock().await = None,
                    }
                    tokio::time::sleep(BRIEF / 4).await;
                }
            });
        }
    }

    async fn connect(&self, port: u16) -> io::Result<TcpStream> {
        let mut known = self.address.lock().await;
        let address = match known.or(self.name.parse().ok()) {
            Some(address) => address,
            None => {
                let name = self.name.clone();
                *known.insert(tokio::task::spawn_blocking(move || resolve(&name)).await??)
            }
        };
        drop(known);
        let mut server = tokio::time::timeout(3 * BRIEF, TcpStream::connect((address, GATEWAY_PORT))).await??;
        server.set_nodelay(true)?;
        server
            .write_all(&[self.pass.as_bytes(), &port.to_be_bytes()].concat())
            .await
            .map(|()| server)
    }
}

/// Docker's resolver, which knows the containers of a network. The agent may have rewritten `resolv.conf`.
pub(crate) const ENGINE_RESOLVER: IpAddr = IpAddr::V4(Ipv4Addr::new(127, 0, 0, 11));

fn resolve(name: &str) -> io::Result<IpAddr> {
    let found = look_up(ENGINE_RESOLVER, name)?
        .answers
        .into_iter()
        .find_map(|record| match record.data {
            RData::A(address) => Some(address.0.into()),
            _ => None,
        });
    found.ok_or(io::ErrorKind::NotFound.into())
}

pub(crate) fn question(name: &str) -> io::Result<Vec<u8>> {
    let mut message = Message::query();
    message.metadata.recursion_desired = true;
    message.add_query(Query::query(
        Name::from_ascii(format!("{name}.")).map_err(io::Error::other)?,
        RecordType::A,
    ));
    message.to_vec().map_err(io::Error::other)
}

/// Over TCP, as the container has no UDP.
pub(crate) fn look_up(server: IpAddr, name: &str) -> io::Result<Message> {
    let (question, mut length) = (question(name)?, [0; 2]);
    let mut stream = std::net::TcpStream::connect_timeout(&SocketAddr::new(server, 53), BRIEF)?;
    stream.set_read_timeout(Some(2 * BRIEF))?;
    stream.write_all(&[&(question.len() as u16).to_be_bytes(), &question[..]].concat())?;
    stream.read_exact(&mut length)?;
    let mut answer = vec![0; u16::from_be_bytes(length).into()];
    stream.read_exact(&mut answer)?;
    Message::from_vec(&answer).map_err(io::Error::other)
}
