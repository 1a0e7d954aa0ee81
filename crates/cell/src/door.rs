//! The gateway container's one port, and the gateway behind it.

use std::{
    io,
    net::{IpAddr, Ipv4Addr, SocketAddr},
    path::Path,
    sync::Arc,
    time::Duration,
};

use orion_engine::{DOOR_PORT, SECRETS};
use orion_gateway::{Client, CompanyProxy, Dialer, Gateway};
use orion_policy::{
    Origin, Policy,
    config::{Config, NetworkConfig},
    machine::Variables,
    network::Network,
};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tokio::{
    io::AsyncReadExt,
    net::{TcpListener, TcpStream},
};

use crate::{VERDICT_PORT, wire};

pub(crate) const ADDRESSES_FILE: &str = "addresses.json";
pub(crate) const ROOTS_FILE: &str = "roots.pem";
pub(crate) const RULES_FILE: &str = "door.json";
/// In hexadecimal digits. A connection starts with the pass and then the port that it was made to, in two bytes.
pub(crate) const PASS_LENGTH: usize = 32;

#[derive(Serialize, Deserialize)]
pub(crate) struct Rules {
    pub pass: String,
    pub network: NetworkConfig,
}

pub struct Door {
    pass: String,
    listener: TcpListener,
    pub network: Network,
    pub dialer: Arc<Dialer>,
    /// Trusts the authorities that the operator's machine does.
    pub client: Arc<Client>,
}

impl Door {
    pub async fn open() -> io::Result<Self> {
        let Rules { pass, network } = wire::read_file(SECRETS, RULES_FILE)?;
        let mut policy = Policy::default();
        policy.network.allow.clear();
        policy.apply(Config { network, ..Config::default() }, &Origin::Operator);
        let host: Vec<IpAddr> = wire::read_file(SECRETS, ADDRESSES_FILE)?;
        policy.network.engine_host =
            host.into_iter().chain(crate::own_addresses()?).map(orion_policy::address::unwrap).collect();

        // Docker gives its containers the proxy of its own client configuration.
        let mut variables: Variables = std::env::vars_os().collect();
        variables.insert("SSL_CERT_FILE".into(), Path::new(SECRETS).join(ROOTS_FILE).into());
        let dialer = Dialer::new(CompanyProxy::from_environment(&variables).map_err(io::Error::other)?);
        let client = Arc::new(Client::new(dialer.clone(), &variables));
        let listener = TcpListener::bind((Ipv4Addr::UNSPECIFIED, DOOR_PORT)).await?;
        Ok(Self { pass, listener, network: policy.network, dialer, client })
    }

    /// Hands `serve` each connection that shows the pass, with the port that it was made to inside.
    pub async fn serve<F>(self, gateway: Arc<Gateway>, serve: impl Fn(u16, TcpStream) -> F + Send + Sync + 'static)
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let (pass, serve) = (Sha256::digest(self.pass), Arc::new(serve));
        let admit = move |gateway: Arc<Gateway>, mut client: TcpStream| {
            let serve = serve.clone();
            async move {
                let mut greeting = [0; PASS_LENGTH + 2];
                let read = tokio::time::timeout(Duration::from_secs(5), client.read_exact(&mut greeting)).await;
                // Hashes are compared, so that the time taken tells nothing of the pass.
                if !matches!(read, Ok(Ok(_))) || Sha256::digest(&greeting[..PASS_LENGTH]) != pass {
                    return;
                }
                match u16::from_be_bytes([greeting[PASS_LENGTH], greeting[PASS_LENGTH + 1]]) {
                    VERDICT_PORT => _ = wire::answer(client, async |to: SocketAddr| Ok(gateway.verdict(to))).await,
                    port => serve(port, client).await,
                }
            }
        };
        gateway.accept(self.listener, admit).await;
    }
}
