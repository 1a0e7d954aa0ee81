//! The gateway container's one port, and the gateway behind it.

use std::{
    io,
    net::{IpAddr, SocketAddr},
    path::Path,
    sync::Arc,
    time::Duration,
};

use orion_engine::{ADDRESSES_FILE, DECOY_PORT, GATEWAY_PORT, NODE_VARIABLE, SECRETS};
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

pub(crate) const ROOTS_FILE: &str = "roots.pem";
pub(crate) const RULES_FILE: &str = "door.json";
/// In hexadecimal digits. A connection starts with the pass and then the port that it was made to, in two bytes.
pub(crate) const PASS_LENGTH: usize = 32;

#[derive(Serialize, Deserialize)]
pub(crate) struct Rules {
    pub pass: String,
    pub network: NetworkConfig,
}

pub struct GatewayListener {
    pass: String,
    listener: TcpListener,
    pub network: Network,
    pub dialer: Arc<Dialer>,
    /// Trusts the authorities that the operator's machine does.
    pub client: Arc<Client>,
}

/// What the gateway's clients go by. Docker gives its containers the proxy of its own client configuration.
pub fn variables() -> Variables {
    std::env::vars_os()
        .chain([("SSL_CERT_FILE".into(), Path::new(SECRETS).join(ROOTS_FILE).into())])
        .collect()
}

impl GatewayListener {
    pub async fn open() -> io::Result<Self> {
        let Rules { pass, network } = wire::read_file(SECRETS, RULES_FILE)?;
        let mut policy = Policy::default();
        policy.network.allow.clear();
        policy.apply(
            Config {
                network,
                ..Config::default()
            },
            &Origin::Operator,
        );
        let host: Vec<IpAddr> = wire::read_file(SECRETS, ADDRESSES_FILE)?;
        let node: Option<IpAddr> = std::env::var(NODE_VARIABLE).ok().and_then(|node| node.parse().ok());
        let any = if node.is_some_and(|node| node.is_ipv6()) {
            IpAddr::from([0; 16])
        } else {
            [0; 4].into()
        };
        if node.is_some() {
            let decoy = TcpListener::bind((any, DECOY_PORT)).await?;
            tokio::spawn(async move {
                loop {
                    if decoy.accept().await.is_err() {
                        tokio::time::sleep(Duration::from_millis(50)).await;
                    }
                }
            });
        }
        policy.network.engine_host = host
            .into_iter()
            .chain(node)
            .chain(crate::own_addresses()?)
            .map(orion_policy::address::unwrap)
            .collect();

        let variables = variables();
        let dialer = Dialer::new(CompanyProxy::from_environment(&variables).map_err(io::Error::other)?);
        let client = Arc::new(Client::new(dialer.clone(), &variables));
        let listener = TcpListener::bind((any, GATEWAY_PORT)).await?;
        Ok(Self {
            pass,
            listener,
            network: policy.network,
            dialer,
            client,
        })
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
